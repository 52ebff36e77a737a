package main

/*
#cgo LDFLAGS: -ldnnl -lgomp
#include <omp.h>
#include <oneapi/dnnl/dnnl.h>
#include <oneapi/dnnl/dnnl_debug.h>

typedef struct {
	dnnl_primitive_t primitive;
	dnnl_exec_arg_t args[10];
	int count;
} operation;

// Go cannot hold DNNL_MEMORY_ALLOCATE, which is no valid pointer.
static dnnl_status_t allocate(dnnl_memory_t *memory, const_dnnl_memory_desc_t desc, dnnl_engine_t engine, void **data) {
	dnnl_status_t status = dnnl_memory_create(memory, desc, engine, DNNL_MEMORY_ALLOCATE);
	return status != dnnl_success ? status : dnnl_memory_get_data_handle(*memory, data);
}

// One crossing from Go runs all the layers.
static dnnl_status_t execute(dnnl_stream_t stream, const operation *ops, int count) {
	for (int i = 0; i < count; i++) {
		dnnl_status_t status = dnnl_primitive_execute(ops[i].primitive, stream, ops[i].count, ops[i].args);
		if (status != dnnl_success) return status;
	}
	return dnnl_stream_wait(stream);
}
*/
import "C"

import (
	"fmt"
	"slices"
	"unsafe"

	"github.com/lstmrt/lstmrt/rnn"
	"github.com/lstmrt/lstmrt/saveable"
)

// oneDNN runs a stack as one primitive for each layer. A primitive of several
// layers needs them all of one input size, and keeps their directions apart.
type oneDNN struct {
	engine C.dnnl_engine_t
	stream C.dnnl_stream_t
	layers []C.operation
	y      []float32 // [steps, batch, output]
	final  rnn.State
	call   rnn.Call

	err      error // the first failure in setting up; later calls are skipped
	cleanups []func()
}

func oneDNNVersion() string {
	v := C.dnnl_version()
	return fmt.Sprintf("%d.%d.%d", v.major, v.minor, v.patch)
}

// newOneDNN must be called, and its result used, on one OS thread, which owns
// the OpenMP team.
func newOneDNN(stack rnn.Stack, call rnn.Call, threads int) (entrant, error) {
	C.omp_set_num_threads(C.int(threads))
	d := &oneDNN{call: call}
	d.engine = create(d, "an engine",
		func(e *C.dnnl_engine_t) C.dnnl_status_t { return C.dnnl_engine_create(e, C.dnnl_cpu, 0) },
		func(e C.dnnl_engine_t) { C.dnnl_engine_destroy(e) })
	d.stream = create(d, "a stream",
		func(s *C.dnnl_stream_t) C.dnnl_status_t {
			return C.dnnl_stream_create(s, d.engine, C.dnnl_stream_default_flags)
		},
		func(s C.dnnl_stream_t) { C.dnnl_stream_destroy(s) })

	x := d.tensor(C.dnnl_tnc, swapAxes(call.X, call.Batch, call.Steps), call.Steps, call.Batch, stack.InputSize())
	for k, layer := range stack {
		x = d.addLayer(layer, x, call.Initial.Layer(k))
	}
	d.y = x.values
	if d.err != nil {
		d.Close()
		return nil, d.err
	}
	return d, nil
}

func (d *oneDNN) Run() error { return d.execute(d.layers) }

func (d *oneDNN) Results() ([]float32, rnn.State) {
	return swapAxes(d.y, d.call.Steps, d.call.Batch), d.final
}

func (d *oneDNN) Close() {
	for _, cleanup := range slices.Backward(d.cleanups) {
		cleanup()
	}
}

// addLayer appends a primitive that reads x, and returns its output.
func (d *oneDNN) addLayer(layer *rnn.LSTM, x tensor, initial rnn.LayerState) tensor {
	directions, input, hidden := len(layer.Cells), layer.InputSize(), layer.Cells[0].Hidden
	direction := C.dnnl_rnn_direction_t(C.dnnl_unidirectional_left2right)
	if directions == 2 {
		direction = C.dnnl_bidirectional_concat
	}
	state := func(values []float32) tensor {
		return d.tensor(C.dnnl_ldnc, values, 1, directions, d.call.Batch, hidden)
	}
	var h0, c0 tensor // absent, they stand for zeros
	if len(initial.H) > 0 {
		h0, c0 = state(initial.H), state(initial.C)
	}
	h, c := state(nil), state(nil)
	d.final = append(d.final, rnn.LayerState{H: h.values, C: c.values})
	y := d.tensor(C.dnnl_tnc, nil, d.call.Steps, d.call.Batch, layer.OutputSize())

	weights := exportWeights(layer, saveable.IFGO)
	bias := d.tensor(C.dnnl_ldgo, slices.Concat(weights.bias...), 1, directions, rnn.Gates, hidden)
	inputDims, recurrentDims := []int{1, directions, input, rnn.Gates, hidden}, []int{1, directions, hidden, rnn.Gates, hidden}
	anyInput, anyRecurrent := d.describe(C.dnnl_format_tag_any, inputDims), d.describe(C.dnnl_format_tag_any, recurrentDims)

	// With a scratchpad of ours, a call allocates none.
	attr := create(d, "attributes",
		func(a *C.dnnl_primitive_attr_t) C.dnnl_status_t {
			if status := C.dnnl_primitive_attr_create(a); status != C.dnnl_success {
				return status
			}
			return C.dnnl_primitive_attr_set_scratchpad_mode(*a, C.dnnl_scratchpad_mode_user)
		},
		func(a C.dnnl_primitive_attr_t) { C.dnnl_primitive_attr_destroy(a) })
	plan, op := d.primitive("an LSTM", func(p *C.dnnl_primitive_desc_t) C.dnnl_status_t {
		return C.dnnl_lstm_forward_primitive_desc_create(p, d.engine, C.dnnl_forward_inference, direction,
			x.desc, h0.desc, c0.desc, anyInput, anyRecurrent, nil, nil, bias.desc, y.desc, h.desc, c.desc, 0, attr)
	})
	chosen := func(arg C.int) tensor {
		return d.allocate(C.dnnl_primitive_desc_query_md(plan, C.dnnl_query_exec_arg_md, arg))
	}
	w, r := chosen(C.DNNL_ARG_WEIGHTS_LAYER), chosen(C.DNNL_ARG_WEIGHTS_ITER)
	d.reorder(w, d.tensor(C.dnnl_ldgoi, weights.input, inputDims...))
	d.reorder(r, d.tensor(C.dnnl_ldgoi, weights.recurrent, recurrentDims...))

	d.layers = append(d.layers, bind(op, map[C.int]tensor{
		C.DNNL_ARG_SRC_LAYER: x, C.DNNL_ARG_SRC_ITER: h0, C.DNNL_ARG_SRC_ITER_C: c0,
		C.DNNL_ARG_WEIGHTS_LAYER: w, C.DNNL_ARG_WEIGHTS_ITER: r, C.DNNL_ARG_BIAS: bias,
		C.DNNL_ARG_DST_LAYER: y, C.DNNL_ARG_DST_ITER: h, C.DNNL_ARG_DST_ITER_C: c,
		C.DNNL_ARG_SCRATCHPAD: chosen(C.DNNL_ARG_SCRATCHPAD),
	}))
	return y
}

