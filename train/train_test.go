package train_test

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"github.com/lstmrt/lstmrt"
	"github.com/lstmrt/lstmrt/internal/must"
	"github.com/lstmrt/lstmrt/rnn"
	"github.com/lstmrt/lstmrt/rnn/rnntest"
	"github.com/lstmrt/lstmrt/train"
)

var nan = float32(math.NaN())

func TestBadDataIsRefusedBeforeTheFirstStep(t *testing.T) {
	classes := func(d *train.Data, last int) {
		d.Targets, d.Classes = nil, make([]int, 11*9)
		d.Classes[11*9-1] = last
	}
	for _, c := range []struct {
		want  string
		loss  rnn.Loss
		spoil func(*train.Data)
	}{
		{"x has 296 values", train.MSE, func(d *train.Data) { d.X = d.X[1:] }},
		{"batch size is 0", train.MSE, func(d *train.Data) { *d = train.Data{} }},
		{"lengths[10] is 10", train.MSE, func(d *train.Data) { d.Lengths[10]++ }},
		{"there are 197 targets", train.MSE, func(d *train.Data) { d.Targets = d.Targets[1:] }},
		{"either targets or classes", train.MSE, func(d *train.Data) { d.Targets = nil }},
		{"no classes", train.MSE, func(d *train.Data) { classes(d, 0) }},
		{"x at step 8 of sequence 10", train.MSE, func(d *train.Data) { d.X[len(d.X)-1] = nan }},
		{"target of step 8 of sequence 10", train.MSE, func(d *train.Data) { d.Targets[len(d.Targets)-1] = float32(math.Inf(1)) }},
		{"state of LSTM layer 1", train.MSE, func(d *train.Data) { d.State[1].C[0] = nan }},
		{"step 8 of sequence 10 is class 2", train.CrossEntropy, func(d *train.Data) { classes(d, 2) }},
		{"is class -1", train.CrossEntropy, func(d *train.Data) { classes(d, -1) }},
		{"probabilities from 0 to 1", train.CrossEntropy, func(d *train.Data) { d.Targets[0] = -1 }},
		{"sum to 0", train.CrossEntropy, func(d *train.Data) { clear(d.Targets) }},
	} {
		net, data := regression()
		recipe := plain()
		recipe.Loss, recipe.InOrder = c.loss, true
		c.spoil(&data)
		trainer := start(t, net, recipe)
		fails(t, trainer.Check(data), c.want)
		fails(t, trainer.Fit(t.Context(), data, train.Plan{Steps: 1}), c.want)
		_, err := trainer.Step(t.Context(), data)
		fails(t, err, c.want)
		sameWeights(t, trainer.Network(), net, 0)
	}
}

func TestBadRecipes(t *testing.T) {
	net, data := regression()
	for want, spoil := range map[string]func(*train.Recipe){
		"no loss":           func(r *train.Recipe) { r.Loss = "" },
		`"hinge"`:           func(r *train.Recipe) { r.Loss = "hinge" },
		"no learning rate":  func(r *train.Recipe) { r.Optimizer = rnn.OptimizerSettings{} },
		"rate is NaN":       func(r *train.Recipe) { r.Optimizer.Rate = math.NaN() },
		"no momentum":       func(r *train.Recipe) { r.Optimizer.Momentum = 0.9 },
		"epsilon is 0":      func(r *train.Recipe) { r.Optimizer.Epsilon = 0 },
		"no batch size":     func(r *train.Recipe) { r.BatchSize = 0 },
		"batch size is -1":  func(r *train.Recipe) { r.BatchSize = -1 },
		"dropout is 1":      func(r *train.Recipe) { r.Dropout = 1 },
		`cannot freeze "l"`: func(r *train.Recipe) { r.Frozen = []string{"l"} },
		"nothing to train":  func(r *train.Recipe) { r.Frozen = []string{"lstm", "head"} },
		"leaves none":       func(r *train.Recipe) { r.Validation = 0.99 },
	} {
		recipe := plain()
		spoil(&recipe)
		trainer, err := train.New(net, recipe)
		if err == nil {
			err = errors.Join(trainer.Check(data), trainer.Close())
		}
		fails(t, err, want)
	}
	_, err := train.New(rnn.Geometry{Input: 1, Hidden: 1, Layers: 1, Bidirectional: true}.Zeros("both").Network(), everything())
	fails(t, err, "without truncation")
	_, err = train.New(rnn.Geometry{Input: 1, Hidden: 1, Layers: 1}.Zeros("alone").Network(), train.Recipe{Loss: train.MSE, Optimizer: train.Adam(1), BatchSize: 1, Dropout: 0.1})
	fails(t, err, "leave dropout off")
	_, err = train.New(nil, plain())
	fails(t, err, "no layers")
	_, err = train.Resume(&rnn.Checkpoint{Network: net})
	fails(t, err, "no training state")
}

