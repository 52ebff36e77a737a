package main

import (
	"math"

	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// A span is a slice of floats that a function was given.
type span struct{ data, length reg.Register }

func (g *generator) span(param string) span {
	return span{g.Load(g.Param(param).Base(), g.GP64()), g.Load(g.Param(param).Len(), g.GP64())}
}

// eachVector emits a loop over a span, whose last vector is filled up with -Inf.
// What the body returns is stored in place, unless it is nil.
func (g *generator) eachVector(s span, body func(x reg.Register) reg.Register) {
	next := g.load(s.data)
	g.acrossArrays(s.length, []reg.Register{next}, func(m mover) {
		if y := body(m.getOr(at(next, 0), float32(math.Inf(-1)))); y != nil {
			m.put(y, at(next, 0))
		}
	})
}

// activateKernel emits the twin of activatePortable.
func (g *generator) activateKernel() {
	g.function("activate", "func(a *struct{}, values []float32)", func() {
		a, values := g.Load(g.Param("a"), g.GP64()), g.span("values")
		g.hold(cellConstants, func() {
			g.eachVector(values, func(x reg.Register) reg.Register { return g.activate(x, nil, a) })
		})
	})
}

// rectifyKernel emits the twin of rectifyPortable.
func (g *generator) rectifyKernel() {
	g.function("rectify", "func(r *struct{}, values []float32)", func() {
		r, values := g.Load(g.Param("r"), g.GP64()), g.span("values")
		above, below := g.apply(g.VBROADCASTSS, field(r, "rectifier_above")), g.apply(g.VBROADCASTSS, field(r, "rectifier_below"))
		g.hold(cellConstants, func() {
			g.eachVector(values, func(x reg.Register) reg.Register {
				zero := g.constant(0)
				negative := g.apply(g.VMINPS, x, zero)
				g.CMPB(field(r, "rectifier_exponential"), operand.U8(0))
				g.unless(g.JEQ, func() { g.VMOVAPS(g.exp2Plus(negative, sigmoidBound, math.Log2E, g.VSUBPS), negative) })
				y := g.apply(g.VMULPS, above, g.apply(g.VMAXPS, x, zero))
				g.VFMADD231PS(below, negative, y)
				return y
			})
		})
	})
}

// accumulate returns functions that add a term to total, and that complete it. NEON's
// four lanes each take so many terms that their rounding errors are summed too.
func (g *generator) accumulate(total reg.Register) (add func(reg.Register), settle func()) {
	if !g.arm {
		return func(term reg.Register) { g.VADDPS(term, total, total) }, func() {}
	}
	lost := g.apply(g.VMOVAPS, g.constant(0))
	return func(term reg.Register) {
		before := g.apply(g.VMOVAPS, total)
		g.VADDPS(term, total, total)
		added := g.apply(g.VSUBPS, before, total)
		g.VADDPS(g.apply(g.VSUBPS, added, term), lost, lost)
	}, func() { g.VADDPS(lost, total, total) }
}

// exponentiateKernel emits the twin of exponentiatePortable.
func (g *generator) exponentiateKernel() {
	g.function("exponentiate", "func(row []float32, logs bool) (total float32)", func() {
		row, logs := g.span("row"), g.Load(g.Param("logs"), g.GP8())
		top := g.apply(g.VMOVAPS, g.constant(float32(math.Inf(-1))))
		g.eachVector(row, func(x reg.Register) reg.Register {
			g.VMAXPS(x, top, top)
			return nil
		})
		g.spread(top, g.VMAXPS)
		total := g.apply(g.VMOVAPS, g.constant(0))
		add, settle := g.accumulate(total)
		g.hold(cellConstants, func() {
			g.eachVector(row, func(x reg.Register) reg.Register {
				g.VSUBPS(top, x, x)
				power, scaled, series := g.exp2Parts(x, sigmoidBound, math.Log2E)
				g.VFMADD231PS(series, scaled, power)
				add(power)
				g.TESTB(logs, logs)
				g.unless(g.JNE, func() { g.VMOVAPS(power, x) })
				return x
			})
		})
		settle()
		g.spread(total, g.VADDPS)
		result, err := g.Return("total").Resolve()
		if err != nil {
			panic(err)
		}
		g.VMOVSS(total.(reg.Vec).AsX(), result.Addr)
	})
}