func (d *oneDNN) reorder(to, from tensor) {
	_, op := d.primitive("a reorder", func(p *C.dnnl_primitive_desc_t) C.dnnl_status_t {
		return C.dnnl_reorder_primitive_desc_create(p, from.desc, d.engine, to.desc, d.engine, nil)
	})
	if d.err == nil {
		d.err = d.execute([]C.operation{bind(op, map[C.int]tensor{C.DNNL_ARG_FROM: from, C.DNNL_ARG_TO: to})})
	}
}

func (d *oneDNN) primitive(what string, describe func(*C.dnnl_primitive_desc_t) C.dnnl_status_t) (C.dnnl_primitive_desc_t, C.dnnl_primitive_t) {
	plan := create(d, what, describe, func(p C.dnnl_primitive_desc_t) { C.dnnl_primitive_desc_destroy(p) })
	return plan, create(d, what,
		func(p *C.dnnl_primitive_t) C.dnnl_status_t { return C.dnnl_primitive_create(p, plan) },
		func(p C.dnnl_primitive_t) { C.dnnl_primitive_destroy(p) })
}

func bind(primitive C.dnnl_primitive_t, args map[C.int]tensor) C.operation {
	op := C.operation{primitive: primitive}
	for arg, t := range args {
		if t.memory != nil {
			op.args[op.count] = C.dnnl_exec_arg_t{arg: arg, memory: t.memory}
			op.count++
		}
	}
	return op
}

func (d *oneDNN) execute(ops []C.operation) error {
	return check(C.execute(d.stream, &ops[0], C.int(len(ops))), "run a primitive")
}

// A tensor is aligned memory that oneDNN owns.
type tensor struct {
	desc   C.const_dnnl_memory_desc_t
	memory C.dnnl_memory_t
	values []float32
}

func (d *oneDNN) tensor(layout C.dnnl_format_tag_t, values []float32, dims ...int) tensor {
	t := d.allocate(d.describe(layout, dims))
	copy(t.values, values)
	return t
}

func (d *oneDNN) describe(layout C.dnnl_format_tag_t, dims []int) C.const_dnnl_memory_desc_t {
	var sizes C.dnnl_dims_t
	for i, size := range dims {
		sizes[i] = C.dnnl_dim_t(size)
	}
	return C.const_dnnl_memory_desc_t(create(d, "a memory descriptor",
		func(m *C.dnnl_memory_desc_t) C.dnnl_status_t {
			return C.dnnl_memory_desc_create_with_tag(m, C.int(len(dims)), &sizes[0], C.dnnl_f32, layout)
		},
		func(m C.dnnl_memory_desc_t) { C.dnnl_memory_desc_destroy(m) }))
}

func (d *oneDNN) allocate(desc C.const_dnnl_memory_desc_t) tensor {
	var data unsafe.Pointer
	memory := create(d, "memory",
		func(m *C.dnnl_memory_t) C.dnnl_status_t { return C.allocate(m, desc, d.engine, &data) },
		func(m C.dnnl_memory_t) { C.dnnl_memory_destroy(m) })
	if d.err != nil {
		return tensor{}
	}
	return tensor{desc, memory, unsafe.Slice((*float32)(data), C.dnnl_memory_desc_get_size(desc)/C.sizeof_float)}
}

// create makes an object that lives until d is closed.
func create[T any](d *oneDNN, what string, build func(*T) C.dnnl_status_t, destroy func(T)) T {
	var object T
	if d.err == nil {
		if d.err = check(build(&object), "create "+what); d.err == nil {
			d.cleanups = append(d.cleanups, func() { destroy(object) })
		}
	}
	return object
}

func check(status C.dnnl_status_t, action string) error {
	if status != C.dnnl_success {
		return fmt.Errorf("cannot %s: %s", action, C.GoString(C.dnnl_status2str(status)))
	}
	return nil
}
