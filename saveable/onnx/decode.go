package onnx

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"io"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/lstmrt/lstmrt/internal/onnxpb"
)

const (
	maxNesting  = 100     // of messages; a subgraph takes three
	maxMessages = 1 << 18 // nodes, attributes, tensors and the like
)

// A decoder unmarshals a model, but leaves the tensors' bytes in the file, so that
// weights are in memory once and only if they run.
type decoder struct {
	file     *io.SectionReader
	buffer   *bufio.Reader
	at       int64
	messages int
	bytes    map[*onnxpb.Tensor]region
}

// A region holds a tensor's values: little-endian, or else as varints.
type region struct {
	*io.SectionReader
	varints bool
}

func decode(file *io.SectionReader) (*onnxpb.Model, map[*onnxpb.Tensor]region, error) {
	d := &decoder{file: file, buffer: bufio.NewReader(file), bytes: map[*onnxpb.Tensor]region{}}
	model := &onnxpb.Model{}
	err := catch(func() { d.message(model.ProtoReflect(), file.Size(), 0) })
	return model, d.bytes, err
}

func (d *decoder) check(err error) {
	if err != nil {
		damaged("it is cut short or damaged near byte %d (%w); copy or export the model again", d.at, err)
	}
}

// ReadByte implements [io.ByteReader].
func (d *decoder) ReadByte() (byte, error) {
	d.at++
	return d.buffer.ReadByte()
}

func (d *decoder) varint() uint64 {
	v, err := binary.ReadUvarint(d)
	d.check(err)
	return v
}

func (d *decoder) skip(n int64) {
	var err error
	if d.at += n; n <= int64(d.buffer.Buffered()) {
		_, err = d.buffer.Discard(int(n))
	} else {
		_, err = d.file.Seek(d.at, io.SeekStart)
		d.buffer.Reset(d.file)
	}
	d.check(err)
}

// field reads the start of a field, and returns it with the number of bytes that remain of the field.
func (d *decoder) field(start []byte, end int64) (protowire.Number, protowire.Type, []byte, int64) {
	tag := d.varint()
	number, kind := protowire.DecodeTag(tag)
	start = protowire.AppendVarint(start, tag)
	var rest uint64
	switch kind {
	case protowire.VarintType:
		start = protowire.AppendVarint(start, d.varint())
	case protowire.BytesType:
		rest = d.varint()
		start = protowire.AppendVarint(start, rest)
	case protowire.Fixed32Type:
		rest = 4
	case protowire.Fixed64Type:
		rest = 8
	default:
		number = 0
	}
	if !number.IsValid() || d.at > end || rest > uint64(end-d.at) {
		d.check(fmt.Errorf("a field of %d bytes does not fit its message", rest))
	}
	return number, kind, start, int64(rest)
}

func (d *decoder) message(m protoreflect.Message, end int64, depth int) {
	if d.messages++; d.messages > maxMessages || depth > maxNesting {
		damaged("it has more than %d messages, or nests them more than %d deep, which is far beyond any model with LSTM nodes; %s", maxMessages, maxNesting, keepLSTMs)
	}
	tensor, _ := m.Interface().(*onnxpb.Tensor)
	var scalars []byte
	for d.at < end {
		number, kind, extended, rest := d.field(scalars, end)
		field := m.Descriptor().Fields().ByNumber(number)
		nested := field != nil && field.Message() != nil && kind == protowire.BytesType
		switch {
		case field == nil:
			d.skip(rest)
		case nested && field.IsList():
			d.message(m.Mutable(field).List().AppendMutable().Message(), d.at+rest, depth+1)
		case nested:
			d.message(m.Mutable(field).Message(), d.at+rest, depth+1)
		case tensor != nil && kind == protowire.BytesType && strings.HasSuffix(string(field.Name()), "_data"):
			varints := field.Kind() == protoreflect.Int32Kind || field.Kind() == protoreflect.Int64Kind
			d.bytes[tensor] = region{io.NewSectionReader(d.file, d.at, rest), varints}
			d.skip(rest)
		default:
			scalars = append(extended, make([]byte, rest)...)
			_, err := io.ReadFull(d.buffer, scalars[len(extended):])
			d.check(err)
			d.at += rest
		}
	}
	d.check(proto.UnmarshalOptions{Merge: true, DiscardUnknown: true}.Unmarshal(scalars, m.Interface()))
}
