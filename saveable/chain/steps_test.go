package chain_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/lstmrt/lstmrt/rnn"
	"github.com/lstmrt/lstmrt/rnn/rnntest"
	"github.com/lstmrt/lstmrt/saveable/chain"
)

func TestSpelledStepsBuildTheSameNetwork(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	for i := range 500 {
		net := rnntest.RandomNetwork(rng, rnntest.Everything)
		if l := net.LSTMs()[0]; i%2 == 0 {
			l.Name = "a, b:c+d"
		}
		steps := chain.Steps(net, nil)
		got, err := chain.FileOf("model", "test", net.Clone()).Assemble(chain.Options{Chain: steps})
		if err != nil {
			t.Fatalf("%s: %v", steps, err)
		}
		in := rnntest.RaggedInput(rng, net, 3, 5)
		if d := rnn.Distance(rnntest.RunNetwork(got.Network, in).Y, rnntest.RunNetwork(net, in).Y); d != 0 || len(got.Network.Layers) != len(net.Layers) {
			t.Fatalf("%s gave %s, which is off by %g", steps, chain.Steps(got.Network, nil), d)
		}
	}
}

// tagger is a file of weights alone, as PyTorch would list them, but in no useful order.
// Each tensor counts up from 0.
func tagger(read *[]string) *chain.File {
	f := &chain.File{Name: "model", Format: "test", Framework: "Frame"}
	sizes := map[string]int{}
	tensor := func(name string, shape ...int) string {
		f.Tensors, sizes[name] = append(f.Tensors, rnn.Tensor{Name: name, Shape: shape, Role: rnn.Unused}), shape[0]*append(shape, 1)[1]
		return name
	}
	f.Parts = []chain.Part{{Name: "rnn", Tensors: []string{tensor("rnn.w", 1)}, Layers: rnn.Geometry{Input: 4, Hidden: 3, Layers: 1}.Zeros("rnn")}}
	f.Matrices = []chain.Matrix{
		{Name: "out/w", Kind: chain.Either, Weight: tensor("out/w", 2, 5), Rows: 2, Columns: 5},
		{Name: "head.0", Aliases: []string{"first"}, Kind: chain.Dense, Weight: tensor("head.0.weight", 2, 3), Bias: tensor("head.0.bias", 2), Rows: 2, Columns: 3, Transposed: true},
		{Name: "words", Kind: chain.Either, Weight: tensor("words.weight", 7, 4), Rows: 7, Columns: 4, Transposed: true},
	}
	tensor("out/b", 5)
	f.Read = func(name string) (values []float32, _ error) {
		*read = append(*read, name)
		for i := range sizes[name] {
			values = append(values, float32(i))
		}
		return values, nil
	}
	return f
}

func TestOnlyTheMatricesThatRunAreRead(t *testing.T) {
	var read []string
	got, err := tagger(&read).Assemble(chain.Options{Chain: "lstm, final, dense: first, dense:out/w:0 + out/b:0"})
	if err != nil {
		t.Fatal(err)
	}
	first, second := got.Network.Layers[2].(*rnn.Dense), got.Network.Layers[3].(*rnn.Dense)
	if s := fmt.Sprint(first.Kernel, first.Bias, second.Kernel, second.Bias); s != "[0 3 1 4 2 5] [0 1] [0 1 2 3 4 5 6 7 8 9] [0 1 2 3 4]" {
		t.Errorf("the weights are %s", s)
	}
	unused := slices.DeleteFunc(got.Tensors, func(t rnn.Tensor) bool { return t.Role == rnn.Used })
	if len(read) != 4 || len(unused) != 1 || unused[0].Name != "words.weight" {
		t.Errorf("read %q, and left %v", read, unused)
	}
}

func TestSuggestedChainFitsTheShapes(t *testing.T) {
	const want = "embedding:words,lstm:rnn,dense:head.0,dense:out/w+out/b"
	_, err := tagger(new([]string)).Assemble(chain.Options{})
	if got := chain.Suggested(err); got != want || !strings.Contains(err.Error(), "\n  --chain "+want+"\n") {
		t.Errorf("got %q in %v", got, err)
	}
	if _, err := tagger(new([]string)).Assemble(chain.Options{Chain: want}); err != nil {
		t.Error(err)
	}
	if got := chain.Suggested(errors.New("other")); got != "" {
		t.Errorf("got %q from another error", got)
	}
}

func TestALayerKeepsAllItsWeights(t *testing.T) {
	assemble := func(steps string) error {
		f := tagger(new([]string))
		f.Tensors = append(f.Tensors, rnn.Tensor{Name: "head.1.running_mean", Shape: []int{2}, Role: rnn.Unused},
			rnn.Tensor{Name: "words.adapter", Shape: []int{7, 1}, Role: rnn.Unused})
		_, err := f.Assemble(chain.Options{Chain: steps})
		return err
	}
	for steps, want := range map[string]string{
		"lstm,dense:head":      `"head" also holds "head.1.running_mean"`,
		"embedding:words,lstm": `"words" also holds "words.adapter"`,
		"":                     `It leaves out "head.1.running_mean", "words.adapter",`,
		"lstm,dense:head.0":    "<nil>",
	} {
		if err := assemble(steps); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want %q", steps, err, want)
		}
	}
	if err := assemble(chain.Suggested(assemble(""))); err != nil {
		t.Error("the suggested chain:", err)
	}
}

