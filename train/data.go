package train

import (
	"errors"
	"fmt"
	"math"

	"github.com/lstmrt/lstmrt"
	"github.com/lstmrt/lstmrt/rnn"
)

// Data is sequences and what the network should give for them: either Targets or Classes,
// for each step of the output or only for each sequence's last valid step. Their length
// tells which. What lies past a sequence's length is ignored, and so is the target of a step
// that the network masks. Training only reads it.
type Data struct {
	lstmrt.Input // Batch counts all the sequences

	// Targets is [Batch, Steps, output size] or [Batch, output size]. For
	// cross-entropy it holds probabilities.
	Targets []float32
	// Classes is [Batch, Steps] or [Batch], for cross-entropy.
	Classes []int
}

// A dataset is data whose sizes fit the network.
type dataset struct {
	Data
	*shape
	loss      *loss
	everyStep bool // the targets are for each step of the output
}

// A shape has the sizes of what a network takes and gives.
type shape struct {
	net           *rnn.Network
	lstms         rnn.Stack
	input, output int
	mask          mask
}

func shapeOf(net *rnn.Network) shape {
	return shape{net: net, lstms: net.LSTMs(), input: net.InputSize(), output: net.OutputSize(), mask: maskOf(net)}
}

func (d *dataset) length(sequence int) int {
	if len(d.Lengths) == 0 {
		return d.Steps
	}
	return d.Lengths[sequence]
}

// targetRows returns a sequence's first row of targets, and how many are valid.
func (d *dataset) targetRows(sequence int) (first, count int) {
	if !d.everyStep {
		return sequence, 1
	}
	return sequence * d.net.OutputSteps(d.Steps), d.net.OutputSteps(d.length(sequence))
}

// ignores reports whether one of a sequence's valid rows of targets is padding all the same.
func (d *dataset) ignores(sequence, row int) bool { return d.everyStep && d.masked(sequence, row) }

// dataset checks all that costs little beside a step. [dataset.scan] checks the rest.
func (t *Trainer) dataset(data Data) (dataset, error) {
	d := dataset{Data: data, shape: &t.loss.shape, loss: t.loss}
	if err := t.passes.Check(data.Input); err != nil {
		return d, err
	}
	name, have, width := "targets", len(d.Targets), d.output
	if len(d.Classes) > 0 {
		name, have, width = "classes", len(d.Classes), 1
	}
	steps := d.net.OutputSteps(d.Steps)
	switch d.everyStep = have != d.Batch*width; {
	case (len(d.Targets) > 0) == (len(d.Classes) > 0):
		return d, errors.New("the data needs either targets or classes")
	case len(d.Classes) > 0 && d.loss.form == squares:
		return d, fmt.Errorf("the loss %s takes targets and no classes; use %s", MSE, CrossEntropy)
	case d.everyStep && have != d.Batch*steps*width:
		return d, fmt.Errorf("there are %d %s, but %d sequences need %d for their last step, or %d for each of the output's %d",
			have, name, d.Batch, d.Batch*width, d.Batch*steps*width, steps)
	case !d.scores(0, d.Batch):
		return d, allMasked("the data")
	}
	return d, d.checkLabels()
}

// checkLabels checks the classes or probabilities of cross-entropy.
func (d *dataset) checkLabels() error {
	if d.loss.form == squares {
		return nil
	}
	for sequence := range d.Batch {
		first, count := d.targetRows(sequence)
		for step := range count {
			if d.ignores(sequence, step) {
				continue
			}
			if err := d.checkLabel(first + step); err != nil {
				return fmt.Errorf("the target of %s %w", d.position(sequence, step), err)
			}
		}
	}
	return nil
}

func (d *dataset) checkLabel(row int) error {
	if len(d.Classes) > 0 {
		if class, classes := d.Classes[row], max(d.output, 2); class < 0 || class >= classes {
			return fmt.Errorf("is class %d, but the model's classes are 0 to %d; number them from 0, and give lengths to leave padding out", class, classes-1)
		}
		return nil
	}
	const slack = 0.01 // for probabilities that were rounded
	total := 0.0
	for _, p := range d.Targets[row*d.output:][:d.output] {
		if total += float64(p); !(p >= 0 && p <= 1) {
			return fmt.Errorf("holds %v, but cross-entropy needs a class, or probabilities from 0 to 1", p)
		}
	}
	if d.loss.form == categorical && math.Abs(total-1) > slack {
		return fmt.Errorf("has probabilities that sum to %.4g, not 1; for several labels at once, end the model in a sigmoid", total)
	}
	return nil
}

func (d *dataset) position(sequence, step int) string {
	if !d.everyStep {
		return fmt.Sprint("sequence ", sequence)
	}
	return fmt.Sprintf("step %d of sequence %d", step, sequence)
}

// scan refuses a value that is not finite, and returns a fingerprint of all that counts.
func (d *dataset) scan() (fingerprint, error) {
	sum := newFingerprint()
	for sequence := range d.Batch {
		start, length := sequence*d.Steps, d.length(sequence)
		sum.add(uint64(length))
		if len(d.IDs) > 0 {
			sum.addInts(d.IDs[start:][:length])
		} else if at := sum.addFloats(d.X[start*d.input:][:length*d.input]); at >= 0 {
			return 0, notFinite(fmt.Sprintf("x at step %d of sequence %d", at/d.input, sequence))
		}
		first, count := d.targetRows(sequence)
		for step := range count {
			switch row := first + step; {
			case d.ignores(sequence, step):
			case len(d.Classes) > 0:
				sum.add(uint64(d.Classes[row]))
			case sum.addFloats(d.Targets[row*d.output:][:d.output]) >= 0:
				return 0, notFinite("the target of " + d.position(sequence, step))
			}
		}
	}
	for k, layer := range d.State {
		if sum.addFloats(layer.H) >= 0 || sum.addFloats(layer.C) >= 0 {
			return 0, notFinite(fmt.Sprint("the initial state of LSTM layer ", k))
		}
	}
	return sum, nil
}

func allMasked(what string) error {
	return fmt.Errorf("the model masks every step of %s as padding, so no target counts; give sequences that hold more than padding", what)
}

func notFinite(what string) error {
	return fmt.Errorf("%s holds NaN, or a value beyond float32; fill it in or leave the sequence out", what)
}

// finite reports whether float32 can hold v.
func finite(v float64) bool { return math.Abs(v) <= math.MaxFloat32 }

// A fingerprint is FNV-1a over whole numbers rather than bytes. It is the same on every platform.
type fingerprint uint64

func newFingerprint() fingerprint { return 14695981039346656037 }

func (f *fingerprint) add(v uint64) { *f = (*f ^ fingerprint(v)) * 1099511628211 }

func (f *fingerprint) addInts(values []int) {
	for _, v := range values {
		f.add(uint64(v))
	}
}

// addFloats returns the index of a value that is not finite, or -1.
func (f *fingerprint) addFloats(values []float32) int {
	for i, v := range values {
		if !finite(float64(v)) {
			return i
		}
		f.add(uint64(math.Float32bits(v)))
	}
	return -1
}
