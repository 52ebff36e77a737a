// Package spare keeps scratch memory from call to call.
package spare

import (
	"sync"
	"sync/atomic"
)

// A Pool is a [sync.Pool] in which a lone caller always finds its value again, so
// that it never allocates. The collector frees the values of the other callers.
type Pool[T any] struct {
	kept   atomic.Pointer[T]
	others sync.Pool
}

// Get returns a value that was put, or nil.
func (p *Pool[T]) Get() *T {
	if v := p.kept.Load(); v != nil && p.kept.CompareAndSwap(v, nil) {
		return v
	}
	v, _ := p.others.Get().(*T)
	return v
}

// Put gives a value back.
func (p *Pool[T]) Put(v *T) {
	if p.kept.Load() != nil || !p.kept.CompareAndSwap(nil, v) {
		p.others.Put(v)
	}
}

// Drop leaves every value to the collector.
func (p *Pool[T]) Drop() { p.kept.Store(nil) }

// Resize reuses the memory of values if it can hold n. The values are then arbitrary.
func Resize[T any](values []T, n int) []T {
	if cap(values) < n {
		return make([]T, n)
	}
	return values[:n]
}
