package native

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"unicode/utf8"

	"github.com/lstmrt/lstmrt/internal/array"
	"github.com/lstmrt/lstmrt/internal/tensorfile"
	"github.com/lstmrt/lstmrt/rnn"
)

// The prefixes of the training state's tensors. Sorted by name, they lie together in the file.
const (
	statePrefix  = optimizerKey + "/"
	firstPrefix  = statePrefix + "first/"
	secondPrefix = statePrefix + "second/"
)

func carriedNames(layer int) (h, c string) {
	return statePrefix + "carried/h_" + strconv.Itoa(layer), statePrefix + "carried/c_" + strconv.Itoa(layer)
}

type storedTraining struct {
	Recipe  rnn.Recipe       `json:"recipe"`
	Step    int64            `json:"step"`
	Place   rnn.Place        `json:"place,omitzero"`
	Updates map[string]int64 `json:"updates,omitempty"` // lists the parameters that have moments
}

func encodeTraining(net *rnn.Network, t *rnn.Training) (string, []array.Named, error) {
	if err := t.Validate(net); err != nil {
		return "", nil, err
	}
	if i := slices.IndexFunc(t.Recipe.Frozen, func(name string) bool { return !utf8.ValidString(name) }); i >= 0 {
		return "", nil, fmt.Errorf("the frozen name %q is not UTF-8", t.Recipe.Frozen[i])
	}
	var tensors []array.Named
	add := func(name string, shape []int, values []float32) {
		if len(values) > 0 {
			tensors = append(tensors, array.Named{Name: name, Array: array.Array{Shape: shape, Floats: values}})
		}
	}
	stored := storedTraining{Recipe: t.Recipe, Step: t.Step, Place: t.Place, Updates: map[string]int64{}}
	stored.Place.Carried = nil
	shapes := net.Params().Shapes()
	for i, name := range net.Params().Names() {
		if m, ok := t.Moments[name]; ok {
			stored.Updates[name] = m.Updates
			add(firstPrefix+name, shapes[i], m.First)
			add(secondPrefix+name, shapes[i], m.Second)
		}
	}
	lstms := net.LSTMs()
	for k, layer := range t.Place.Carried {
		h, c := carriedNames(k)
		hShape, cShape := lstms[k].StateShapes(lstms.BatchOf(t.Place.Carried))
		add(h, hShape[:], layer.H)
		add(c, cShape[:], layer.C)
	}
	text, err := json.Marshal(stored)
	return string(text), tensors, err
}

// restoreTraining gives a checkpoint the part of the whole network's training state that concerns its own.
func restoreTraining(checkpoint *rnn.Checkpoint, file *tensorfile.File, whole *rnn.Network) error {
	var stored storedTraining
	if err := decodeStrictly("training state", []byte(file.Metadata[optimizerKey]), &stored); err != nil {
		return err
	}
	net, restored := checkpoint.Network, map[string]bool{}
	take := func(name string) []float32 {
		restored[name] = true
		return file.Floats(name)
	}
	t := &rnn.Training{Recipe: stored.Recipe, Step: stored.Step, Place: stored.Place, Moments: map[string]rnn.Moments{}}
	for _, name := range net.Params().Names() {
		if updates, ok := stored.Updates[name]; ok {
			t.Moments[name] = rnn.Moments{Updates: updates, First: take(firstPrefix + name), Second: take(secondPrefix + name)}
		}
	}
	t.Recipe.Frozen = slices.DeleteFunc(t.Recipe.Frozen, func(name string) bool { return len(net.ParamsUnder(name)) == 0 })
	if !slices.EqualFunc(net.LSTMs(), whole.LSTMs(), func(a, b *rnn.LSTM) bool { return a.Cells[0].Name == b.Cells[0].Name }) {
		t.Place.Time = 0
	} else if len(file.Below(statePrefix+"carried/")) > 0 {
		for k := range net.LSTMs() {
			h, c := carriedNames(k)
			t.Place.Carried = append(t.Place.Carried, rnn.LayerState{H: take(h), C: take(c)})
		}
	}
	if err := t.Validate(net); err != nil {
		return fmt.Errorf("its training state: %w", err)
	}
	for i := range checkpoint.Tensors {
		checkpoint.Tensors[i].Restored = restored[checkpoint.Tensors[i].Name]
	}
	checkpoint.Training = t
	return nil
}
