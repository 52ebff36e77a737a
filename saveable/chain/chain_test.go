package chain_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/lstmrt/lstmrt/rnn"
	"github.com/lstmrt/lstmrt/saveable/chain"
)

// newFile holds two LSTMs that fit one after the other, a GRU and a head. The
// first LSTM records no forget bias.
func newFile(loaded *[]string) *chain.File {
	f := &chain.File{Name: "model", Format: "test", Framework: "Frame"}
	for _, name := range []string{"net.a", "net.b c", "gru", "head"} {
		f.Tensors = append(f.Tensors, rnn.Tensor{Name: name + ".w", Shape: []int{2}, Role: rnn.Unused})
	}
	for i, name := range []string{"net.a", "net.b c"} {
		f.Parts = append(f.Parts, chain.Part{
			Name: name, Tensors: []string{name + ".w"},
			Layers: rnn.Geometry{Input: 2 + i, Hidden: 3 + i, Layers: 1}.Zeros(name),
			Load:   func() error { *loaded = append(*loaded, name); return nil },
		})
	}
	f.Parts[0].Layers[0].Cells[0].ForgetBias = 1
	f.Parts[0].Sources = map[string]chain.Sources{"net.a/cell_0": {ForgetBias: chain.Ask, Activations: chain.Assume}}
	f.Parts = append(f.Parts, chain.Part{Name: "gru", Tensors: []string{"gru.w"}, Other: "a GRU"})
	return f
}

func TestRefusals(t *testing.T) {
	half := new(float32(0.5))
	for _, c := range []struct {
		opts chain.Options
		want string
	}{
		{chain.Options{}, `an LSTM "net.a", an LSTM "net.b c", a GRU "gru" and the weights "head.w" [2]`},
		{chain.Options{}, "\n  --layer net.a --forget-bias 1\n  --layer 'net.b c'"},
		{chain.Options{Chain: "lstm"}, "needs a name"},
		{chain.Options{Chain: "lstm:net.a,gelu"}, `"gelu" is unknown`},
		{chain.Options{Chain: "lstm:net.b c,lstm:net.a"}, `"lstm:net.a" takes 2 features, but "lstm:net.b c", before it, gives 4`},
		{chain.Options{Chain: "lstm:net.a,lstm:net.a"}, "twice"},
		{chain.Options{Chain: "lstm", Layer: "net.a"}, "only one"},
		{chain.Options{Layer: "ne"}, `no LSTM is named "ne"`},
		{chain.Options{Layer: "gru"}, "a GRU"},
		{chain.Options{Layer: "net"}, "one stack"},
		{chain.Options{Layer: "net.a"}, "Frame's default is --forget-bias 1"},
		{chain.Options{Layer: "net.a", ForgetBias: half, Activations: "tanh"}, "GATE,CELL"},
		{chain.Options{Layer: "net.a", ForgetBias: half, Activations: "sigmoid,elu"}, `"elu"`},
		{chain.Options{Layer: "net.b c", ForgetBias: half}, "--forget-bias 0.5 contradicts"},
		{chain.Options{Layer: "net.b c", Activations: "sigmoid,relu"}, "--activations sigmoid,relu contradicts"},
		{chain.Options{Layer: "net.b c", HiddenSize: 3}, "--hidden-size 3 contradicts"},
		{chain.Options{Layer: "net.b c", Bidirectional: true}, "--bidirectional contradicts"},
	} {
		var loaded []string
		_, err := newFile(&loaded).Assemble(c.opts)
		refused, ok := errors.AsType[*rnn.RefusedError](err)
		if !ok || !strings.Contains(err.Error(), c.want) || len(refused.Contents.Tensors) != 4 || len(loaded) > 0 {
			t.Errorf("%+v: loaded %q and got %v, want a refusal with %q", c.opts, loaded, err, c.want)
		}
	}
}

func TestFlagsFillOnlyWhatIsUnrecorded(t *testing.T) {
	for _, opts := range []chain.Options{{Chain: " lstm:net.a, lstm:net.b c"}, {Layer: "net"}} {
		var loaded []string
		f := newFile(&loaded)
		f.Parts[1].Follows = "net.a"
		opts.ForgetBias, opts.Activations = new(float32(0.5)), "sigmoid, relu"
		got, err := f.Assemble(opts)
		if err != nil {
			t.Fatal(err)
		}
		stack := got.Network.LSTMs()
		a, b := stack[0].Cells[0], stack[1].Cells[0]
		if s := fmt.Sprint(a.ForgetBias, a.Activations, b.ForgetBias, b.Activations); s != "0.5 sigmoid,relu 0 sigmoid,tanh" {
			t.Errorf("the cells have %s", s)
		}
		if want := (rnn.Setting{Layer: a.Name, Name: "forget-bias", Value: "0.5", Source: "--forget-bias"}); !slices.Contains(got.Settings, want) {
			t.Errorf("the settings %v lack %v", got.Settings, want)
		}
		if len(loaded) != 2 || got.Tensors[1].Role != rnn.Used || got.Tensors[3].Role != rnn.Unused {
			t.Errorf("loaded %q, with the tensors %v", loaded, got.Tensors)
		}
	}
}
