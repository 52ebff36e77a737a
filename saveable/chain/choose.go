package chain

import (
	"errors"
	"fmt"

	"github.com/lstmrt/lstmrt/rnn"
)

// A plan is a network whose weights may be yet to load.
type plan struct {
	layers []rnn.Layer
	parts  []Part
	loads  []func() error
	used   map[string]bool // tensors
	// incomplete refuses the plan, unless a reader has a more exact reason once it loads.
	incomplete error
}

// addPart puts an LSTM on top of the layers so far.
func (p *plan) addPart(part Part) error {
	if part.Err != nil {
		return part.Err
	}
	if n := len(p.parts); n > 0 && p.top() == p.parts[n-1].Layers[len(p.parts[n-1].Layers)-1] {
		if err := part.detourFrom(p.parts[n-1]); err != nil {
			return err
		}
	}
	for _, name := range part.Tensors {
		p.used[name] = true
	}
	if part.Load != nil {
		p.loads = append(p.loads, part.Load)
	}
	p.parts, p.layers = append(p.parts, part), append(p.layers, part.Layers.Network().Layers...)
	return nil
}

// top is the last layer so far, or nil.
func (p *plan) top() rnn.Layer {
	if len(p.layers) == 0 {
		return nil
	}
	return p.layers[len(p.layers)-1]
}

// choose returns what runs.
func (f *File) choose(opts Options) (*plan, error) {
	parts := f.Parts
	switch {
	case opts.Layer != "" && opts.Chain != "":
		return nil, errors.New("--layer and --chain both say what to run; give only one of them")
	case f.Whole != nil && opts.Layer == "" && opts.Chain == "":
		return f.whole(opts)
	case len(lstms(f.Parts)) == 0:
		return nil, fmt.Errorf("found no LSTM; the file holds %s", f.contents())
	case opts.Chain != "":
		return f.chained(opts)
	case opts.Layer != "":
		var err error
		if parts, err = f.named(opts.Layer, opts); err != nil {
			return nil, err
		}
	case len(f.Parts)+len(f.Matrices)+len(f.otherWeights()) > 1:
		return nil, fmt.Errorf("the file holds %s, and no --chain or --layer says what to run%s", f.contents(), f.offers(f.Parts, opts))
	}
	p := &plan{used: map[string]bool{}}
	for _, part := range parts {
		p.layers = append(p.layers, part.Before...)
		if err := p.addPart(part); err != nil {
			return nil, err
		}
		p.layers = append(p.layers, part.After...)
	}
	return p, nil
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
