//go:build cuda && cgo && linux

package cudnn

import (
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/lstmrt/lstmrt/cudnn/internal/cuda"
	"github.com/lstmrt/lstmrt/cudnn/standin"
	"github.com/lstmrt/lstmrt/rnn"
	"github.com/lstmrt/lstmrt/rnn/rnntest"
)

// The survey asks a card what the manuals leave open. It logs what it finds, and
// asserts only what the backend relies on.
var surveyShapes = flag.String("survey", "", "time every algorithm on these `shapes`: INPUT,HIDDEN,LAYERS,DIRECTIONS,BATCH,STEPS, separated by spaces")

// A rawCall is one forward and backward pass made straight on the binding, time-major and padded.
type rawCall struct {
	config    cuda.Config
	lengths   []int32
	alter     func(pass *cuda.Pass, values *cuda.Arrays)
	x, y, dx  []float32
	finalC    []float32
	dInitialC []float32
}

// run starts from c = h = 0.5, with an objective that is the sum of y.
func (r *rawCall) run(p *Program) (err error) {
	var owned closers
	defer func() { err = errors.Join(err, owned.Close()) }()
	s, batch, steps := p.segments[0], len(r.lengths), int(slices.Max(r.lengths))
	r.config.Layout, r.config.Padded = s.Layout, true
	pass := cuda.Pass{Weights: s.weights}
	var errs [5]error
	pass.LSTM, errs[0] = p.card.handle.NewLSTM(r.config)
	pass.X, errs[1] = cuda.NewSequences(r.lengths, s.Input, true)
	pass.Y, errs[2] = cuda.NewSequences(r.lengths, s.Hidden, true)
	pass.H, errs[3] = cuda.NewTensor([3]int{1, batch, s.Hidden})
	pass.C = pass.H
	owned = closers{pass.LSTM, pass.X, pass.Y, pass.H}
	work, reserve, err := pass.LSTM.TempSizes(pass.X, true)
	if err = errors.Join(err, errors.Join(errs[:]...)); err != nil {
		return err
	}
	var at cursor
	take := func() [6]region {
		n := batch * s.Hidden
		return [6]region{at.take(steps * batch * s.Input), at.take(steps * n), at.take(n), at.take(n), at.take(n), at.take(n)}
	}
	v, d, lengths, dw := take(), take(), at.take(batch), at.take(s.weights.Len)
	staged, workAt, reserveAt := at.since(0), at.take(work), at.take(reserve)
	b := new(buffers)
	if owned.add(b); b.grow(staged.len, int(at)) != nil {
		return cuda.ErrOutOfMemory
	}
	fill := func(value float32, regions ...region) {
		for _, r := range regions {
			copy(b.onHost(r), slices.Repeat([]float32{value}, r.len))
		}
	}
	const junk = 7
	fill(0, staged)
	fill(junk, v[1], d[0])
	fill(0.5, v[2], v[4])
	for i := range steps * batch {
		if int32(i/batch) < r.lengths[i%batch] {
			fill(1, region{d[1].offset + i*s.Hidden, s.Hidden})
			copy(b.onHost(v[0])[i*s.Input:][:s.Input], r.x[i*s.Input:])
		}
	}
	copy(b.onHost(lengths).Int32s(), r.lengths)
	arrays := func(r [6]region) cuda.Arrays {
		return cuda.Arrays{X: b.onDevice(r[0]), Y: b.onDevice(r[1]), InitialH: b.onDevice(r[2]), FinalH: b.onDevice(r[3]), InitialC: b.onDevice(r[4]), FinalC: b.onDevice(r[5])}
	}
	values := arrays(v)
	pass.Lengths, pass.Work, pass.Reserve = b.onDevice(lengths), b.onDevice(workAt), b.onDevice(reserveAt)
	if r.alter != nil {
		r.alter(&pass, &values)
	}
	stream := p.card.stream
	err = p.card.finish(errors.Join(b.upload(stream, staged), pass.Forward(values), pass.Backward(values, arrays(d), b.onDevice(dw)), b.download(stream, staged)))
	r.y, r.finalC = slices.Clone(b.onHost(v[1])), slices.Clone(b.onHost(v[5]))
	r.dx, r.dInitialC = slices.Clone(b.onHost(d[0])), slices.Clone(b.onHost(d[4]))
	return err
}

