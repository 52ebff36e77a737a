package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/lstmrt/lstmrt/internal/array"
	"github.com/lstmrt/lstmrt/internal/must"
	"github.com/lstmrt/lstmrt/internal/npy"
)

const twoSteps = `[[[1, 2], [3, 4]]]`

func TestEveryFormOfInputGivesTheSame(t *testing.T) {
	model, x := smallModel(t), array.Array{Shape: []int{1, 2, 2}, Ints: []int64{1, 2, 3, 4}}
	var single, archive strings.Builder
	must.Succeed(t, npy.WriteArray(&single, x))
	must.Succeed(t, npy.WriteArchive(&archive, []array.Named{{Name: "x", Array: x}}))
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(twoSteps)
	must.Succeed(t, err)

	want := command(t, twoSteps, "run", model, "--input", "-").succeeds(t)
	for _, input := range []string{
		single.String(), archive.String(), wide, "\ufeff" + twoSteps + "\r\n",
		`{"lengths": [2.0], "c_0": [[[0, 0, 0]]], "x": [[[1.0, 2e0], [3, 4]]]}`,
	} {
		piped, named := command(t, input, "run", model, "-i", "-"), command(t, "", "run", model, "-i", tempFile(t, "misleading.npy", input))
		if piped.succeeds(t) != want || named.succeeds(t) != want {
			t.Errorf("%q gave %s and %s, want %s", input, piped.out, named.out, want)
		}
	}
}

func TestEveryFormOfOutputVerifiesExactly(t *testing.T) {
	const input = `[[[1, 2]], [[NaN, 4]]]`
	model := smallModel(t)
	for name, arrays := range map[string]int{"out.npz": 3, "out.NPY": 1, "out.json": 3, "out": 3} {
		output := tempFile(t, name, "old")
		command(t, input, "run", model, "-i", "-", "-o", output).succeeds(t)
		if report := command(t, input, "verify", model, "-i", "-", "--expect", output, "--atol", "0").succeeds(t); strings.Count(report, "ok ") != arrays {
			t.Errorf("%s: %s", name, report)
		}
	}
}

func TestBadInputLeavesTheOutputFile(t *testing.T) {
	model, output := smallModel(t), tempFile(t, "out.npz", "old")
	for input, want := range map[string]string{
		``:                                     "it is empty",
		`{}`:                                   "there is no array named x",
		`[[1, 2]]`:                             "x has shape [1 2], but the model takes [batch steps 2]",
		`[[[1], [2]]]`:                         "x has shape [1 2 1]",
		`{"X": [[[1, 2]]]}`:                    `the model has no input named "X"`,
		`{"x": [[[1, 2]]], "h_1": [[[1]]]}`:    `the model has no input named "h_1"`,
		`{"x": [[[1, 2]]], "h_0": [1, 2, 3]}`:  "h_0 has shape [3]",
		`{"x": [[[1, 2]]], "c_0": []}`:         "c_0 has shape [0]",
		`{"x": [[[1, 2]]], "lengths": []}`:     "lengths has shape [0]",
		`{"x": [[[1, 2]]], "lengths": [2]}`:    "lengths[0] is 2",
		`{"x": [[[1, 2]]], "lengths": [0.75]}`: "lengths: element 0 is 0.75",
		"PK\x03\x04":                           "the .npz archive is cut short",
	} {
		command(t, "", "run", model, "-i", tempFile(t, "in", input), "-o", output).fails(t, failure, `in": `+want)
	}
	command(t, "", "run", model, "-i", "absent.npz", "-o", output).fails(t, failure, "absent.npz")
	if contents(t, output) != "old" {
		t.Error("the output was replaced")
	}
}

func TestOutputReplacesNoSource(t *testing.T) {
	model, input := filepath.Join(t.TempDir(), "model"), tempFile(t, "in.json", twoSteps)
	must.Succeed(t, os.Rename(smallModel(t), model))
	for _, output := range []string{model, input} {
		command(t, "", "run", model, "-i", input, "-o", output).fails(t, failure, "would replace")
	}
}

func TestVerifyFails(t *testing.T) {
	model, input := smallModel(t), tempFile(t, "in.json", `[[[0, 0]]]`)
	verify := func(expected string, atol float64) result {
		return command(t, expected, "verify", model, "-i", input, "--expect", "-", "--atol", fmt.Sprint(atol))
	}
	verify(`[[[0, 5, 0]]]`, 6).succeeds(t)
	verify(`[[[0, 5, 0]]]`, 4).fails(t, failure, "element [0 0 1]")
	verify(`[[[0, 0, NaN]]]`, 1e30).fails(t, failure, "expected NaN")
	verify(`[[0, 0, 0]]`, 9).fails(t, failure, "has shape [1 1 3], expected [1 3]")
	verify(`{"y": [[[0, 0, 0]]], "h_1": [0]}`, 9).fails(t, failure, "h_1 is not in the output")
	verify(`{}`, 9).fails(t, failure, "nothing to verify")
	input = tempFile(t, "in.json", `[[[0, NaN]]]`)
	verify(`[[[0, 0, 0]]]`, 1e30).fails(t, failure, "is NaN")
}
