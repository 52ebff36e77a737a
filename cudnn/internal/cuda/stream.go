//go:build cuda && cgo && linux

package cuda

// #include "calls.h"
import "C"

import "errors"

// A Stream is a queue of device work. Its methods only enqueue, but for Synchronize.
type Stream struct{ c C.CUstream }

// NewStream creates a stream that does not wait for the default one.
func NewStream() (Stream, error) {
	var s Stream
	err := driverError("cuStreamCreate", C.call_cuStreamCreate(&s.c))
	return s, err
}

// Close destroys the stream.
func (s Stream) Close() error { return driverError("cuStreamDestroy", C.call_cuStreamDestroy(s.c)) }

// Synchronize waits until the queue is empty.
func (s Stream) Synchronize() error {
	return driverError("cuStreamSynchronize", C.call_cuStreamSynchronize(s.c))
}

// Upload fills to from the start of from.
func (s Stream) Upload(to Memory, from Pinned) error {
	return driverError("cuMemcpyHtoDAsync", C.call_cuMemcpyHtoDAsync(to.address, from[:to.Len].pointer(), to.bytes(), s.c))
}

// Download copies from to the start of to.
func (s Stream) Download(to Pinned, from Memory) error {
	return driverError("cuMemcpyDtoHAsync", C.call_cuMemcpyDtoHAsync(to[:from.Len].pointer(), from.address, from.bytes(), s.c))
}

// Fill sets every byte of m.
func (s Stream) Fill(m Memory, value byte) error {
	return driverError("cuMemsetD8Async", C.call_cuMemsetD8Async(m.address, C.uchar(value), m.bytes(), s.c))
}

// A Graph is recorded work, with its addresses fixed.
type Graph struct{ c C.CUgraphExec }

// Capture records, and does not run, what enqueue puts on the stream.
func (s Stream) Capture(enqueue func() error) (*Graph, error) {
	if err := driverError("cuStreamBeginCapture", C.call_cuStreamBeginCapture(s.c)); err != nil {
		return nil, err
	}
	var recorded C.CUgraph
	err := errors.Join(enqueue(), driverError("cuStreamEndCapture", C.call_cuStreamEndCapture(s.c, &recorded)))
	g := new(Graph)
	if err == nil {
		err = driverError("cuGraphInstantiate", C.call_cuGraphInstantiateWithFlags(&g.c, recorded))
	}
	if recorded != nil {
		err = errors.Join(err, driverError("cuGraphDestroy", C.call_cuGraphDestroy(recorded)))
	}
	if err != nil {
		return nil, errors.Join(err, g.Close())
	}
	return g, nil
}

// Launch replays a graph.
func (s Stream) Launch(g *Graph) error {
	return driverError("cuGraphLaunch", C.call_cuGraphLaunch(g.c, s.c))
}

// Close destroys the graph, which may be nil.
func (g *Graph) Close() error {
	if g == nil || g.c == nil {
		return nil
	}
	return driverError("cuGraphExecDestroy", C.call_cuGraphExecDestroy(g.c))
}
