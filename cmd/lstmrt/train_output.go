package main

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/lstmrt/lstmrt"
	"github.com/lstmrt/lstmrt/internal/atomicfile"
	"github.com/lstmrt/lstmrt/rnn"
	"github.com/lstmrt/lstmrt/saveable/h5"
	"github.com/lstmrt/lstmrt/train"
)

// checkNames refuses outputs that would replace an input or each other.
func (t *trainCommand) checkNames() error {
	if samePath(t.Output, t.Data) {
		return fmt.Errorf("--output %q would replace the data; choose another name", t.Output)
	}
	if t.Curve != "" && (samePath(t.Curve, t.Data) || samePath(t.Curve, t.Model) || samePath(t.Curve, t.Output) || inCheckpoint(t.Curve)) {
		return fmt.Errorf("--curve %q would replace the data or a model; choose another name", t.Curve)
	}
	return nil
}

// samePath is [sameFile] for files that may not exist yet.
func samePath(a, b string) bool {
	absA, errA := filepath.Abs(a)
	absB, errB := filepath.Abs(b)
	return errA == nil && errB == nil && absA == absB || sameFile(a, b)
}

func (t *trainCommand) save(checkpoint *rnn.Checkpoint, options ...lstmrt.Option) error {
	return t.saveAs(t.Output, checkpoint, options...)
}

// saveRun writes the model and the curve. Its error says what has been kept.
func (t *trainCommand) saveRun(trainer *train.Trainer, losses *curve) error {
	if err := t.save(trainer.Checkpoint()); err != nil {
		return fmt.Errorf("step %d is not saved, and the output is as it was: %w", trainer.Steps(), err)
	}
	if t.Curve == "" {
		return nil
	}
	if err := atomicfile.Write(t.Curve, losses.writeSVG); err != nil {
		return fmt.Errorf("step %d is saved in %q, but the curve is not: %w", trainer.Steps(), t.Output, err)
	}
	return nil
}

func (t *trainCommand) saveAs(path string, checkpoint *rnn.Checkpoint, options ...lstmrt.Option) error {
	out := ModelOutput{path, t.FormatFlag}
	return out.save(checkpoint, append(options, lstmrt.WithGroup(t.Loading.Group))...)
}

// prepareOutputs finds out before any work whether it can be saved, and gives the format's advice.
// A new output is written, so that it opens whenever the process dies. An old one is left as it is.
func (t *trainCommand) prepareOutputs(c *console, format string, checkpoint *rnn.Checkpoint) error {
	if t.Curve != "" {
		if err := checkWritable(t.Curve); err != nil {
			return err
		}
	}
	old := t.Output
	if index := t.Output + ".index"; strings.HasPrefix(format, "tf") {
		old = index
	}
	if _, err := os.Stat(old); errors.Is(err, fs.ErrNotExist) || inCheckpoint(t.Output) {
		return t.save(checkpoint, lstmrt.WithAdvice(c.report))
	}
	if err := checkWritable(old); err != nil {
		return err
	}
	return t.rehearse(c, format, checkpoint)
}

// rehearse saves to a scratch directory.
func (t *trainCommand) rehearse(c *console, format string, checkpoint *rnn.Checkpoint) error {
	dir, err := os.MkdirTemp("", "lstmrt")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	scratch := filepath.Join(dir, filepath.Base(t.Output))
	// A group joins what its file already holds.
	if format == h5.Format {
		if err := copyFile(scratch, t.Output); err != nil {
			return err
		}
	}
	rename := strings.NewReplacer(scratch, t.Output).Replace
	if err := t.saveAs(scratch, checkpoint, lstmrt.WithAdvice(func(text string) { c.report(rename(text)) })); err != nil {
		return errors.New(rename(err.Error()))
	}
	return nil
}

func copyFile(to, from string) error {
	file, err := os.Open(from)
	if err != nil {
		return err
	}
	defer file.Close()
	return atomicfile.Write(to, func(w io.Writer) error {
		_, err := io.Copy(w, file)
		return err
	})
}

// checkWritable begins to replace a file, and gives up.
func checkWritable(path string) error {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() && path != os.DevNull {
		return fmt.Errorf("cannot write %q again and again, since it is a directory, a pipe or a device; name a file", path)
	}
	enough := errors.New("enough")
	if err := atomicfile.Write(path, func(io.Writer) error { return enough }); !errors.Is(err, enough) {
		return err
	}
	return nil
}
