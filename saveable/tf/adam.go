package tf

import (
	"cmp"
	"errors"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/lstmrt/lstmrt/internal/bundle"
	"github.com/lstmrt/lstmrt/internal/tfgraph"
	"github.com/lstmrt/lstmrt/rnn"
	"github.com/lstmrt/lstmrt/saveable/chain"
)

// The inputs of an ApplyAdam op.
const (
	adamVariable = iota
	adamFirst
	adamSecond
	adamBeta1Power
	adamBeta2Power
	adamRate
	adamBeta1
	adamBeta2
	adamEpsilon
)

// slots are the state that AdamOptimizer keeps for one variable.
type slots struct {
	moments [2]*bundle.Tensor
	scope   string        // of the optimizer, where it is part of the slots' names
	op      *tfgraph.Node // that updates them, if the graph has one; a sparse update has none
}

// An adamReader finds Adam's state for a network that is already loaded.
type adamReader struct {
	*reader
	bundle   *bundle.Bundle
	saved    map[string]*bundle.Tensor
	slots    map[string]slots // by variable
	read     []slots          // those of the network's variables
	restored map[string]bool  // the tensors that went into the training state
}

// errOtherState is for optimizer state that is sound, but that training cannot go on from.
var errOtherState = errors.New("no state of Adam")

// addTraining gives a checkpoint the state of AdamOptimizer, if it was asked for and is there.
func (r *reader) addTraining(checkpoint *rnn.Checkpoint, b *bundle.Bundle) error {
	if !r.opts.Training {
		return nil
	}
	a := &adamReader{reader: r, bundle: b, saved: map[string]*bundle.Tensor{}, slots: map[string]slots{}, restored: map[string]bool{}}
	for _, t := range b.Tensors {
		a.saved[t.Name] = t
	}
	a.findSlotsByName()
	a.findSlotsInGraph()
	training, err := a.training(checkpoint.Network)
	if errors.Is(err, errOtherState) {
		return nil
	} else if err != nil {
		return err
	}
	for i := range checkpoint.Tensors {
		checkpoint.Tensors[i].Restored = a.restored[checkpoint.Tensors[i].Name]
	}
	checkpoint.Training = training
	return nil
}

// findSlotsByName looks for SCOPE/VARIABLE/Adam and Adam_1, where SCOPE is the optimizer's, if any.
func (a *adamReader) findSlotsByName() {
	for _, t := range a.bundle.Tensors {
		whole, ok := strings.CutSuffix(t.Name, "/Adam")
		for name := whole; ok; _, name, ok = strings.Cut(name, "/") {
			if _, taken := a.slots[name]; !taken && a.addSlots(name, t.Name, t.Name+"_1", slots{scope: strings.TrimSuffix(whole, name)}) {
				break
			}
		}
	}
}

// findSlotsInGraph also finds those of a renamed optimizer. Of several optimizers, the first counts.
func (a *adamReader) findSlotsInGraph() {
	for _, op := range slices.Backward(a.meta.Nodes) {
		if op.Is("ApplyAdam", "ResourceApplyAdam") {
			a.addSlots(a.nameOf(op.Arg(adamVariable)), a.nameOf(op.Arg(adamFirst)), a.nameOf(op.Arg(adamSecond)), slots{op: op})
		}
	}
}

func (a *adamReader) nameOf(variable tfgraph.Value) string { return a.meta.savedAs[variable.Node] }

func (a *adamReader) addSlots(variable, first, second string, s slots) bool {
	s.moments = [2]*bundle.Tensor{a.saved[first], a.saved[second]}
	for _, t := range s.moments {
		if owner := a.saved[variable]; owner == nil || t == nil || !slices.Equal(t.Shape, owner.Shape) {
			return false
		}
	}
	a.slots[variable] = s
	return true
}

func (a *adamReader) training(net *rnn.Network) (*rnn.Training, error) {
	if len(a.slots) == 0 {
		return nil, errOtherState
	}
	first, firstErr := a.moments(0)
	second, secondErr := a.moments(1)
	if err := cmp.Or(firstErr, secondErr); err != nil {
		return nil, err
	}
	if len(a.read) == 0 || len(first) != net.Params().Len() {
		return nil, errOtherState
	}
	t := &rnn.Training{Moments: map[string]rnn.Moments{}}
	updates, err := a.progress(t)
	if err != nil {
		return nil, err
	}
	for i, name := range net.Params().Names() {
		if second[i][0] == noSlot {
			t.Recipe.Frozen = append(t.Recipe.Frozen, name)
		} else {
			t.Moments[name] = rnn.Moments{Updates: updates, First: first[i], Second: second[i]}
		}
	}
	if t.Validate(net) != nil {
		return nil, errOtherState
	}
	return t, nil
}

// moments builds the network once more, with one slot in place of each variable,
// so that the moments go through whatever conversion the weights did.
func (a *adamReader) moments(which int) ([][]float32, error) {
	again := &reader{store: &slotStore{a, which}, opts: a.opts, metaName: a.metaName}
	checkpoint, err := again.assemble(&chain.File{Format: Format, Sidecar: a.metaName}, a.bundle.Tensors, a.meta.Graph)
	if err != nil {
		return nil, err
	}
	return checkpoint.Network.Params().Values(), nil
}

