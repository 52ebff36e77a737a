package train

import (
	"math/rand/v2"

	"github.com/lstmrt/lstmrt/rnn"
)

// A walk goes through a range of a dataset's sequences, batch by batch and window by window.
type walk struct {
	set      *dataset
	recipe   *Recipe
	place    *rnn.Place
	first    int
	order    []int // the sequences, as this epoch takes them
	shuffled bool
	rng      rand.PCG
}

// resumeWalk keeps as much of the trainer's place as still makes sense.
func (t *Trainer) resumeWalk(set *dataset, sequences int, order fingerprint) *walk {
	p := &t.place
	w := &walk{set: set, recipe: &t.recipe, place: p, order: make([]int, sequences), shuffled: !t.recipe.InOrder && sequences > t.recipe.BatchSize}
	if order.add(uint64(sequences)); w.shuffled {
		order.add(t.recipe.Seed)
	}
	if p.Order != uint64(order) || p.Sequence >= sequences {
		*p = rnn.Place{Order: uint64(order), Epoch: p.Epoch}
	}
	w.arrange()
	if batch := w.sequences(); set.lstms.BatchOf(p.Carried) != len(batch) || p.Time >= set.longest(batch) {
		p.Time = 0
	}
	return w
}

// arrange puts the sequences in the order of the place's epoch.
func (w *walk) arrange() {
	for i := range w.order {
		w.order[i] = w.first + i
	}
	if w.shuffled {
		w.rng.Seed(w.recipe.Seed, ^uint64(w.place.Epoch))
		rand.New(&w.rng).Shuffle(len(w.order), func(i, j int) { w.order[i], w.order[j] = w.order[j], w.order[i] })
	}
}

func dropoutSeed(seed uint64, step int64) uint64 { return rand.NewPCG(seed, uint64(step)).Uint64() }

// sequences are those of the batch at the place. An epoch's last batch may be smaller.
func (w *walk) sequences() []int {
	rest := w.order[w.place.Sequence:]
	return rest[:min(w.recipe.BatchSize, len(rest))]
}

func (w *walk) cut(b *batch) {
	sequences := w.sequences()
	if len(sequences) == w.set.Batch && !w.shuffled && w.recipe.Truncate == 0 && w.place.Time == 0 {
		b.takeAll(w.set)
		return
	}
	b.take(w.set, sequences, w.place.Time, w.recipe.Truncate, w.place.Carried)
}

// advance moves to the batch's next window if it has more, and otherwise to the next batch.
func (w *walk) advance(more bool, final rnn.State) {
	p, batch := w.place, len(w.sequences())
	if more {
		p.Time, p.Carried = p.Time+w.recipe.Truncate, w.set.lstms.ResizeState(p.Carried, batch)
		for k, layer := range final {
			copy(p.Carried[k].H, layer.H)
			copy(p.Carried[k].C, layer.C)
		}
		return
	}
	if p.Time, p.Sequence = 0, p.Sequence+batch; p.Sequence == len(w.order) {
		p.Epoch, p.Sequence = p.Epoch+1, 0
		w.arrange()
	}
}
