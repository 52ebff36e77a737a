// This is a user's program. It runs a file of testdata/format, and checks the result.
package main

import (
	"context"
	"encoding/json"
	"log"
	"os"

	"github.com/lstmrt/lstmrt"
	"github.com/lstmrt/lstmrt/rnn"
)

func main() {
	var want struct {
		Input lstmrt.Input
		Y     []float32
	}
	check(json.NewDecoder(os.Stdin).Decode(&want))
	model, err := lstmrt.Open(os.Args[1])
	check(err)
	var out lstmrt.Output
	check(model.Run(context.Background(), want.Input, &out))
	check(model.Close())
	if rnn.Distance(out.Y, want.Y) > 1e-5 {
		log.Fatalf("got %v, want %v", out.Y, want.Y)
	}
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
