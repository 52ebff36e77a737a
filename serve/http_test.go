package serve

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/lstmrt/lstmrt/internal/array"
	"github.com/lstmrt/lstmrt/internal/exchange"
	"github.com/lstmrt/lstmrt/internal/must"
	"github.com/lstmrt/lstmrt/rnn/rnntest"
)

func TestHealthAndMetadataOverHTTP(t *testing.T) {
	f := start(t, Config{})
	f.expect(200, `"live":true`, "/v2/health/live", "")
	f.expect(200, `"ready":true`, "/v2/health/ready", "")
	f.expect(200, `"extensions":["binary_tensor_data","sequence"`, "/v2", "")
	f.expect(200, `{"name":"m","ready":true}`, "/v2/models/m/versions/1/ready", "")
	f.expect(200, `"inputs":[{"name":"x","datatype":"FP32","shape":[-1,-1,2]}`, "/v2/models/m", "")
	f.expect(200, `{"name":"c_1","datatype":"FP32","shape":[1,-1,3]}]}`, "/v2/models/m/versions/1", "")
	for _, path := range []string{"/v2/models/other", "/v2/models/other/ready", "/v2/models/m/versions/2", "/v1"} {
		f.expect(404, `{"error":`, path, "")
	}
	f.expect(405, `{"error":"this path takes POST`, inferPath, "")
	f.Drain()
	f.expect(503, `"ready":false`, "/v2/health/ready", "")
	f.expect(200, `"live":true`, "/v2/health/live", "")
}

func compress(text string) string {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	must.Get(w.Write([]byte(text)))
	w.Close()
	return packed.String()
}

func binaryBody(datatype, data string) (body string, headers []string) {
	head := fmt.Sprintf(`{"inputs": [{"name": "x", "datatype": %q, "shape": [1, 1, 2], "parameters": {"binary_data_size": %d}}]}`, datatype, len(data))
	return head + data, []string{headerLength, fmt.Sprint(len(head))}
}

func TestEveryFormOfARequestGivesTheSameAnswer(t *testing.T) {
	f := start(t, Config{})
	agrees := func(x []float32, body string, headers ...string) {
		t.Helper()
		status, text := f.do(inferPath, body, headers...)
		var response struct {
			Outputs []struct {
				Name  string
				Shape []int
				Data  []float32
			}
		}
		if err := json.Unmarshal([]byte(text), &response); err != nil || status != 200 {
			t.Fatalf("%q: %d %s: %v", body, status, text, err)
		}
		var got []array.Named
		for _, o := range response.Outputs {
			got = append(got, exchange.Floats(o.Name, o.Shape, o.Data))
		}
		f.agree(got, rnntest.Input{X: x, Batch: 1, Steps: 1})
	}
	for _, body := range []string{
		plainBody, "\ufeff" + strings.ReplaceAll(plainBody, ", ", ",\r\n\t") + "\r\n",
		`{"id": null, "outputs": [], "extra": {"a": [1, "]", null, {}]}, "parameters": {"sequence_id": 0, "priority": -1.5},
		  "inputs": [{"data": [[[5e-1, 1.0]]], "shape": [1, 1, 2], "parameters": {}, "datatype": "FP64", "n\u0061me": "\u0078"}]}`,
	} {
		agrees([]float32{0.5, 1}, body)
	}
	agrees([]float32{0.5, 1}, compress(plainBody), "Content-Encoding", "gzip")
	for datatype, data := range map[string]string{"FP32": "\x00\x00\x80\xbf\x00\x00\x00\x40", "FP16": "\x00\xbc\x00\x40", "INT16": "\xff\xff\x02\x00"} {
		body, headers := binaryBody(datatype, data)
		agrees([]float32{-1, 2}, body, headers...)
	}
	f.expect(200, `"id":"a\"\n","outputs":[{"name":"h_1","datatype":"FP32","shape":[1,1,3],"parameters":{"binary_data_size":12}},{"name":"y","datatype":"FP32","shape":[1,1,3],"data":["NaN",`,
		inferPath, `{"id": "a\"\n", "parameters": {"binary_data_output": true}, "inputs": [`+strings.Replace(oneStep, "0.5", "NaN", 1)+
			`], "outputs": [{"name": "h_1"}, {"name": "y", "parameters": {"binary_data": false}}]}`)
}