// A slotStore gives the first or second moment of the variable that it is asked for.
type slotStore struct {
	*adamReader
	which int
}

// noSlot fills the moments of a variable that was not trained. No square has this value.
const noSlot = -1

func (s *slotStore) Read(variables ...*bundle.Tensor) (all []float32, err error) {
	for _, v := range variables {
		found, trained := s.slots[v.Name]
		if !trained && s.trainedOtherwise(v.Name) {
			return nil, errOtherState
		} else if !trained {
			all = append(all, slices.Repeat([]float32{noSlot}, v.Len)...)
			continue
		}
		t := found.moments[s.which]
		if !t.IsFloat() || !t.IsWhole() {
			return nil, errOtherState
		}
		values, err := s.bundle.Read(t)
		if err != nil {
			return nil, err
		}
		all, s.read, s.restored[t.Name] = append(all, values...), append(s.read, found), true
	}
	return all, nil
}

var updateOp = regexp.MustCompile(`Apply|Scatter|AssignSub`)

// trainedOtherwise reports whether a variable that lacks Adam's slots has others, or an op that updates it.
func (a *adamReader) trainedOtherwise(variable string) bool {
	node := a.meta.variables[variable]
	return len(weights(a.bundle.Tensors).under(variable)) > 0 ||
		node != nil && slices.ContainsFunc(node.Consumers, func(n *tfgraph.Node) bool { return updateOp.MatchString(n.Op) })
}

func (*slotStore) Verify(*bundle.Tensor) error { return nil }

// progress sets the optimizer's settings and the step, and returns how many updates the moments have seen.
func (a *adamReader) progress(t *rnn.Training) (int64, error) {
	var errs []error
	// scalar returns the saved value of a variable, or NaN.
	scalar := func(name string) float64 {
		if !a.saved[name].IsScalar() {
			return math.NaN()
		}
		value, err := a.bundle.Scalar(a.saved[name])
		errs, a.restored[name] = append(errs, err), true
		return value
	}
	// Without a graph these are TensorFlow's defaults, and the rate is left to ask for.
	o := rnn.OptimizerSettings{Algorithm: rnn.Adam, Beta1: 0.9, Beta2: 0.999, Epsilon: 1e-8, EarlyEpsilon: true}
	powers := a.powersByName()
	if i := slices.IndexFunc(a.read, func(s slots) bool { return s.op != nil }); i >= 0 {
		op := a.read[i].op
		if op.Bool("use_nesterov", false) || strings.HasPrefix(base(a.nameOf(op.Arg(adamFirst))), "AdamW") {
			return 0, errOtherState
		}
		powers = [2]string{a.nameOf(op.Arg(adamBeta1Power)), a.nameOf(op.Arg(adamBeta2Power))}
		for input, setting := range map[int]*float64{adamRate: &o.Rate, adamBeta1: &o.Beta1, adamBeta2: &o.Beta2, adamEpsilon: &o.Epsilon} {
			value, constant := op.In(input).Scalar()
			if !constant {
				value = scalar(a.nameOf(op.Arg(input)))
			}
			if !math.IsNaN(value) {
				*setting = asTyped(value)
			}
		}
	}
	step := scalar(a.named("global_step"))
	scalar(powers[0]) // says no more than the other, and underflows sooner
	updates, known := countUpdates(scalar(powers[1]), o.Beta2, step)
	if err := errors.Join(errs...); err != nil || !known {
		return 0, cmp.Or(err, errOtherState)
	}
	// Many programs have a global step that nothing counts up.
	if t.Recipe.Optimizer, t.Step = o, updates; step > 0 && step < maxCount {
		t.Step = int64(step)
	}
	return updates, nil
}

// powersByName goes by the optimizer's scope, which for the powers may be only a name scope.
func (a *adamReader) powersByName() [2]string {
	scope := a.read[0].scope
	if name := a.named("beta2_power"); a.saved[scope+"beta2_power"] == nil && name != "" {
		scope = strings.TrimSuffix(name, "beta2_power")
	}
	return [2]string{scope + "beta1_power", scope + "beta2_power"}
}

// named returns the first tensor whose name ends in a component, or "".
func (a *adamReader) named(last string) string {
	if i := slices.IndexFunc(a.bundle.Tensors, func(t *bundle.Tensor) bool { return base(t.Name) == last }); i >= 0 {
		return a.bundle.Tensors[i].Name
	}
	return ""
}

// maxCount is far beyond any real number of steps.
const maxCount = 1 << 53

// countUpdates goes by beta2_power, which is beta2 to the power of one more than that,
// since the global step may count other things. Either may be NaN, for absent.
func countUpdates(power, beta2, step float64) (count int64, known bool) {
	const smallestNormal = 0x1p-126
	updates := math.Round(math.Log(max(power, smallestNormal))/math.Log(float64(float32(beta2)))) - 1
	// After an underflow the corrections are 1, and any count from there on will do.
	if math.IsNaN(power) || power < smallestNormal && step > updates || beta2 == 0 {
		updates = step
	}
	return int64(updates), updates >= 0 && updates < maxCount
}

// asTyped undoes the rounding to float32 of a number that someone wrote, such as 0.001.
func asTyped(value float64) float64 {
	typed, _ := strconv.ParseFloat(strconv.FormatFloat(value, 'g', -1, 32), 64)
	return typed
}
