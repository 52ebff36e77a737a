package cpu

// A dispatcher cuts jobs into shares for threads, and into kernel calls that are
// short enough to delay neither the collector nor a cancellation.
type dispatcher struct {
	owner   *workspace
	helpers *crew // nil to work alone

	shared    job // the step that the threads are working on
	parts     int
	shareTask task
}

func (d *dispatcher) init(w *workspace) { d.owner, d.shareTask = w, d.runShare }

// dispatch does a job and moves it past its steps.
func (d *dispatcher) dispatch(j *job) error {
	tuning, steps := &d.owner.tuning, j.steps
	work := j.panelCost(d.owner.kernels.lanes) * int64(j.panels)
	for left := steps; left > 0; left -= j.steps {
		d.parts = 1
		if work >= 2*tuning.shareWork {
			d.parts = int(min(work/tuning.shareWork, int64(min(j.panels, d.helpers.size()))))
		}
		var err error
		if d.parts > 1 {
			j.steps = 1
			d.shared = *j
			err = d.helpers.do(d.parts, d.shareTask)
			d.shared = job{}
		} else {
			j.steps = left
			if work*int64(left) > tuning.callWork {
				j.steps = int(max(1, tuning.callWork/work))
			}
			err = d.runPanels(j)
		}
		if err != nil {
			return err
		}
		j.skip(j.steps)
	}
	j.steps = steps
	return nil
}

// runShare does a thread's panels. They are the same at every step, so their
// weights stay in its cache.
func (d *dispatcher) runShare(share int) error {
	j := d.shared
	j.firstPanel = share * j.panels / d.parts
	j.panels = (share+1)*j.panels/d.parts - j.firstPanel
	return d.runPanels(&j)
}

// runPanels does a job that is either short or a single step.
func (d *dispatcher) runPanels(j *job) error {
	w := d.owner
	first, panels := j.firstPanel, j.panels
	most := panels
	if each := j.panelCost(w.kernels.lanes); each*int64(panels) > w.tuning.callWork {
		most = int(max(1, w.tuning.callWork/each))
	}
	for done := 0; done < panels; done += j.panels {
		if err := w.ctx.Err(); err != nil {
			return err
		}
		j.firstPanel, j.panels = first+done, min(most, panels-done)
		if j.backward {
			j.firstPanel = first + panels - done - j.panels
		}
		w.kernels.run(j)
	}
	j.firstPanel, j.panels = first, panels
	return nil
}