func with(member string) string { return `{` + member + `, "inputs": [` + oneStep + `]}` }

func changed(from, to string) string { return strings.Replace(plainBody, from, to, 1) }

var badBodies = map[string]string{
	`{`:                                "expected a name",
	`[]`:                               "expected an object",
	`{}`:                               "has no inputs",
	plainBody + "{}":                   "nothing after",
	changed("FP32", "BYTES"):           "datatype",
	changed(`"x"`, `"input"`):          "no input named",
	changed("[1, 1, 2]", "[1, 2, 1]"):  "2 features in the last",
	changed("[1, 1, 2]", "[1, 2, 2]"):  "has 2 values",
	changed("[1, 1, 2]", "[1, -1, 2]"): "negative",
	changed("[1, 1, 2]", "[1.5]"):      "whole numbers",
	changed("[1, 1, 2]", "[4294967296, 4294967296, 2]"):                     "too large",
	changed("[0.5, 1]", "[[0.5], [1]]"):                                     "nested as",
	changed("[0.5, 1]", `["a", 1]`):                                         "expected a number",
	changed("}]", "},"+oneStep+"]"):                                         "two inputs",
	changed(`"data"`, `"parameters": {"binary_data_size": 8}, "d"`):         "0 are left",
	with(`"outputs": [{"name": "z"}]`):                                      "no output named",
	with(`"outputs": [{"name": "y"}, {"name": "y"}]`):                       "twice",
	with(`"outputs": [{"name": "y", "parameters": {"classification": 2}}]`): "classification",
	with(`"parameters": {"sequence_start": true}`):                          "need a sequence_id",
	with(`"parameters": {"sequence_id": -1}`):                               "not negative",
	with(`"parameters": {"sequence_id": 1, "sequence_start": "true"}`):      "true or false",
	with(`"id": "` + strings.Repeat("a", 2000) + `"`):                       "longer than",
	with(`"deep": ` + strings.Repeat("[", 1000)):                            "nested more than",
}

func TestBadRequestsNameTheirCause(t *testing.T) {
	f := start(t, Config{})
	for body, want := range badBodies {
		f.expect(400, want, inferPath, body)
	}
	body, headers := binaryBody("FP32", "1234")
	f.expect(400, "has 4 bytes", inferPath, body, headers...)
	f.expect(400, "belong to no input", inferPath, body+"5678", headers...)
	f.expect(400, "length of the JSON", inferPath, body, headerLength, "9999")
	f.expect(400, "Content-Encoding", inferPath, plainBody, "Content-Encoding", "br")
}

func TestLargeRequestsAreRefused(t *testing.T) {
	f := start(t, Config{Limits: Limits{Body: 20000}})
	atLimit := plainBody + strings.Repeat(" ", 20000-len(plainBody))
	f.expect(200, "outputs", inferPath, atLimit)
	f.expect(413, "20000 bytes", inferPath, atLimit+" ")
	f.expect(413, "20000 bytes", inferPath, compress(atLimit+" "), "Content-Encoding", "gzip")
	f.expect(413, "tensors", inferPath, `{"inputs": [`+strings.Repeat("{},", maxEntries)+"{}]}")

	f = start(t, Config{})
	withParameters := func(n int) string {
		return `{"parameters": {` + strings.Repeat(`"p": 1,`, n-1) + `"p": 1},` + plainBody[1:]
	}
	f.expect(200, "outputs", inferPath, withParameters(maxEntries-1)) // and x
	f.expect(413, "parameters", inferPath, withParameters(maxEntries))
}

// promise sends a POST's headers and the start of its body.
func (f *fixture) promise(length int, start string) net.Conn {
	connection := must.Get(net.Dial("tcp", f.HTTP))
	f.t.Cleanup(func() { connection.Close() })
	must.Get(fmt.Fprintf(connection, "POST %s HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n%s", inferPath, length, start))
	return connection
}