// Square layers fit in any order, so a search without a limit would not end.
func TestSuggestionAmongManyEqualLayers(t *testing.T) {
	f := tagger(new([]string))
	for i := range 200 {
		f.Matrices = append(f.Matrices, chain.Matrix{Name: fmt.Sprint("d", i), Kind: chain.Dense, Rows: 3, Columns: 3})
	}
	if _, err := f.Assemble(chain.Options{}); !strings.Contains(chain.Suggested(err), "lstm:rnn,dense:d0,dense:d1,") {
		t.Errorf("got %q", chain.Suggested(err))
	}
}

func TestStepsThatAreRefused(t *testing.T) {
	for steps, want := range map[string]string{
		"lstm,relu,dense:out/w":          `"dense:out/w" takes 2 features, but "lstm", before it, gives 3`,
		"dense:head,lstm":                `"lstm" takes 4 features, but "dense:head", before it, gives 2`,
		"lstm,dense:first,dense:out":     `"out" also holds "out/b"`,
		"lstm,dense:fc":                  `"fc"`,
		"lstm,dense:head.0+out/b":        `"out/b" has the shape [5]`,
		"lstm,dense:head.0+b":            `no tensor is named "b"`,
		"embedding:head.0,lstm":          `stands for a dense layer "head.0"`,
		"reverse,embedding:words,lstm":   "must come first",
		"embedding:words":                "no lstm step",
		"mask-zero,lstm":                 "must follow an embedding",
		"lstm,relu,final":                "must follow an lstm",
		"lstm,masked:never":              "is unknown",
		"lstm,final,last":                `"final" left a single vector`,
		"lstm,repeat:2":                  "needs a single vector",
		"lstm,last,repeat":               "number of steps",
		"lstm,merge:sum":                 "two halves",
		"masking:none,lstm":              "masking:-1",
		"masking:NaN,lstm":               "finite",
		"lstm,leaky-relu":                "leaky-relu:ALPHA",
		"lstm,hard-sigmoid":              "keras2-hard-sigmoid",
		"lstm,":                          `step "" is unknown`,
		"lstm,softmax:0":                 "is unknown",
		"lstm,last,repeat:99999999999":   "repeat",
		"embedding:words,mask-zero:1,ls": "is unknown",
	} {
		_, err := tagger(new([]string)).Assemble(chain.Options{Chain: steps})
		if _, ok := errors.AsType[*rnn.RefusedError](err); !ok || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want a refusal with %q", steps, err, want)
		}
	}
}

func TestFileThatRecordsAWholeModel(t *testing.T) {
	assemble := func(broken bool, opts chain.Options) string {
		net := rnn.Geometry{Input: 2, Hidden: 3, Layers: 2}.Zeros("rnn").Network()
		net.Layers = append(net.Layers, &rnn.Last{Size: 3})
		f := chain.FileOf("model", "test", net)
		f.Parts[0].Before, f.Parts[0].After = []rnn.Layer{&rnn.Reverse{Size: 2}}, []rnn.Layer{&rnn.Final{Size: 3}}
		if broken {
			f.Whole = func() (*rnn.Network, error) { return nil, errors.New("a Conv1D") }
		}
		got, err := f.Assemble(opts)
		if err != nil {
			return err.Error()
		}
		return chain.Flags(got.Network, nil)
	}
	for _, c := range []struct{ got, want string }{
		{assemble(false, chain.Options{}), "--chain lstm:rnn,last"},
		{assemble(false, chain.Options{Chain: "lstm,tanh"}), "--chain lstm:rnn,tanh"},
		{assemble(false, chain.Options{Activations: "sigmoid,relu"}), "contradicts"},
		{assemble(true, chain.Options{}), "a Conv1D\nThese flags run an LSTM and leave the other weights out:\n  --layer rnn"},
		{assemble(true, chain.Options{Layer: "rnn"}), "--chain reverse,lstm:rnn,final"},
	} {
		if !strings.Contains(c.got, c.want) {
			t.Errorf("got %q, want %q", c.got, c.want)
		}
	}
}

func TestCellFlags(t *testing.T) {
	relu := rnn.Activation{Function: rnn.ReLU}
	for want, change := range map[string]func(c *rnn.Cell){
		"--forget-bias 0<nil>":                       func(*rnn.Cell) {},
		"--forget-bias=-1<nil>":                      func(c *rnn.Cell) { c.ForgetBias = -1 },
		"--forget-bias 0 --activations sigmoid,relu": func(c *rnn.Cell) { c.Activations.Candidate, c.Activations.Output = relu, relu },
		"sigmoid,relu,tanh, which no flag gives":     func(c *rnn.Cell) { c.Activations.Candidate = relu },
		"clipping":                                   func(c *rnn.Cell) { c.CellClip = 1 },
		"applies to all cells":                       func(c *rnn.Cell) { c.ForgetBias = float32(c.Input) },
	} {
		stack := rnn.Geometry{Input: 2, Hidden: 3, Layers: 2}.Zeros("rnn")
		change(&stack[0].Cells[0])
		change(&stack[1].Cells[0])
		if got := fmt.Sprint(chain.CellFlags(stack.Network())); !strings.Contains(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func FuzzChain(f *testing.F) {
	f.Add("embedding:words,mask-zero,reverse,lstm,masked:zero,final,dense:head,elu:2,repeat:3,merge:sum")
	f.Add(`merge:ave,masking:-1,lstm:rnn,last,dense:first,dense:out/w+out/b,hard-sigmoid:1:2,a\,b`)
	f.Fuzz(func(t *testing.T, steps string) {
		if got, err := tagger(new([]string)).Assemble(chain.Options{Chain: steps}); err == nil && got.Network.Validate() != nil {
			t.Error(got.Network.Validate())
		}
	})
}
