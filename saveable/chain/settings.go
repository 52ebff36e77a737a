package chain

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/lstmrt/lstmrt/internal/wording"
	"github.com/lstmrt/lstmrt/rnn"
)

// Sources says where a cell's settings came from. Each is a file's name, [Ask] or
// [Assume], or empty if the framework allows no other value.
type Sources struct {
	ForgetBias, Activations, Clips string
}

// The sources of a setting that the file does not record.
const (
	Ask    = "not recorded" // its flag is required
	Assume = "default"      // the default holds unless its flag is given
)

// A cellFlag is a flag that stands for one of a cell's settings.
type cellFlag struct {
	name   string
	source func(Sources) string
	get    func(*rnn.Cell) string
	// set copies the flag's value into the cell, and reports whether it was given.
	set func(*rnn.Cell, Options) (bool, error)
}

var cellFlags = []cellFlag{
	{
		name:   "forget-bias",
		source: func(s Sources) string { return s.ForgetBias },
		get:    func(c *rnn.Cell) string { return fmt.Sprint(cmp.Or(c.ForgetBias, 0)) }, // -0 is 0
		set: func(c *rnn.Cell, o Options) (bool, error) {
			if o.ForgetBias != nil {
				c.ForgetBias = *o.ForgetBias
			}
			return o.ForgetBias != nil, nil
		},
	},
	{
		name:   "activations",
		source: func(s Sources) string { return s.Activations },
		get:    func(c *rnn.Cell) string { return c.Activations.String() },
		set: func(c *rnn.Cell, o Options) (given bool, err error) {
			if o.Activations != "" {
				c.Activations, err = parseActivations(o.Activations)
			}
			return o.Activations != "", err
		},
	},
}

func parseActivations(flag string) (a rnn.Activations, err error) {
	names := strings.Split(flag, ",")
	if len(names) != 2 {
		return a, fmt.Errorf("--activations is %q; give GATE,CELL, as in --activations sigmoid,tanh", flag)
	}
	for i, f := range []*rnn.Activation{&a.Gate, &a.Candidate} {
		if *f, err = rnn.ParseActivation(strings.TrimSpace(names[i])); err != nil {
			return a, fmt.Errorf("--activations: %w", err)
		}
	}
	a.Output = a.Candidate
	return a, nil
}

// cells yields every cell of the parts with the sources of its settings.
func cells(parts ...Part) iter.Seq2[*rnn.Cell, Sources] {
	return func(yield func(*rnn.Cell, Sources) bool) {
		for _, p := range parts {
			for _, l := range p.Layers {
				for i := range l.Cells {
					if !yield(&l.Cells[i], p.Sources[l.Cells[i].Name]) {
						return
					}
				}
			}
		}
	}
}

// configure applies the flags to the parts that run.
func (f *File) configure(parts []Part, opts Options) ([]rnn.Setting, error) {
	var stack rnn.Stack
	for _, p := range parts {
		stack = append(stack, p.Layers...)
	}
	if err := opts.CheckGeometry(stack); err != nil {
		return nil, err
	}
	if missing := missingFlags(parts, opts); missing != "" {
		where := "is not recorded in the file"
		if f.Sidecar != "" {
			where = fmt.Sprintf("would be in %q, which is absent or does not show it", f.Sidecar)
		}
		return nil, fmt.Errorf("a setting that changes the result %s; give the value that the model was built with. %s's default is%s",
			where, f.Framework, missing)
	}
	applied := map[string]bool{}
	for _, flag := range cellFlags {
		var err error
		if applied[flag.name], err = f.apply(flag, parts, opts); err != nil {
			return nil, err
		}
	}
	settings := f.settings(parts...)
	for i, s := range settings {
		if applied[s.Name] && unrecorded(s.Source) {
			settings[i].Source = "--" + s.Name
		}
	}
	return settings, nil
}

// apply gives a flag's value to the cells that record none. If there is no such
// cell, the flag must agree with the file.
func (f *File) apply(flag cellFlag, parts []Part, opts Options) (applied bool, err error) {
	var contradiction error
	for c, sources := range cells(parts...) {
		flagged, source := *c, flag.source(sources)
		if given, err := flag.set(&flagged, opts); !given || err != nil {
			return false, err
		}
		if unrecorded(source) {
			*c, applied = flagged, true
		} else if flag.get(&flagged) != flag.get(c) && contradiction == nil {
			contradiction = fmt.Errorf("--%s %s contradicts the file: %q has %s (from %q); leave the flag out",
				flag.name, flag.get(&flagged), c.Name, flag.get(c), cmp.Or(source, f.Framework))
		}
	}
	if applied {
		return true, nil
	}
	return false, contradiction
}

func unrecorded(source string) bool { return source == Ask || source == Assume }

// missingFlags spells the flags that the parts need and opts lacks, each after a
// space and with the framework's default.
func missingFlags(parts []Part, opts Options) string {
	missing := ""
	for _, flag := range cellFlags {
		if given, _ := flag.set(new(rnn.Cell), opts); given {
			continue
		}
		for c, sources := range cells(parts...) {
			if flag.source(sources) == Ask {
				missing += " " + wording.Flag(flag.name, flag.get(c))
				break
			}
		}
	}
	return missing
}

func (f *File) settings(parts ...Part) []rnn.Setting {
	var settings []rnn.Setting
	for _, p := range parts {
		settings = append(settings, p.Settings...)
	}
	for c, sources := range cells(parts...) {
		add := func(name, value, source string) {
			settings = append(settings, rnn.Setting{Layer: c.Name, Name: name, Value: value, Source: cmp.Or(source, f.Framework)})
		}
		for _, flag := range cellFlags {
			add(flag.name, flag.get(c), flag.source(sources))
		}
		if c.CellClip != 0 {
			add("cell-clip", fmt.Sprint(c.CellClip), sources.Clips)
		} else if sources.Clips == Assume {
			add("cell-clip", "none", sources.Clips)
		}
		if c.ProjectionClip != 0 {
			add("projection-clip", fmt.Sprint(c.ProjectionClip), sources.Clips)
		}
	}
	return settings
}

// recorded lists the settings that the file gives for a part.
func (f *File) recorded(p Part) []rnn.Setting {
	return slices.DeleteFunc(f.settings(p), func(s rnn.Setting) bool { return unrecorded(s.Source) })
}

// CheckGeometry reports a geometry flag that contradicts a stack, whose weights may be absent.
func (o Options) CheckGeometry(stack rnn.Stack) error {
	contradiction := func(flag string, given, have int) error {
		if given == 0 || given == have {
			return nil
		}
		return fmt.Errorf("--%s %d contradicts the file, where %q has %d; leave the flag out", flag, given, stack[0].Name, have)
	}
	err := cmp.Or(contradiction("input-size", o.InputSize, stack.InputSize()), contradiction("layers", o.Layers, len(stack)))
	for _, l := range stack {
		err = cmp.Or(err, contradiction("hidden-size", o.HiddenSize, l.Cells[0].Hidden))
		if err == nil && o.Bidirectional && len(l.Cells) == 1 {
			err = fmt.Errorf("--bidirectional contradicts the file, where %q has one direction; leave the flag out", l.Name)
		}
	}
	return err
}
