package onnx

// This file follows token ids to their embedding. Keras first wraps negative ids around, as
// (id < 0) * (id + vocabulary) + (id >= 0) * id. A network takes none, so that is the id.

// ids returns the input as integers.
func (f *flow) ids() *flow {
	if f.kind != inputFlow {
		refuse("it turns computed values into integers")
	}
	return f.then(idsFlow, f.size, nil)
}

// fromIDs returns a number that is computed from the ids, and known only not to be negative.
func (f *flow) fromIDs() *flow { return &flow{kind: fromIDsFlow, size: f.size} }

func (v *value) hasIDs() bool {
	return v.isData() && (v.elements[0].flow.kind == idsFlow || v.elements[0].flow.kind == fromIDsFlow)
}

// onIDs computes with ids and a scalar. A result that is the same for all ids is a scalar too.
func (c call) onIDs(ids, constant *value, idsFirst bool) *value {
	op, zero := c.OpType, integersOf([]size{{}})
	if op == "Less" && idsFirst && constant.read != nil && isZero(c.floats(constant)) {
		constant = zero
	}
	if len(constant.axes) == 0 && constant.read == nil && whole(ids.elements) != nil {
		switch k := constant.integers()[0]; {
		case k == 0 && (op == "Mul" || op == "Less" && idsFirst):
			return zero
		case k == 0 && op == "Add", k == 1 && op == "Mul":
			return ids
		case k > 0 && op == "Add":
			return c.derive(ids, (*flow).fromIDs)
		}
	}
	refuse(onlyAsIDs)
	return nil
}

const onlyAsIDs = "it computes on integers, which are supported only as the ids of an embedding"
