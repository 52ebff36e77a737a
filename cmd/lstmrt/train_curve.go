package main

import (
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	"github.com/lstmrt/lstmrt/train"
)

// A curve is the losses of a run, in bounded memory.
type curve struct{ training, validation series }

// A series has points that each average equally many values.
type series struct {
	points   []point
	halvings int
}

type point struct{ step, loss mean }

// maxPoints is even.
const maxPoints = 600

func (c *curve) add(p train.Progress) {
	if c.training.add(p.Step, p.Loss); p.Validated && finite(p.ValidationLoss) {
		c.validation.add(p.Step, p.ValidationLoss)
	}
}

func (s *series) add(step int64, loss float64) {
	if n := len(s.points); n == 0 || s.points[n-1].loss.count == 1<<s.halvings {
		if n == maxPoints {
			s.halve()
		}
		s.points = append(s.points, point{})
	}
	last := &s.points[len(s.points)-1]
	last.step.add(float64(step))
	last.loss.add(loss)
}

func (s *series) halve() {
	both := func(a, b mean) mean { return mean{a.sum + b.sum, a.count + b.count} }
	for i := range maxPoints / 2 {
		a, b := s.points[2*i], s.points[2*i+1]
		s.points[i] = point{both(a.step, b.step), both(a.loss, b.loss)}
	}
	s.points, s.halvings = s.points[:maxPoints/2], s.halvings+1
}

// An axis maps the values from low to high onto the pixels from start to end.
type axis struct {
	low, high, start, end float64
	logarithmic           bool
}

func (a *axis) pixel(v float64) float64 {
	share := (v - a.low) / (a.high - a.low)
	if a.logarithmic {
		share = math.Log(v/a.low) / math.Log(a.high/a.low)
	}
	return a.start + share*(a.end-a.start)
}

// ticks are round values, no finer than the least spacing.
func (a *axis) ticks(least float64) (values []float64) {
	if a.logarithmic {
		stride := math.Ceil(math.Log10(a.high/a.low) / 8)
		for power := math.Ceil(math.Log10(a.low)); power <= math.Log10(a.high); power += stride {
			values = append(values, math.Pow(10, power))
		}
		return values
	}
	rough := max((a.high-a.low)/6, least)
	spacing := math.Pow(10, math.Floor(math.Log10(rough)))
	factors := []float64{1, 2, 5, 10}
	spacing *= factors[max(slices.IndexFunc(factors, func(f float64) bool { return f*spacing >= rough }), 0)]
	for i := math.Ceil(a.low / spacing); i*spacing <= a.high; i++ {
		values = append(values, i*spacing)
	}
	return values
}

// axes spans all the points. A loss that falls a hundredfold gets a logarithmic scale.
func (c *curve) axes() (x, y axis) {
	x, y = axis{low: math.Inf(1), start: 70, end: 690}, axis{low: math.Inf(1), start: 350, end: 40}
	for _, p := range slices.Concat(c.training.points, c.validation.points) {
		x.low, x.high = min(x.low, p.step.value()-1), max(x.high, p.step.value())
		y.low, y.high = min(y.low, p.loss.value()), max(y.high, p.loss.value())
	}
	x.low, x.high = min(x.low, x.high), max(x.high, 1)
	if y.logarithmic = y.low > 0 && y.high > 100*y.low; !y.logarithmic {
		y.low, y.high = 0, max(1.05*y.high, math.SmallestNonzeroFloat32)
	}
	return x, y
}

func (c *curve) writeSVG(w io.Writer) error {
	var svg strings.Builder
	add := func(format string, args ...any) { fmt.Fprintf(&svg, format+"\n", args...) }
	add(`<svg xmlns="http://www.w3.org/2000/svg" width="720" height="400" viewBox="0 0 720 400" font-family="sans-serif" font-size="12">`)
	add(`<title>Loss by step</title><rect width="720" height="400" fill="white"/><text x="380" y="390" text-anchor="middle">step</text>`)
	x, y := c.axes()
	for _, v := range x.ticks(1) {
		add(`<path d="M%.1f %vV%v" stroke="#ddd"/><text x="%.1[1]f" y="368" text-anchor="middle">%.0[4]f</text>`, x.pixel(v), y.start, y.end, v)
	}
	for _, v := range y.ticks(0) {
		add(`<path d="M%v %.1fH%v" stroke="#ddd"/><text x="62" y="%.1[2]f" dy="4" text-anchor="end">%.4[4]g</text>`, x.start, y.pixel(v), x.end, v)
	}
	draw := func(s *series, name, colour string, legend int) {
		var points []string
		for _, p := range s.points {
			points = append(points, fmt.Sprintf("%.1f,%.1f", x.pixel(p.step.value()), y.pixel(p.loss.value())))
		}
		if len(points) > 0 {
			// With its first point twice and round caps, a series of one shows as a dot.
			add(`<polyline points="%s %s" fill="none" stroke="%s" stroke-width="2" stroke-linecap="round" stroke-linejoin="round"/>`, points[0], strings.Join(points, " "), colour)
			add(`<text x="%d" y="24" fill="%s">%s loss</text>`, legend, colour, name)
		}
	}
	draw(&c.training, "training", "#0072b2", 70)
	draw(&c.validation, "validation", "#d55e00", 170)
	add(`</svg>`)
	_, err := io.WriteString(w, svg.String())
	return err
}
