package rnn

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
)

// Training is all that a run needs, besides its network and data, to go on as if it had
// never stopped. It is the same for every backend.
type Training struct {
	Recipe  Recipe
	Step    int64              // the steps taken, in all runs together
	Moments map[string]Moments // by parameter name; one that is absent starts afresh
	Place   Place
}

// Moments is what an optimizer remembers of one parameter. The arrays are laid out like it.
type Moments struct {
	Updates int64     // how many gradients went into them
	First   []float32 // Adam's average gradient, or SGD's velocity
	Second  []float32 // Adam's average squared gradient; empty for SGD
}

// A Place says which batch comes next.
type Place struct {
	// Order identifies the data and the order that they are taken in. With
	// any other, training starts a new epoch.
	Order    uint64 `json:"order,omitzero,string"`
	Epoch    int64  `json:"epoch,omitzero"`    // the passes over the data that are complete
	Sequence int    `json:"sequence,omitzero"` // the sequences of this epoch that are done with
	// With truncation, Time is the time step at which the batch goes on, from the state Carried.
	Time    int   `json:"time,omitzero"`
	Carried State `json:"-"`
}

// A Recipe says how a network is trained. Loss, Optimizer and BatchSize are needed;
// each of the others is off at its zero value.
type Recipe struct {
	Loss      Loss              `json:"loss,omitzero"`
	Optimizer OptimizerSettings `json:"optimizer"`
	BatchSize int               `json:"batch_size,omitzero"`

	// ClipNorm scales the gradients down where their joint Euclidean norm exceeds it.
	ClipNorm float64 `json:"clip_norm,omitzero"`
	// Dropout is the probability of zeroing each value that passes between two layers, above the first LSTM.
	Dropout float64 `json:"dropout,omitzero"`
	// Frozen names the layers, scopes or parameters that stay as they are.
	Frozen []string `json:"frozen,omitempty"`
	// Truncate cuts sequences into windows of this many time steps. The state is
	// carried from one to the next, and the gradient is not.
	Truncate int `json:"truncate,omitzero"`
	// Validation is the share of the sequences, at the end of the data, that is held back.
	Validation float64 `json:"validation,omitzero"`

	InOrder bool   `json:"in_order,omitzero"`    // turns off the shuffling of each epoch
	Seed    uint64 `json:"seed,omitzero,string"` // decides the shuffling and the dropout
}

// A Loss is the quantity that training lowers.
type Loss string

// The losses.
const (
	MSE          Loss = "mse"
	CrossEntropy Loss = "cross-entropy"
)

// An Algorithm is a kind of optimizer.
type Algorithm string

// The optimizers, which follow PyTorch's formulas.
const (
	Adam  Algorithm = "adam"
	AdamW Algorithm = "adamw"
	SGD   Algorithm = "sgd"
)

// OptimizerSettings describe an optimizer in full: zero never stands for a default.
type OptimizerSettings struct {
	Algorithm Algorithm `json:"algorithm"`
	// Rate is the learning rate. It is 0 in a file that does not record it.
	Rate float64 `json:"rate,omitzero"`
	// WeightDecay times each weight is added to its gradient. AdamW instead takes
	// Rate times as much off the weight.
	WeightDecay float64 `json:"weight_decay,omitzero"`
	Momentum    float64 `json:"momentum,omitzero"` // of SGD

	// Those of Adam and AdamW.
	Beta1   float64 `json:"beta1,omitzero"`
	Beta2   float64 `json:"beta2,omitzero"`
	Epsilon float64 `json:"epsilon,omitzero"`
	// EarlyEpsilon adds Epsilon to the root of the second moment before that is
	// corrected for its bias, as TensorFlow does, and not after.
	EarlyEpsilon bool `json:"early_epsilon,omitzero"`
}

// Validate reports the first setting or array that is impossible for a valid network.
// The loss, the rate and the batch size may be unknown.
func (t *Training) Validate(net *Network) error {
	if err := t.Recipe.Validate(); err != nil {
		return err
	}
	for _, name := range t.Recipe.Frozen {
		if len(net.ParamsUnder(name)) == 0 {
			return fmt.Errorf("cannot freeze %q: no layer, scope or parameter has that name; the parameters are %.80q", name, net.Params().Names())
		}
	}
	p := t.Place
	if min(t.Step, p.Epoch) < 0 || min(p.Sequence, p.Time) < 0 {
		return fmt.Errorf("step %d, epoch %d, sequence %d and time %d must not be negative", t.Step, p.Epoch, p.Sequence, p.Time)
	}
	if err := checkCarried(net.LSTMs(), p.Carried); err != nil {
		return fmt.Errorf("the carried state: %w", err)
	}
	sizes := map[string]int{}
	for _, s := range net.Params().slots {
		sizes[s.Name] = len(*s.Values)
	}
	for _, name := range slices.Sorted(maps.Keys(t.Moments)) {
		if err := t.Moments[name].validate(sizes[name]); err != nil {
			return fmt.Errorf("the moments of %q: %w", name, err)
		}
	}
	return nil
}

