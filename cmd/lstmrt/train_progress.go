package main

import (
	"fmt"
	"io"
	"os"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"

	"github.com/lstmrt/lstmrt/train"
)

// A run prints this many plain lines, and more if they would be further apart than the pause.
const (
	plainLines = 20
	plainPause = 30 * time.Second
	barPause   = 100 * time.Millisecond
)

// A progress shows a run: as a bar on a terminal, and otherwise as lines.
type progress struct {
	w            io.Writer
	bar          *progressbar.ProgressBar // nil for lines
	steps, taken int
	began, shown time.Time

	recent     mean // of the losses since the last were shown
	loss       float64
	validation string
	step       int64
}

type mean struct {
	sum   float64
	count int
}

func (m *mean) add(v float64) { m.sum, m.count = m.sum+v, m.count+1 }

func (m mean) value() float64 { return m.sum / float64(m.count) }

func newProgress(w io.Writer, steps int) *progress {
	p := &progress{w: w, steps: steps, began: time.Now(), shown: time.Now()}
	if file, ok := w.(*os.File); ok && term.IsTerminal(int(file.Fd())) {
		p.bar = progressbar.NewOptions(steps, progressbar.OptionSetWriter(w), progressbar.OptionSetWidth(15), progressbar.OptionSetPredictTime(true))
	}
	return p
}

func (p *progress) add(step train.Progress) {
	p.taken, p.step = p.taken+1, step.Step
	if p.recent.add(step.Loss); step.Validated {
		p.validation = fmt.Sprintf(", validation %.4g", step.ValidationLoss)
	}
	due := time.Since(p.shown) > barPause
	if p.bar == nil {
		due = p.taken%((p.steps-1)/plainLines+1) == 0 || time.Since(p.shown) > plainPause
	}
	if due || p.taken == 1 || p.taken == p.steps {
		p.show(step.Epoch)
	}
}

func (p *progress) show(epochs int64) {
	p.loss, p.recent, p.shown = p.recent.value(), mean{}, time.Now()
	if p.bar != nil {
		p.bar.Describe(p.losses())
		_ = p.bar.Set(p.taken) // a terminal that is gone is no reason to stop
		return
	}
	left := time.Since(p.began).Seconds() * float64(p.steps-p.taken) / float64(p.taken)
	fmt.Fprintf(p.w, "step %d (%d of %d), %s done: %s, %v left\n", p.step, p.taken, p.steps, count(int(epochs), "epoch"), p.losses(), time.Duration(min(left, 1e9))*time.Second)
}

func (p *progress) losses() string { return fmt.Sprintf("loss %.4g%s", p.loss, p.validation) }

// end leaves the cursor on a line of its own.
func (p *progress) end() {
	if p.recent.count > 0 {
		p.loss = p.recent.value()
	}
	if p.bar != nil {
		fmt.Fprintln(p.w)
	}
}
