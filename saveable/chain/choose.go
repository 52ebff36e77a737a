package chain

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// choose returns the parts that run, bottom first.
func (f *File) choose(opts Options) ([]Part, error) {
	switch {
	case opts.Layer != "" && opts.Chain != "":
		return nil, errors.New("--layer and --chain both say what to run; give only one of them")
	case len(lstms(f.Parts)) == 0:
		return nil, fmt.Errorf("found no LSTM; the file holds %s", f.contents())
	case opts.Layer != "":
		return f.named(opts.Layer, opts)
	case opts.Chain != "":
		return f.chained(opts)
	case len(f.Parts) > 1 || len(f.otherWeights()) > 0:
		return nil, fmt.Errorf("the file holds %s, and no --chain or --layer says what to run%s", f.contents(), f.offers(f.Parts, opts))
	}
	return f.Parts, nil
}

func (f *File) chained(opts Options) ([]Part, error) {
	var parts []Part
	for step := range strings.SplitSeq(opts.Chain, ",") {
		step = strings.TrimSpace(step)
		kind, name, hasName := strings.Cut(step, ":")
		var next []Part
		switch {
		case kind != "lstm":
			return nil, fmt.Errorf("the --chain step %q is not supported; the steps are lstm and lstm:NAME%s", step, f.offers(f.Parts, opts))
		case hasName:
			var err error
			if next, err = f.named(strings.TrimSpace(name), opts); err != nil {
				return nil, err
			}
		default:
			if next = lstms(f.Parts); len(next) > 1 {
				return nil, fmt.Errorf("the --chain step lstm needs a name, because the file holds %s%s", describe(next), f.offers(next, opts))
			}
		}
		taken := tensorsOf(parts)
		for _, p := range next {
			if slices.ContainsFunc(p.Tensors, func(name string) bool { return taken[name] }) {
				return nil, fmt.Errorf("--chain has the weights of %q twice; name each LSTM once", p.Name)
			}
		}
		parts = append(parts, next...)
	}
	return parts, nil
}

// named returns the LSTM that a name stands for: several parts only if the file
// shows that each feeds the next.
func (f *File) named(name string, opts Options) ([]Part, error) {
	found := f.find(name)
	parts := lstms(found)
	switch {
	case len(found) == 0:
		return nil, fmt.Errorf("no LSTM is named %q; the file holds %s%s", name, f.contents(), f.offers(f.Parts, opts))
	case len(parts) == 0:
		return nil, fmt.Errorf("%q is no LSTM, but %s%s", name, describe(found), f.offers(f.Parts, opts))
	}
	if run := longestRun(parts); len(run) == len(parts) {
		return run, nil
	}
	return nil, fmt.Errorf("%q stands for %s, and the file does not show that they form one stack%s", name, describe(parts), f.offers(parts, opts))
}

// longestRun returns the longest sequence of parts in which each follows the one before.
func longestRun(parts []Part) []Part {
	above := map[string]int{}
	for i, p := range parts {
		if p.Follows != "" {
			above[p.Follows] = i
		}
	}
	var longest []Part
	inRun := make([]bool, len(parts))
	for i := range parts {
		var run []Part
		for at, ok := i, !inRun[i]; ok && len(run) < len(parts); at, ok = above[parts[at].Name] {
			run, inRun[at] = append(run, parts[at]), true
		}
		if len(run) > len(longest) {
			longest = run
		}
	}
	return longest
}