func (m Moments) validate(size int) error {
	switch {
	case size == 0:
		return errors.New("the network has no such parameter")
	case len(m.First) != size || len(m.Second) != size && len(m.Second) != 0:
		return fmt.Errorf("they have %d and %d values, but the parameter has %d", len(m.First), len(m.Second), size)
	case m.Updates < 0:
		return fmt.Errorf("they count %d updates", m.Updates)
	case slices.ContainsFunc(m.First, func(v float32) bool { return !finite(v) }),
		slices.ContainsFunc(m.Second, func(v float32) bool { return !finite(v) || v < 0 }):
		return errors.New("they hold a value that is not finite, or a negative square")
	}
	return nil
}

// BatchOf is the number of sequences that a whole state is for, or 0 if it is empty.
func (s Stack) BatchOf(state State) int {
	h, _ := s[0].StateShapes(1)
	return len(state.Layer(0).H) / elements(h)
}

func checkCarried(lstms Stack, state State) error {
	if slices.ContainsFunc(state, func(s LayerState) bool { return len(s.H) == 0 || len(s.C) == 0 }) {
		return errors.New("it must be whole or empty")
	}
	return lstms.CheckState(state, lstms.BatchOf(state))
}

// Validate reports the first setting that is impossible for any network.
func (r *Recipe) Validate() error {
	if !slices.Contains([]Loss{"", MSE, CrossEntropy}, r.Loss) {
		return fmt.Errorf("the loss %q is unknown; use %s or %s", r.Loss, MSE, CrossEntropy)
	}
	return cmp.Or(r.Optimizer.validate(), checkAmount("batch size", float64(r.BatchSize)), checkAmount("clipping norm", r.ClipNorm),
		checkShare("dropout", r.Dropout), checkAmount("truncation", float64(r.Truncate)), checkShare("validation share", r.Validation))
}

func (o *OptimizerSettings) validate() error {
	switch {
	case !slices.Contains([]Algorithm{Adam, AdamW, SGD}, o.Algorithm):
		return fmt.Errorf("the optimizer %q is unknown; use %s, %s or %s", o.Algorithm, Adam, AdamW, SGD)
	case o.Algorithm == SGD && (o.Beta1 != 0 || o.Beta2 != 0 || o.Epsilon != 0):
		return errors.New("sgd has no beta1, beta2 or epsilon; leave them out, or use adam")
	case o.Algorithm != SGD && o.Momentum != 0:
		return fmt.Errorf("%s has no momentum; set beta1, or use sgd", o.Algorithm)
	case o.Algorithm != SGD && o.Epsilon < minEpsilon:
		return fmt.Errorf("epsilon is %v; it must be at least %v", o.Epsilon, minEpsilon)
	}
	return cmp.Or(checkAmount("rate", o.Rate), checkAmount("weight decay", o.WeightDecay), checkShare("momentum", o.Momentum),
		checkShare("beta1", o.Beta1), checkShare("beta2", o.Beta2), checkAmount("epsilon", o.Epsilon))
}

// minEpsilon keeps Adam from dividing zero by zero in float32.
const minEpsilon = 1e-30

func checkAmount(name string, v float64) error {
	if v >= 0 && v <= math.MaxFloat32 {
		return nil
	}
	return fmt.Errorf("the %s is %v; it must be a finite float32, and not negative", name, v)
}

func checkShare(name string, v float64) error {
	if v >= 0 && float32(v) < 1 {
		return nil
	}
	return fmt.Errorf("the %s is %v; it must be at least 0 and less than 1", name, v)
}

// ParamsUnder is the set of the parameters that any of some names stands for: those of
// the layers that have the name, those in a scope of that name, or the one that has it.
func (n *Network) ParamsUnder(names ...string) map[string]bool {
	found := map[string]bool{}
	for _, layer := range n.Layers {
		l, isLSTM := layer.(*LSTM)
		for _, s := range Slots(layer) {
			if len(*s.Values) > 0 && slices.ContainsFunc(names, func(name string) bool {
				rest, below := strings.CutPrefix(s.Name, name)
				return isLSTM && l.Name == name || below && (rest == "" || rest[0] == '/' || rest[0] == '.')
			}) {
				found[s.Name] = true
			}
		}
	}
	return found
}
