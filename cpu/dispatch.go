package cpu

// A dispatcher cuts jobs into shares for threads, and into kernel calls that are
// short enough to delay neither the collector nor a cancellation.
type dispatcher struct {
	owner   *workspace
	helpers *crew // nil to work alone

	callPanels int    // the most for one kernel call
	parts      []part // by share
	shareTask  task
}

// A part is one thread's panels of a job.
type part struct {
	job
	ownSlopes view
	scratch   room
}

// marchSteps is the most that threads take together before the crew sees whether that paid.
const marchSteps = 32

func (d *dispatcher) init(w *workspace, threads int) {
	d.owner, d.shareTask, d.parts = w, d.runShare, make([]part, threads)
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
		j.steps = min(left, marchSteps)
		var err error
		if threads := d.threadsFor(j, work); threads > 1 {
			err = d.share(j, threads)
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

// threadsFor is how many threads should share a job whose steps each take so much work.
func (d *dispatcher) threadsFor(j *job, work int64) int {
	return d.owner.tuning.threadsForSteps(work, j.steps, min(j.panels, d.helpers.size()))
}

// share gives each thread some panels. They are the same at every step, so their
// weights stay in its cache.
func (d *dispatcher) share(j *job, threads int) error {
	for i := range threads {
		p := &d.parts[i]
		p.job = *j
		p.firstPanel, p.panels = portion(j.panels, i, threads)
		if p.steps = 1; j.slopes != nil {
			p.ownSlopes, p.slopes = *j.slopes, &p.ownSlopes
		}
	}
	err := d.helpers.march(threads, j.steps, float64(j.panels)/float64(j.panels/threads), d.shareTask)
	for i := range threads {
		d.parts[i].job = job{}
	}
	return err
}

func (d *dispatcher) runShare(share int) error {
	j := &d.parts[share].job
	err := d.runPanels(j, share)
	j.skip(1)
	return err
}

// runPanels does a job that is either short or a single step.
func (d *dispatcher) runPanels(j *job, share int) error {
	w := d.owner
	j.room = &d.parts[share].scratch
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