func needCard(t *testing.T) *Backend {
	if *surveyShapes == "" {
		t.Skip("the survey runs with -survey")
	}
	return open(t, Options{})
}

// askCard runs a raw call, and reports whether the card took it.
func askCard(t *testing.T, p *Program, r *rawCall) bool {
	err := p.card.do(t.Context(), func() error { return r.run(p) })
	if err != nil {
		t.Logf("refused: %v", err)
	}
	return err == nil
}

func TestSurveyClip(t *testing.T) {
	const clip = 0.2
	stack := smallStack()
	p := compile(t, needCard(t), stack)
	call := stack.RandomCall(1, 6, 1)
	call.Initial = rnn.State{{H: slices.Repeat([]float32{0.5}, 5), C: slices.Repeat([]float32{0.5}, 5)}}
	r := rawCall{config: cuda.Config{CellClip: clip}, lengths: []int32{6}, x: call.X}
	if !askCard(t, p, &r) {
		return
	}
	stack[0].Cells[0].CellClip = clip
	objective := func() float64 {
		if err := rnntest.Compile(t, rnntest.Reference{}, stack).Run(t.Context(), call); err != nil {
			t.Fatal(err)
		}
		return dot(call.Y, slices.Repeat([]float32{1}, len(call.Y)))
	}
	ones := slices.Repeat([]float32{1}, 5)
	t.Logf("slope along the initial c: %.4f, with TensorFlow's cell clip %.4f", dot(r.dInitialC, ones), slope(objective, call.Initial[0].C, ones))
	objective()
	t.Logf("off TensorFlow's cell clip by %.2g in y and %.2g in the final c", rnn.Distance(r.y, call.Y), rnn.Distance(r.finalC, call.Final[0].C))
}

func TestSurveyArguments(t *testing.T) {
	stack := smallStack()
	p := compile(t, needCard(t), stack)
	plain := rawCall{lengths: []int32{2, 4}, x: stack.RandomCall(2, 4, 1).X}
	if !askCard(t, p, &plain) {
		t.Fatal("a padded batch must run")
	}
	t.Logf("padding, which held 7: %v in y, %v in dx", plain.y[3*2*5:][:5], plain.dx[3*2*3:][:3])
	for name, alter := range map[string]func(*cuda.Pass, *cuda.Arrays){
		"no device lengths": func(pass *cuda.Pass, _ *cuda.Arrays) { pass.Lengths = cuda.Memory{} },
		"state in place":    func(_ *cuda.Pass, a *cuda.Arrays) { a.FinalH, a.FinalC = a.InitialH, a.InitialC },
	} {
		if standin.Active() {
			break // it counts both as mistakes
		}
		if r := (rawCall{lengths: plain.lengths, x: plain.x, alter: alter}); askCard(t, p, &r) {
			t.Logf("%s: y differs by %g", name, rnn.Distance(r.y, plain.y))
		}
	}
}

func TestSurveyRepeatability(t *testing.T) {
	stack := randomStack(rnn.Geometry{Input: 40, Hidden: 96, Layers: 2, Bidirectional: true})
	p := compile(t, needCard(t), stack)
	for _, call := range []rnn.Call{stack.RandomCall(8, 20, 1), rnntest.RaggedCall(rand.New(rand.NewPCG(1, 1)), stack, 8, 20)} {
		for range settled {
			rnntest.Check(t, p, stack, call)
		}
		worst, again := 0.0, call.Twin()
		for range 50 {
			if err := p.Run(t.Context(), again); err != nil {
				t.Fatal(err)
			}
			worst = max(worst, again.Distance(&call))
		}
		t.Logf("lengths %v: 50 calls differ by at most %g", call.Lengths, worst)
	}
}

