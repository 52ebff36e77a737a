package main

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"

	"github.com/lstmrt/lstmrt"
	"github.com/lstmrt/lstmrt/internal/array"
	"github.com/lstmrt/lstmrt/internal/datafile"
	"github.com/lstmrt/lstmrt/internal/exchange"
	"github.com/lstmrt/lstmrt/internal/jsonarray"
)

type streamCommand struct {
	ModelFile
	State     bool         `help:"Add the state, h_K and c_K, to each answer."`
	Computing ComputeFlags `embed:""`
}

func (*streamCommand) Help() string {
	return `Each line of standard input is x, alone or as {"x": ...}: one step [features], or a chunk [steps, features]. A model with an embedding takes one token id, or a chunk [steps]. The answer is {"y": ...} for each step or, if the model gives one answer for a sequence, that answer so far. A line that also holds h_K or c_K starts from that state. A bad line ends the command.

Example:

	printf '[0.1, 0.2]\n[0.3, 0.4]\n' | lstmrt stream model.lstm`
}

func (s *streamCommand) Run(ctx context.Context, c *console) error {
	model, err := s.open(&s.Computing)
	if err != nil {
		return err
	}
	defer model.Close()
	stream, err := model.NewStream()
	if err != nil {
		return err
	}
	in, out := bufio.NewReader(datafile.Text(c.in)), bufio.NewWriter(c.out)
	for number, more := 1, true; more; number++ {
		line, err := in.ReadBytes('\n')
		if more = err == nil; !more && !errors.Is(err, io.EOF) {
			return err
		}
		if len(bytes.TrimSpace(line)) == 0 {
			continue
		}
		answer, err := s.answer(ctx, model, stream, bytes.TrimSuffix(line, []byte("\n")))
		if err != nil {
			return inFile(standardStream, atLine(number, err))
		}
		if err := jsonarray.Write(out, answer); err != nil {
			return err
		}
	}
	return nil
}

func atLine(number int, err error) error {
	if syntax, ok := errors.AsType[*jsonarray.Error](err); ok {
		syntax.Line = number
		return syntax
	}
	return fmt.Errorf("line %d: %w", number, err)
}

func (s *streamCommand) answer(ctx context.Context, model *lstmrt.Model, stream *lstmrt.Stream, line []byte) ([]array.Named, error) {
	if _, err := strconv.Atoi(string(bytes.TrimSpace(line))); err == nil && model.Vocabulary() > 0 {
		line = fmt.Appendf(nil, "{%q: %s}", exchange.X, line)
	}
	arrays, err := jsonarray.Parse(line, exchange.X)
	if err != nil {
		return nil, err
	}
	shape, err := asBatchOfOne(arrays, model)
	if err != nil {
		return nil, err
	}
	in, err := exchange.Input(model, arrays)
	if err != nil {
		return nil, err
	}
	if in.State != nil {
		if err := stream.SetState(in.State); err != nil {
			return nil, err
		}
	}
	var y []float32
	if in.IDs != nil {
		y, err = stream.FeedIDs(ctx, in.IDs)
	} else {
		y, err = stream.Feed(ctx, in.X)
	}
	if err != nil {
		return nil, err
	}
	answer := []array.Named{exchange.Floats(exchange.Y, shape, y)}
	if s.State {
		answer = append(answer, exchange.State(model, stream.State(), 1)...)
	}
	return answer, nil
}

// asBatchOfOne gives x the three axes of a batch, and returns the shape of the answer.
func asBatchOfOne(arrays map[string]array.Array, model *lstmrt.Model) ([]int, error) {
	if _, ok := arrays[exchange.Lengths]; ok {
		return nil, errors.New("a stream takes no lengths; send only the valid steps")
	}
	x, ok := arrays[exchange.X]
	if !ok {
		return nil, nil // exchange.Input says which name is wrong
	}
	given, tokens := x.Shape, model.Vocabulary() > 0
	if tokens {
		given = append(slices.Clone(given), 1)
	}
	shape := slices.Concat([]int{1, 1}, given)
	if rank := len(given); rank < 1 || rank > 3 || shape[rank-1] != 1 || shape[rank+1] != model.InputSize() {
		if tokens {
			return nil, fmt.Errorf("x has shape %v, but the model takes token ids: one id, or a chunk [steps]", x.Shape)
		}
		return nil, fmt.Errorf("x has shape %v, but the model takes %d features: one step [%[2]d], or a chunk [steps %[2]d]", x.Shape, model.InputSize())
	}
	x.Shape = shape[len(shape)-3:]
	arrays[exchange.X] = x
	answer := append(given[:len(given)-1], model.OutputSize())
	if !model.ReturnsSequences() && len(answer) > 1 {
		answer = slices.Delete(answer, len(answer)-2, len(answer)-1)
	}
	return answer, nil
}
