package native

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/lstmrt/lstmrt/internal/array"
	"github.com/lstmrt/lstmrt/internal/tensorfile"
	"github.com/lstmrt/lstmrt/rnn"
)

type architecture[Layer any] struct {
	Layers []Layer `json:"layers"`
}

func encodeNetwork(net *rnn.Network) (string, []array.Named, error) {
	var a architecture[storedLayer]
	var tensors []array.Named
	for i, layer := range net.Layers {
		stored := storeLayer(layer)
		if stored.Kind == "" {
			return "", nil, fmt.Errorf("layer %d is a %T, which a .lstm file cannot hold", i, layer)
		}
		for _, slot := range rnn.Slots(layer) {
			if !utf8.ValidString(stored.Name) || !utf8.ValidString(slot.Name) {
				return "", nil, fmt.Errorf("layer %q, array %q: names in a .lstm file must be UTF-8; rename it", stored.Name, slot.Name)
			}
			if err := checkNotReserved(slot.Name); err != nil {
				return "", nil, err
			}
			if len(*slot.Values) > 0 {
				tensors = append(tensors, array.Named{Name: slot.Name, Array: array.Array{Shape: slot.Shape, Floats: *slot.Values}})
			}
		}
		a.Layers = append(a.Layers, stored)
	}
	text, err := json.Marshal(a)
	return string(text), tensors, err
}

func checkNotReserved(array string) error {
	if strings.HasPrefix(array, statePrefix) {
		return fmt.Errorf("array %q: a .lstm file keeps the names below %q for training state; rename its layer", array, statePrefix)
	}
	return nil
}

func decodeNetwork(file *tensorfile.File) (*rnn.Network, error) {
	var a architecture[json.RawMessage]
	if err := decodeStrictly("architecture", []byte(file.Metadata[architectureKey]), &a); err != nil {
		return nil, err
	}
	d := decoder{file: file, taken: map[string]bool{}}
	net := new(rnn.Network)
	for i, text := range a.Layers {
		layer, err := d.layer(text)
		if err != nil {
			return nil, fmt.Errorf("layer %d: %w", i, err)
		}
		net.Layers = append(net.Layers, layer)
	}
	if err := net.Validate(); err != nil {
		return nil, err
	}
	return net, nil
}

// decodeStrictly refuses a field that it does not know, since that may change the result.
func decodeStrictly(what string, text []byte, into any) error {
	d := json.NewDecoder(bytes.NewReader(text))
	d.DisallowUnknownFields()
	if err := d.Decode(into); err != nil {
		return fmt.Errorf("this release cannot read the %s (%w); use a newer release of lstmrt", what, err)
	}
	return nil
}

type decoder struct {
	file  *tensorfile.File
	taken map[string]bool // so that a small file cannot name one tensor until memory runs out
}

func (d decoder) layer(text []byte) (rnn.Layer, error) {
	var stored storedLayer
	strictErr := decodeStrictly("architecture", text, &stored)
	layer, err := stored.layer()
	// An unknown kind says more than its unknown fields do.
	if err = cmp.Or(err, strictErr); err != nil {
		return nil, err
	}
	if err := d.fill(stored.Name, stored.Arrays, rnn.Slots(layer)); err != nil {
		return nil, err
	}
	if l, ok := layer.(*rnn.LSTM); ok {
		for i, cell := range stored.Cells {
			if err := d.fill(cell.Name, cell.Arrays, l.Cells[i].Slots()); err != nil {
				return nil, err
			}
		}
	}
	return layer, checkFieldsBelong(stored, storeLayer(layer))
}

// checkFieldsBelong refuses a field of another kind, which is lost on the way through a layer.
func checkFieldsBelong(stored, kept storedLayer) error {
	for field, value := range reflect.ValueOf(stored).Fields() {
		if !value.IsZero() && reflect.ValueOf(kept).FieldByIndex(field.Index).IsZero() {
			name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
			return fmt.Errorf("this release has no field %q in a layer of kind %q; use a newer release of lstmrt", name, stored.Kind)
		}
	}
	return nil
}

// fill reads the arrays of a layer or a cell.
func (d decoder) fill(owner string, arrays []string, slots []rnn.Slot) error {
	for _, suffix := range arrays {
		name := owner + "/" + suffix
		i := slices.IndexFunc(slots, func(s rnn.Slot) bool { return s.Name == name })
		if i < 0 {
			return fmt.Errorf("this release has no array %q in %q; use a newer release of lstmrt", suffix, owner)
		}
		if d.taken[name] {
			return fmt.Errorf("tensor %q is used twice", name)
		}
		if err := cmp.Or(checkNotReserved(name), d.file.Check(name, slots[i].Shape...)); err != nil {
			return err
		}
		*slots[i].Values, d.taken[name] = d.file.Floats(name), true
	}
	return nil
}