func TestSurveyMemory(t *testing.T) {
	b := needCard(t)
	used := func() (text string) {
		onCard(t, b, func() error {
			free, total, err := cuda.MemoryInfo()
			text = mebibytes(total - free)
			return err
		})
		return text
	}
	t.Logf("with the card open: %s", used())
	stack := randomStack(rnn.Geometry{Input: 128, Hidden: 256, Layers: 2})
	p, call := compile(t, b, stack), stack.RandomCall(32, 100, 1)
	for range settled {
		if err := p.Run(t.Context(), call); err != nil {
			t.Fatal(err)
		}
	}
	t.Logf("after 2 layers of 256 units at batch 32 and 100 steps: %s, of which the workspace is %s", used(), mebibytes(p.plans[shape{32, 100}].scratch.work.len))
	graphs := compile(t, &Backend{options: Options{NoTuning: true}, card: b.card}, randomStack(rnn.Geometry{Input: 3, Hidden: 5, Layers: 2}))
	for steps := 200; steps < 200+maxPlans; steps++ {
		for range settled {
			if err := graphs.Run(t.Context(), rnn.Geometry{Input: 3, Hidden: 5, Layers: 2}.Zeros("").NewCall(1, steps)); err != nil {
				t.Fatal(err)
			}
		}
	}
	t.Logf("with %d graphs of the standard algorithm, all that a program keeps: %s", len(graphs.plans), used())
	if err := errors.Join(p.Close(), graphs.Close()); err != nil {
		t.Fatal(err)
	}
	t.Logf("after closing the programs: %s", used())
}

func TestSurveyAlgorithms(t *testing.T) {
	b := needCard(t)
	for text := range strings.FieldsSeq(*surveyShapes) {
		var g rnn.Geometry
		var s shape
		var directions int
		if _, err := fmt.Sscanf(text, "%d,%d,%d,%d,%d,%d", &g.Input, &g.Hidden, &g.Layers, &directions, &s.batch, &s.steps); err != nil {
			t.Fatal(err)
		}
		g.Bidirectional = directions == 2
		p := compile(t, b, randomStack(g))
		onCard(t, b, func() error {
			plan, err := p.newPlan(slices.Repeat([]int32{int32(s.steps)}, s.batch))
			if p.owned.keep(plan, err) != nil {
				return err
			}
			want, err := plan.standardResult()
			for _, algorithm := range []cuda.Algorithm{cuda.Standard, cuda.PersistSmall, cuda.PersistStatic, cuda.PersistDynamic} {
				t.Logf("%-20s %-8v %s", text, algorithm, surveyAlgorithm(plan, algorithm, want))
			}
			return err
		})
	}
}

func surveyAlgorithm(p *plan, algorithm cuda.Algorithm, want []float32) string {
	start := time.Now()
	m, err := p.newMethod(algorithm, len(p.lengths))
	if err != nil {
		return fmt.Sprintf("%.100v", err)
	}
	text := ""
	for _, graph := range []bool{false, true} {
		err := p.try(m, graph, want)
		first := time.Since(start)
		if err != nil {
			return text + fmt.Sprintf("%.100v", err)
		}
		got, _ := p.probe()
		took, err := p.time()
		if err != nil {
			return text + err.Error()
		}
		text += fmt.Sprintf("graph %-5v %8.1f us, off %.1e, set-up %5.1f ms | ", graph, took.Seconds()*1e6, rnn.Distance(got, want), first.Seconds()*1e3)
		start = time.Now()
	}
	return text
}

func dot(a, b []float32) (sum float64) {
	for i := range a {
		sum += float64(a[i]) * float64(b[i])
	}
	return sum
}

// slope is the derivative of the objective as values move along a direction.
func slope(objective func() float64, values, direction []float32) float64 {
	const step = 2e-3
	original := slices.Clone(values)
	defer copy(values, original)
	at := func(distance float32) float64 {
		for i := range values {
			values[i] = original[i] + distance*direction[i]
		}
		return objective()
	}
	return (at(step) - at(-step)) / (2 * step)
}
