// Service answers HTTP requests with a Keras forecaster that is embedded in the
// binary. train.py made the model, which predicts the next three readings of a wave.
//
//	go run ./examples/service &
//	curl localhost:8080/forecast -d '{"readings": [0, 0.26, 0.5, 0.71, 0.87, 0.97, 1, 0.97, 0.87, 0.71, 0.5, 0.26]}'
package main

import (
	"embed"
	"encoding/json"
	"flag"
	"log"
	"net/http"
	"time"

	"github.com/lstmrt/lstmrt"
)

//go:embed forecaster.keras
var files embed.FS

const maxBodyBytes = 1 << 16

func main() {
	address := flag.String("http", "localhost:8080", "the address to listen on")
	flag.Parse()
	model, err := openModel()
	if err != nil {
		log.Fatal(err)
	}
	http.Handle("POST /forecast", forecaster(model))
	server := http.Server{Addr: *address, ReadTimeout: 10 * time.Second}
	log.Fatal(server.ListenAndServe())
}

// openModel gives each call one thread, since concurrent requests keep the cores busy.
func openModel() (*lstmrt.Model, error) {
	return lstmrt.OpenFS(files, "forecaster.keras", lstmrt.WithThreads(1))
}

// forecaster shares one model between all requests; each needs only its own Output.
func forecaster(model *lstmrt.Model) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var request struct{ Readings []float32 }
		err := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxBodyBytes)).Decode(&request)
		if err != nil || len(request.Readings) == 0 {
			http.Error(w, `send {"readings": [NUMBER, ...]}, in at most 64 KiB`, http.StatusBadRequest)
			return
		}

		// One sequence, with one feature at each step. Its length need not be that of training.
		in := lstmrt.Input{X: request.Readings, Batch: 1, Steps: len(request.Readings)}
		var out lstmrt.Output
		if err := model.Run(r.Context(), in, &out); err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
			return
		}

		answer, err := json.Marshal(map[string][]float32{"forecast": out.Y})
		if err != nil { // JSON has no NaN
			http.Error(w, "the forecast is not finite; send readings from -1 to 1", http.StatusUnprocessableEntity)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_, _ = w.Write(answer) // a failure means that the client has gone
	}
}
