package keras

import (
	"errors"
	"path"

	"google.golang.org/protobuf/proto"

	"github.com/lstmrt/lstmrt/internal/bundle"
	"github.com/lstmrt/lstmrt/internal/keraspb"
)

// The files of a SavedModel.
const (
	metadataFile    = "keras_metadata.pb"
	graphFile       = "saved_model.pb"
	variablesPrefix = "variables/variables"
)

// maxGraphFile bounds a saved_model.pb, which is read only if there is no keras_metadata.pb.
const maxGraphFile = 256 << 20

// savedModelDir returns the SavedModel of TensorFlow 2 that is name, or that name is the .pb file of.
func (s *source) savedModelDir(name string) (string, bool) {
	if base := path.Base(name); (base == metadataFile || base == graphFile) && s.isFile(name) {
		name = path.Dir(name)
	}
	return name, s.isFile(path.Join(name, metadataFile)) ||
		s.isFile(path.Join(name, graphFile)) && s.checkpoint(path.Join(name, variablesPrefix)) != nil
}

func (s *source) readSavedModel(dir string) (*model, error) {
	b, err := bundle.Open(s.fsys, path.Join(dir, variablesPrefix))
	if err != nil {
		return nil, err
	}
	o, err := readObjects(b)
	if err != nil {
		return nil, err
	}
	m := &model{store: o.store, source: metadataFile}
	read := metadataRecords
	if !s.isFile(path.Join(dir, metadataFile)) {
		m.source, read = graphFile, graphRecords
	}
	texts, err := read(s.directory(dir))
	if err != nil {
		return nil, err
	}
	records := map[int32]*layer{}
	for id, text := range texts {
		entry, err := parseJSON([]byte(text))
		if err != nil {
			return nil, damaged(m.source, err)
		}
		records[id] = newLayer(entry)
		if id == 0 {
			m.version = version(as[string](entry["keras_version"]))
			if m.root, err = parseModel(entry); err != nil {
				return nil, damaged(m.source, err)
			}
		}
	}
	if m.root == nil && len(o.layers) == 0 {
		return nil, errors.New("this SavedModel has only TensorFlow's graph and no Keras config, as from model.export(), which is not supported; save with model.save(\"model.keras\")")
	}
	if m.version == "" {
		m.version = "2.4" // Keras 3 writes no records
	}
	for id, record := range records {
		if at, ok := o.paths[id]; ok && o.byPath[at] != nil {
			o.byPath[at].name, o.byPath[at].record = record.name, record
		}
	}
	if m.root != nil {
		o.bind(m.root, 0, records)
	}
	return m, nil
}

// metadataRecords returns the JSON that describes each layer, by its node in the object graph.
func metadataRecords(open opener) (map[int32]string, error) {
	var metadata keraspb.Metadata
	if err := open.message(metadataFile, maxConfig, &metadata); err != nil {
		return nil, err
	}
	texts := map[int32]string{}
	for _, record := range metadata.GetRecords() {
		texts[record.GetNode()] = record.GetJson()
	}
	if len(texts) == 0 {
		return nil, damaged(metadataFile, errors.New("it is empty"))
	}
	return texts, nil
}

// graphRecords is metadataRecords for the first versions of TensorFlow 2.
func graphRecords(open opener) (map[int32]string, error) {
	var saved keraspb.SavedModel
	if err := open.message(graphFile, maxGraphFile, &saved); err != nil {
		return nil, err
	}
	texts := map[int32]string{}
	for _, graph := range saved.GetMetaGraphs() {
		for id, node := range graph.GetObjects().GetNodes() {
			if text := node.GetUserObject().GetJson(); text != "" {
				texts[int32(id)] = text
			}
		}
	}
	return texts, nil
}

func (open opener) message(name string, limit int64, m proto.Message) error {
	data, err := open.readAll(name, limit)
	if err != nil {
		return err
	}
	if err := (proto.UnmarshalOptions{DiscardUnknown: true}).Unmarshal(data, m); err != nil {
		return damaged(name, err)
	}
	return nil
}

// bind gives each layer at and below l its variables, following the names in the records.
func (o *objects) bind(l *layer, id int32, records map[int32]*layer) {
	if s := o.byPath[o.paths[id]]; s != nil && len(l.children) == 0 {
		l.variables = s.variables
	}
	byName := map[string]int32{}
	for _, child := range o.nodes[id].GetChildren() {
		if _, reached := o.paths[child.GetNode()]; reached && records[child.GetNode()] != nil {
			byName[records[child.GetNode()].name] = child.GetNode()
		}
	}
	for _, child := range l.children {
		if node, ok := byName[child.name]; ok {
			o.bind(child, node, records)
		}
	}
}
