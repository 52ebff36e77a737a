package serve_test

import (
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"

	"github.com/lstmrt/lstmrt"
	"github.com/lstmrt/lstmrt/rnn"
	"github.com/lstmrt/lstmrt/serve"
)

// A program mounts the server beside its own handlers.
func Example() {
	model, err := lstmrt.New(rnn.Geometry{Input: 2, Hidden: 3, Layers: 1}.Zeros("lstm").Network())
	if err != nil {
		log.Fatal(err)
	}
	defer model.Close()
	server, err := serve.New(map[string]*lstmrt.Model{"zeros": model}, serve.Config{})
	if err != nil {
		log.Fatal(err)
	}
	mux := http.NewServeMux()
	mux.Handle("/v2/", server)
	host := httptest.NewServer(mux)
	defer host.Close()

	response, err := http.Post(host.URL+"/v2/models/zeros/infer", "application/json", strings.NewReader(`{
		"parameters": {"sequence_id": "sensor-1", "sequence_start": true},
		"inputs": [{"name": "x", "datatype": "FP32", "shape": [1, 1, 2], "data": [0.5, 1]}],
		"outputs": [{"name": "y"}]}`))
	if err != nil {
		log.Fatal(err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	fmt.Println(string(body), err)
	// Output:
	// {"model_name":"zeros","model_version":"1","id":"","outputs":[{"name":"y","datatype":"FP32","shape":[1,1,3],"data":[0,0,0]}]} <nil>
}