func TestPaddingIsIgnored(t *testing.T) {
	net, clean := regression()
	_, junk := regression()
	for b, length := range junk.Lengths {
		for i := b*9 + length; i < (b+1)*9; i++ {
			junk.X[3*i], junk.Targets[2*i] = nan, nan
		}
	}
	whole := plain()
	whole.BatchSize = 11
	for _, recipe := range []train.Recipe{everything(), whole} {
		if got, want := fit(t, start(t, net, recipe), junk, 9), fit(t, start(t, net, recipe), clean, 9); !slices.Equal(got, want) {
			t.Errorf("got %v, want %v", got, want)
		}
	}
}

// With a rate too small to change a weight, each step's loss shows which sequence it took.
func TestEachEpochTakesEverySequenceOnce(t *testing.T) {
	net, data := regression()
	epochs := func(seed uint64, inOrder bool) (losses [2][]float64) {
		recipe := train.Recipe{Loss: train.MSE, Optimizer: train.SGD(1e-30, 0), BatchSize: 1, Seed: seed, InOrder: inOrder}
		for i, p := range fit(t, start(t, net, recipe), data, 22) {
			if losses[i/11] = append(losses[i/11], p.Loss); p.Epoch != int64(i+1)/11 {
				t.Errorf("got %+v", p)
			}
		}
		return losses
	}
	ordered, one, two := epochs(1, true), epochs(1, false), epochs(2, false)
	orders := [][]float64{ordered[0], one[0], one[1], two[0]}
	for i, order := range orders {
		if !slices.Equal(slices.Sorted(slices.Values(order)), slices.Sorted(slices.Values(ordered[1]))) {
			t.Errorf("epoch %v is no permutation of %v", order, ordered[1])
		}
		if slices.IndexFunc(orders, func(other []float64) bool { return slices.Equal(other, order) }) != i {
			t.Errorf("the order %v recurs", order)
		}
	}
}

func TestDropoutActsOnlyInTraining(t *testing.T) {
	net, data := regression()
	recipe := train.Recipe{Loss: train.MSE, Optimizer: train.SGD(1e-30, 0), BatchSize: 11}
	without := must.Get(start(t, net, recipe).Step(t.Context(), data))
	recipe.Dropout = 0.5
	trainer := start(t, net, recipe)
	first, second := must.Get(trainer.Step(t.Context(), data)), must.Get(trainer.Step(t.Context(), data))
	if evaluated := must.Get(trainer.Evaluate(t.Context(), data)); first == without || first == second || math.Abs(evaluated-without) > 1e-12 {
		t.Errorf("the loss is %v; with dropout %v and %v, and evaluated %v", without, first, second, evaluated)
	}
}

func TestTheLossOfRandomNetworks(t *testing.T) {
	for seed := range uint64(200) {
		rng := rand.New(rand.NewPCG(seed, 0))
		net := rnntest.RandomNetwork(rng, rnntest.Everything)
		given := rnntest.RaggedInput(rng, net, 5, 6)
		data := train.Data{Input: lstmrt.Input{X: given.X, IDs: given.IDs, Batch: 5, Steps: 6, Lengths: given.Lengths, State: given.State}}
		if masksComputedValues(net) {
			continue
		}
		result := rnntest.RunNetwork(net, given)
		y, steps, width := result.Y, net.OutputSteps(6), net.OutputSize()
		data.Targets = make([]float32, len(y))
		rnntest.Fill(rng, data.Targets)
		total, terms := 0.0, 0.0
		for i := range y {
			if b, step := i/width/steps, i/width%steps; step < net.OutputSteps(given.Lengths[b]) && (result.Masked[b] == nil || !result.Masked[b][step]) {
				total, terms = total+math.Pow(float64(y[i]-data.Targets[i]), 2), terms+1
			}
		}
		recipe := plain()
		recipe.BatchSize = 2
		trainer := start(t, net, recipe)
		inBatches, atOnce := must.Get(trainer.Evaluate(t.Context(), data)), must.Get(trainer.Step(t.Context(), data))
		if want := total / terms; max(math.Abs(inBatches-want), math.Abs(atOnce-want)) > tolerance*(1+want) {
			t.Fatalf("seed %d: got %v and %v, want %v", seed, inBatches, atOnce, want)
		}
	}
}

// The head's bias alone gives the logits.
func TestCrossEntropyOfExtremeLogits(t *testing.T) {
	for _, c := range []struct {
		function     rnn.Function
		logits, want []float32 // want is after a step of rate 1
		loss         float64
	}{
		{rnn.Softmax, []float32{200, 0}, []float32{199, 1}, 200},
		{rnn.LogSoftmax, []float32{200, 0}, []float32{199, 1}, 200},
		{rnn.Sigmoid, []float32{200, -200}, []float32{199.5, -199.5}, 200},
		{rnn.Sigmoid, []float32{-200}, []float32{-199}, 200},
		{rnn.Linear, []float32{0}, []float32{0.5}, math.Ln2},
	} {
		n, net := len(c.logits), rnn.Geometry{Input: 1, Hidden: 1, Layers: 1}.Zeros("lstm").Network()
		net.Layers = append(net.Layers,
			&rnn.Dense{Name: "head", Input: 1, Output: n, Kernel: make([]float32, n), Bias: c.logits}, &rnn.Activate{Size: n, Activation: rnn.Activation{Function: c.function}})
		trainer := start(t, net, train.Recipe{Loss: train.CrossEntropy, Optimizer: train.SGD(1, 0), BatchSize: 1})
		loss := must.Get(trainer.Step(t.Context(), train.Data{Input: lstmrt.Input{X: []float32{0}, Batch: 1, Steps: 1}, Classes: []int{1}}))
		if got := trainer.Network().Layers[1].(*rnn.Dense).Bias; math.Abs(loss-c.loss) > tolerance || rnn.Distance(got, c.want) > tolerance {
			t.Errorf("%+v: got the loss %v and the logits %v", c, loss, got)
		}
	}
}