func statusOn(connection net.Conn) int {
	return must.Get(http.ReadResponse(bufio.NewReader(connection), nil)).StatusCode
}

func TestARefusalReachesClientsThatSendAllOrNothingFirst(t *testing.T) {
	const size = 20 << 20
	f := start(t, Config{Limits: Limits{ClientTimeout: time.Hour}})
	for _, sent := range []int{0, size} {
		if got := statusOn(f.promise(size, strings.Repeat(" ", sent))); got != 413 {
			t.Errorf("got %d after %d bytes", got, sent)
		}
	}
}

func TestSlowClientsOfHTTP(t *testing.T) {
	f := start(t, Config{Limits: Limits{ClientTimeout: time.Second}})
	silent, slow := must.Get(net.Dial("tcp", f.HTTP)), f.promise(100, "{")
	defer silent.Close()
	if got := statusOn(slow); got != 408 {
		t.Errorf("got %d for a body that stalls", got)
	}
	if _, err := silent.Read(make([]byte, 1)); err == nil {
		t.Error("a client that sent nothing got an answer")
	}
}

func TestClientsCannotWriteMetricsOrLogs(t *testing.T) {
	var log bytes.Buffer
	f := start(t, Config{Logger: slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelDebug}))})
	f.expect(200, "outputs", inferPath, with(`"parameters": {"sequence_id": "forged", "sequence_start": true}`))
	f.expect(404, "no model", "/v2/models/forged%0A%1B"+strings.Repeat("a", 5000)+"/infer", plainBody)
	samples := must.Get(f.Metrics())
	for _, name := range []string{
		`lstmrt_requests_total{model="m",outcome="ok",protocol="http"}`, `lstmrt_requests_total{model="",outcome="not_found",protocol="http"}`,
		`lstmrt_sequences{model="m"}`, `lstmrt_steps_total{model="m"}`, `lstmrt_model_ready{model="m"}`, `lstmrt_batch_size_count{model="m"}`,
	} {
		if samples[name] != 1 {
			t.Errorf("%s is %v", name, samples[name])
		}
	}
	must.Succeed(t, f.stop())
	if text := log.String(); strings.Count(text, "\n") != 3 || len(text) > 1000 || strings.Contains(text+fmt.Sprint(samples), "\x1b") || strings.Contains(fmt.Sprint(samples), "forged") {
		t.Errorf("the log is %q, and the metrics %v", text, samples)
	}
}

func FuzzHTTP(f *testing.F) {
	for body := range badBodies {
		f.Add(body, "")
	}
	body, headers := binaryBody("INT8", "ab")
	f.Add(body, headers[1])
	s := newFixture(f, smallNetwork(), Config{NoAuth: true})
	f.Fuzz(func(t *testing.T, body, split string) {
		r, w := httptest.NewRequestWithContext(context.Background(), http.MethodPost, inferPath, strings.NewReader(body)), httptest.NewRecorder()
		r.Header.Set(headerLength, split)
		s.ServeHTTP(w, r)
		if w.Code >= 500 || w.Header().Get(headerLength) == "" && !json.Valid(w.Body.Bytes()) || s.requestMemory.used.Load() != 0 {
			t.Errorf("got %d %s", w.Code, w.Body)
		}
	})
}

func TestAMisplacedSequenceIsNotASilentStart(t *testing.T) {
	f := start(t, Config{})
	for _, body := range []string{
		`{"sequence_id": 1, "inputs": [` + oneStep + `]}`,
		`{"parameters": {"sequenceId": 1}, "inputs": [` + oneStep + `]}`,
		`{"inputs": [{"parameters": {"sequence_id": 1}, ` + oneStep[1:] + `]}`,
	} {
		f.expect(400, "spell it sequence_id", inferPath, body)
	}
	f.expect(200, "outputs", inferPath, `{"parameters": {"sequence_length": 1}, "inputs": [`+oneStep+`]}`)
}
