package main

import (
	"errors"
	"fmt"

	"github.com/lstmrt/lstmrt"
	"github.com/lstmrt/lstmrt/rnn"
	"github.com/lstmrt/lstmrt/saveable/native"
)

// ModelOutput is the OUT argument, with the flag that says how to write it.
type ModelOutput struct {
	Out string `arg:"" help:"The file to write. One that exists is replaced."`
	FormatFlag
}

// FormatFlag names the format of a model that is written.
type FormatFlag struct {
	To string `enum:",native,tf,tf-opaque,keras,torch,safetensors,onnx,h5" default:"" placeholder:"FORMAT" help:"native, tf, tf-opaque, keras, torch, safetensors, onnx or h5; by default the file's extension decides."`
}

func (o *ModelOutput) save(checkpoint *rnn.Checkpoint, options ...lstmrt.Option) error {
	if inCheckpoint(o.Out) {
		return fmt.Errorf("%q is part of a TensorFlow checkpoint; choose another name", o.Out)
	}
	return lstmrt.SaveCheckpoint(o.Out, checkpoint, append(options, lstmrt.WithFormat(o.To))...)
}

type convertCommand struct {
	ModelFile
	ModelOutput
}

func (*convertCommand) Help() string {
	return `A .lstm, .keras or .onnx file holds the whole model, and a .lstm file also the state that training resumes from. The other formats hold only weights, so what their user must set or rebuild is printed. With an HDF5 output, --group names the group to write too.

Examples:

	lstmrt convert model.keras model.onnx
	lstmrt convert model.ckpt encoder.pt --layer encoder --forget-bias 1
	lstmrt convert model.pt model.ckpt --to tf-opaque --chain lstm,last,dense:fc`
}

func (v *convertCommand) Run(c *console) error {
	format, err := lstmrt.SaveFormat(v.Out, lstmrt.WithFormat(v.To))
	if err != nil {
		return err
	}
	checkpoint, err := v.load(format)
	if err != nil {
		return err
	}
	if err := v.checkKept(v.Out, format, checkpoint); err != nil {
		return err
	}
	if err := v.save(checkpoint, lstmrt.WithGroup(v.Loading.Group), lstmrt.WithAdvice(c.report)); err != nil {
		return err
	}
	for _, notice := range leftOut(checkpoint) {
		c.report(notice)
	}
	return nil
}

// checkKept refuses an output that would replace the model with less than it holds.
func (f *ModelFile) checkKept(out, outFormat string, checkpoint *rnn.Checkpoint) error {
	onItself := sameFile(f.Model, out) || sameFile(checkpointIndex(f.Model), out+".index")
	if onItself && (len(leftOut(checkpoint)) > 0 || checkpoint.Format != native.Format || outFormat != native.Format) {
		return fmt.Errorf("writing %q onto itself would lose the original; choose another name", out)
	}
	return nil
}

// load leaves --group to an HDF5 output if the model has no groups.
func (f *ModelFile) load(outFormat string) (*rnn.Checkpoint, error) {
	checkpoint, err := lstmrt.LoadCheckpoint(f.Model, f.Loading.options()...)
	if outFormat == "h5" && errors.Is(err, lstmrt.ErrNoGroups) {
		return lstmrt.LoadCheckpoint(f.Model, append(f.Loading.options(), lstmrt.WithGroup(""))...)
	}
	return checkpoint, err
}

// leftOut describes the tensors that are no part of the network or of its training state.
func leftOut(checkpoint *rnn.Checkpoint) []string {
	names := map[rnn.Role][]string{}
	for _, t := range checkpoint.Tensors {
		if !t.Restored && t.Type != "string" { // such as the object graph of a SavedModel
			names[t.Role] = append(names[t.Role], t.Name)
		}
	}
	var notices []string
	add := func(what string, role rnn.Role) {
		if n := len(names[role]); n > 0 {
			notices = append(notices, fmt.Sprintf("notice: %s left out: %s, such as %q", what, count(n, "tensor"), names[role][0]))
		}
	}
	if checkpoint.Training == nil {
		add("the optimizer state is", rnn.Optimizer)
	} else {
		add("other optimizer state is", rnn.Optimizer)
	}
	add("unused weights are", rnn.Unused)
	return notices
}
