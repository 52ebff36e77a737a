package main

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/lstmrt/lstmrt/rnn"
)

func post(t *testing.T, body string) *httptest.ResponseRecorder {
	t.Helper()
	model, err := openModel()
	if err != nil {
		t.Fatal(err)
	}
	defer model.Close()
	response := httptest.NewRecorder()
	forecaster(model)(response, httptest.NewRequest(http.MethodPost, "/forecast", strings.NewReader(body)))
	return response
}

func TestTheForecastIsThatOfKeras(t *testing.T) {
	recorded, err := os.ReadFile("testdata/keras.json") // readings, and Keras's forecast
	if err != nil {
		t.Fatal(err)
	}
	var got, want struct{ Forecast []float32 }
	if err := json.Unmarshal(recorded, &want); err != nil {
		t.Fatal(err)
	}
	answer := post(t, string(recorded)).Body
	if err := json.Unmarshal(answer.Bytes(), &got); err != nil {
		t.Fatal(err, answer)
	}
	if len(got.Forecast) != 3 || rnn.Distance(got.Forecast, want.Forecast) > 1e-5 {
		t.Errorf("got %v, want %v", got.Forecast, want.Forecast)
	}
}

func TestBadRequestsAreRefused(t *testing.T) {
	tooLong := `{"readings": [` + strings.Repeat("0,", maxBodyBytes) + `0]}`
	for _, body := range []string{``, `{}`, `{"readings": []}`, `{"readings": ["a"]}`, tooLong} {
		if status := post(t, body).Code; status != http.StatusBadRequest {
			t.Errorf("%.30s: got the status %d", body, status)
		}
	}
}
