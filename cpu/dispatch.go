package cpu

// A dispatcher cuts jobs into shares for threads, and into kernel calls that are
// short enough to delay neither the collector nor a cancellation.
type dispatcher struct {
	owner   *workspace
	helpers *crew // nil to work alone

	callPanels int // the most for one kernel call
	shared     job // the step that the threads are working on
	parts      int
	rooms      []room // by share
	shareTask  task
}

func (d *dispatcher) init(w *workspace, threads int) {
	d.owner, d.shareTask, d.rooms = w, d.runShare, make([]room, threads)
}

// dispatch does a job and moves it past its steps.
func (d *dispatcher) dispatch(j *job) error {
	tuning, steps := &d.owner.tuning, j.steps
	work := tuning.work(j.rows, j.weights())
	d.callPanels = j.panels
	if work > tuning.callWork {
		d.callPanels = int(max(1, tuning.callWork*int64(j.panels)/work))
	}
	for left := steps; left > 0; left -= j.steps {
		d.parts = tuning.threadsFor(work, min(j.panels, d.helpers.size()))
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
			err = d.runPanels(j, 0)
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
	j.firstPanel, j.panels = portion(j.panels, share, d.parts)
	return d.runPanels(&j, share)
}

// runPanels does a job that is either short or a single step.
func (d *dispatcher) runPanels(j *job, share int) error {
	w := d.owner
	j.room = &d.rooms[share]
	first, panels := j.firstPanel, j.panels
	for done := 0; done < panels; done += j.panels {
		if err := w.ctx.Err(); err != nil {
			return err
		}
		j.firstPanel, j.panels = first+done, min(d.callPanels, panels-done)
		if j.backward {
			j.firstPanel = first + panels - done - j.panels
		}
		j.rounded = done > 0
		w.kernels.run(j)
	}
	j.firstPanel, j.panels = first, panels
	return nil
}
