package keras

import "github.com/lstmrt/lstmrt/rnn"

// frozenIn names the layers and directions of a network that the config marks with trainable=False.
func (m *model) frozenIn(net *rnn.Network) (names []string) {
	if m.root == nil {
		return nil
	}
	frozen, present, stacks := map[*layer]int{}, map[string]bool{}, map[string]rnn.Stack{}
	m.root.markFrozen(frozen, 0)
	for _, l := range net.Layers {
		switch l := l.(type) {
		case *rnn.LSTM:
			present[l.Name], stacks[l.Name] = true, append(stacks[l.Name], l)
		case *rnn.Dense:
			present[l.Name] = true
		case *rnn.Embedding:
			present[l.Name] = true
		}
	}
	for l := range m.root.leaves() {
		if frozen[l] > 0 && present[l.label] {
			names = append(names, l.label)
		} else if l.is("Bidirectional") {
			names = append(names, frozenHalves(l, stacks[l.label])...)
		}
	}
	return names
}

func frozenHalves(l *layer, stack rnn.Stack) (cells []string) {
	halves := [2]any{l.config["layer"], l.config["backward_layer"]}
	if halves[1] == nil {
		halves[1] = halves[0]
	}
	for _, lstm := range stack {
		for d, cell := range lstm.Cells {
			if newLayer(halves[d]).isFrozen() {
				cells = append(cells, cell.Name)
			}
		}
	}
	return cells
}
