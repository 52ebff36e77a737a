package keras

import (
	"archive/zip"
	"encoding/json"
	"io"

	"github.com/lstmrt/lstmrt/internal/hdf5"
	"github.com/lstmrt/lstmrt/rnn"
)

// writtenVersion is the oldest Keras that reads the same meaning into our files.
const writtenVersion = "3.0.0"

// Write saves a network as a Keras 3 functional model, with free batch size and length. It
// refuses a layer that Keras cannot express before it writes anything. There is no advice,
// since the file holds the whole model.
func Write(w io.Writer, net *rnn.Network) (advice []string, err error) {
	if err := net.Validate(); err != nil {
		return nil, err
	}
	config, weights, err := export(net)
	if err != nil {
		return nil, err
	}
	asJSON := func(value object) func(io.Writer) error {
		return func(w io.Writer) error { return json.NewEncoder(w).Encode(value) }
	}
	archive := zip.NewWriter(w)
	for _, m := range []struct {
		name  string
		write func(io.Writer) error
	}{
		{metadataMember, asJSON(object{"keras_version": writtenVersion})},
		{configMember, asJSON(config)},
		{weightsMember, func(w io.Writer) error { return hdf5.Write(w, weights) }},
	} {
		member, err := archive.CreateHeader(&zip.FileHeader{Name: m.name, Method: zip.Store})
		if err == nil {
			err = m.write(member)
		}
		if err != nil {
			return nil, err
		}
	}
	return nil, archive.Close()
}
