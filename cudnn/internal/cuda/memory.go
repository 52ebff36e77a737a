//go:build cuda && cgo && linux

package cuda

// #include "calls.h"
import "C"

import "unsafe"

// ElementBytes is the size of the unit that this package counts in.
const ElementBytes = 4

// Memory is a range of device memory. The zero value is cuDNN's null.
type Memory struct {
	address C.CUdeviceptr
	Len     int
}

// Slice returns the n elements from offset on.
func (m Memory) Slice(offset, n int) Memory {
	return Memory{m.address + C.CUdeviceptr(offset*ElementBytes), n}
}

func (m Memory) bytes() C.size_t { return C.size_t(m.Len * ElementBytes) }

func elements(bytes C.size_t) int { return int((bytes + ElementBytes - 1) / ElementBytes) }

// MemoryInfo gives the card's free and total memory.
func MemoryInfo() (free, total int, err error) {
	var f, t C.size_t
	err = driverError("cuMemGetInfo", C.call_cuMemGetInfo(&f, &t))
	return int(f / ElementBytes), int(t / ElementBytes), err
}

// Alloc allocates device memory, aligned to 256 bytes.
func Alloc(n int) (Memory, error) {
	m := Memory{Len: n}
	if err := driverError("cuMemAlloc", C.call_cuMemAlloc(&m.address, m.bytes())); err != nil {
		return Memory{}, err
	}
	return m, nil
}

// Close frees memory that came from [Alloc].
func (m Memory) Close() error {
	if m.address == 0 {
		return nil
	}
	return driverError("cuMemFree", C.call_cuMemFree(m.address))
}

// Pinned is page-locked host memory, the only kind that a [Stream] may copy.
type Pinned []float32

// AllocPinned allocates page-locked host memory.
func AllocPinned(n int) (Pinned, error) {
	var p unsafe.Pointer
	if err := driverError("cuMemHostAlloc", C.call_cuMemHostAlloc(&p, C.size_t(n*ElementBytes))); err != nil {
		return nil, err
	}
	return unsafe.Slice((*float32)(p), n), nil
}

// Close frees memory that came from [AllocPinned].
func (p Pinned) Close() error {
	if p == nil {
		return nil
	}
	return driverError("cuMemFreeHost", C.call_cuMemFreeHost(p.pointer()))
}

// Int32s views the memory as integers.
func (p Pinned) Int32s() []int32 { return unsafe.Slice((*int32)(unsafe.Pointer(&p[0])), len(p)) }

func (p Pinned) pointer() *C.float { return (*C.float)(&p[0]) }