func TestDivergingKeepsTheLastGoodWeights(t *testing.T) {
	net, data := regression()
	for _, optimizer := range []rnn.OptimizerSettings{train.SGD(1e4, 0.5), train.SGD(3e38, 0), train.Adam(1e30), train.AdamW(3e38, 100)} {
		trainer := start(t, net, train.Recipe{Loss: train.MSE, Optimizer: optimizer, BatchSize: 11})
		history := []*rnn.Network{net}
		err := trainer.Fit(t.Context(), data, train.Plan{Steps: 100, Report: func(train.Progress) error {
			history = append(history, trainer.Network())
			return nil
		}})
		if !errors.Is(err, train.ErrDiverged) {
			t.Fatalf("%+v: got %v", optimizer, err)
		}
		kept := must.Get(lstmrt.Load(saved(t, trainer)))
		if !slices.ContainsFunc(history[max(len(history)-2, 0):], func(net *rnn.Network) bool { return reflect.DeepEqual(net, kept) }) {
			t.Errorf("%+v: the weights are not those of a recent step", optimizer)
		}
		must.Succeed(t, trainer.SetRate(1e-30))
		if _, err := trainer.Step(t.Context(), data); err != nil {
			t.Errorf("%+v: with the weights that were kept: %v", optimizer, err)
		}
	}
}

func TestTheLastUpdateMayDivergeToo(t *testing.T) {
	net, data := regression()
	for _, validation := range []float64{0, 0.2} {
		trainer := start(t, net, train.Recipe{Loss: train.MSE, Optimizer: train.Adam(1e30), BatchSize: 11, Validation: validation})
		if err := trainer.Fit(t.Context(), data, train.Plan{Steps: 1}); !errors.Is(err, train.ErrDiverged) {
			t.Errorf("got %v", err)
		}
		sameWeights(t, trainer.Network(), net, 0)
	}
}

func TestTheLatestValidationLoss(t *testing.T) {
	net, data := regression()
	trainer := start(t, net, everything())
	before := trainer.ValidationLoss()
	if last := fit(t, trainer, data, 3)[2]; !math.IsNaN(before) || !last.Validated || trainer.ValidationLoss() != last.ValidationLoss {
		t.Errorf("got %v and then %v after %+v", before, trainer.ValidationLoss(), last)
	}
}

func TestCancellingLosesNothing(t *testing.T) {
	net, data := regression()
	whole, stopped := start(t, net, everything()), start(t, net, everything())
	fit(t, whole, data, 12)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	err := stopped.Fit(ctx, data, train.Plan{Steps: 12, Report: func(p train.Progress) error {
		if p.Step == 5 {
			cancel()
		}
		_, err := stopped.Evaluate(t.Context(), data)
		return err
	}})
	if !errors.Is(err, context.Canceled) || stopped.Steps() != 5 {
		t.Fatalf("got %v after %d steps", err, stopped.Steps())
	}
	fit(t, stopped, data, 7)
	sameWeights(t, stopped.Network(), whole.Network(), 0)
}

func TestAClosedTrainerKeepsItsCheckpoint(t *testing.T) {
	net, data := regression()
	trainer := start(t, net, plain())
	fit(t, trainer, data, 2)
	want := trainer.Checkpoint()
	must.Succeed(t, trainer.Close())
	if _, err := trainer.Step(t.Context(), data); !errors.Is(err, lstmrt.ErrClosed) || !reflect.DeepEqual(trainer.Checkpoint(), want) {
		t.Errorf("got %v, or another checkpoint", err)
	}
}

func TestStepsDoNotAllocate(t *testing.T) {
	net, data := regression()
	recipe := everything()
	recipe.Validation = 0
	trainer := start(t, net, recipe, lstmrt.WithBackend("cpu"), lstmrt.WithThreads(1))
	if trainer.Placement().Kernels == "gonum" {
		t.Skip("gonum allocates")
	}
	ctx := t.Context()
	if n := testing.AllocsPerRun(10, func() { must.Get(trainer.Step(ctx, data)) }); n > 0 {
		t.Errorf("a step allocates %v times", n)
	}
	allocations := func(steps int) float64 {
		return testing.AllocsPerRun(2, func() { must.Succeed(t, trainer.Fit(ctx, data, train.Plan{Steps: steps})) })
	}
	if many, few := allocations(200), allocations(1); many > few {
		t.Errorf("200 steps allocate %v times, and one step %v", many, few)
	}
}
