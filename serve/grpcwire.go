package serve

import (
	"compress/zlib"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"runtime"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/encoding"
	_ "google.golang.org/grpc/encoding/gzip" // for clients that compress
	"google.golang.org/grpc/mem"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/emptypb"
)

// gRPC bounds each message, but not their sum. This file makes the messages that it
// is still receiving or sending count against [Limits.RequestMemory].

// A transport is the stream under a call, as gRPC implements it. Unlike RecvMsg, it tells
// a message's size first, and lets the client send only as much as we ask for.
type transport interface {
	ReadMessageHeader(header []byte) error
	Read(n int) (mem.BufferSlice, error)
	RecvCompress() string
	SetSendCompress(name string) error
	WriteStatus(*status.Status) error
}

// An inbox reads the messages of one call.
type inbox struct {
	transport transport // nil if an interceptor or a later gRPC hides it
	decode    func(any) error

	whole      []byte // the current message, if there is no transport
	left       int64  // of its bytes, if there is
	compressed bool
}

func newInbox(ctx context.Context, decode func(any) error) *inbox {
	t, ok := grpc.ServerTransportStreamFromContext(ctx).(transport)
	if ok && t.RecvCompress() != "" {
		// Floats hardly shrink, and a compressed copy would not be counted.
		_ = t.SetSendCompress(encoding.Identity) // fails only if an interceptor has sent the headers
	}
	return &inbox{transport: t, decode: decode}
}

// next waits for a message to begin. It returns [io.EOF] after the last.
func (in *inbox) next() error {
	if in.transport == nil {
		var message emptypb.Empty
		err := in.decode(&message)
		in.whole = message.ProtoReflect().GetUnknown()
		return err
	}
	var header [5]byte
	err := in.transport.ReadMessageHeader(header[:])
	in.compressed, in.left = header[0] != 0, int64(binary.BigEndian.Uint32(header[1:]))
	return err
}

// Read reads the current message as it was sent.
func (in *inbox) Read(p []byte) (int, error) {
	if in.left == 0 {
		return 0, io.EOF
	}
	data, err := in.transport.Read(int(min(int64(len(p)), in.left)))
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	defer data.Free()
	n := data.CopyTo(p)
	in.left -= int64(n)
	return n, err
}

// message returns the current message, decompressed. See [readAll] for receiving.
func (in *inbox) message(receiving func(bytes int64) error, limit int64) ([]byte, error) {
	if in.transport == nil {
		return in.whole, receiving(int64(len(in.whole)))
	}
	if in.left > limit {
		return nil, receiving(in.left)
	}
	if !in.compressed {
		return readAll(in, in.left, limit, receiving)
	}
	compressor := encoding.GetCompressor(in.transport.RecvCompress())
	if compressor == nil {
		return nil, invalid.errorf("the message is compressed, but its grpc-encoding does not say how")
	}
	reader, err := compressor.Decompress(in)
	if err != nil {
		return nil, err
	}
	message, err := readAll(reader, -1, limit, receiving)
	if err == nil && in.left > 0 {
		err = invalid.errorf("%d bytes follow the compressed message", in.left)
	}
	return message, err
}

// receive reads the one message of a call that is no stream. The call takes one of places meanwhile.
func (s *Server) receive(in *inbox, places *budget, receiving func(bytes int64) error, limit int64) (message []byte, err error) {
	if !places.take(1) {
		return nil, overloaded.errorf("%d other calls are still arriving; try again later", places.limit)
	}
	defer places.give(1)
	timeout := time.AfterFunc(s.config.ClientTimeout, func() {
		if in.transport != nil {
			_ = in.transport.WriteStatus(status.Convert(grpcError(s.slowClient()))) // which ends the read
		}
	})
	if err = in.next(); err == nil {
		message, err = in.message(receiving, limit)
	}
	if !timeout.Stop() {
		return nil, s.slowClient()
	}
	return message, receiveError(err)
}

// receiveError gives an outcome to a failure to read a message.
func receiveError(err error) error {
	if outcomeOf(err) != failed {
		return err
	}
	switch status.Code(err) {
	case codes.ResourceExhausted:
		return tooLarge.wrap(err)
	case codes.Canceled, codes.DeadlineExceeded, codes.Unavailable:
		return cancelled.wrap(err)
	}
	return invalid.errorf("reading the message: %v", err)
}

// deflate is the other compression that Triton's clients offer.
type deflate struct{}

func (deflate) Name() string                                 { return "deflate" }
func (deflate) Compress(w io.Writer) (io.WriteCloser, error) { return zlib.NewWriter(w), nil }
func (deflate) Decompress(r io.Reader) (io.Reader, error)    { return zlib.NewReader(r) }

func init() {
	if encoding.GetCompressor(deflate{}.Name()) == nil {
		encoding.RegisterCompressor(deflate{})
	}
}

// smallResponse is the size up to which a response costs no more than its call does.
const smallResponse = 8 << 10

// A countingCodec counts a response until gRPC has sent it, which may be long after its call ended.
type countingCodec struct {
	encoding.CodecV2
	memory *budget
}

func (c countingCodec) Marshal(v any) (mem.BufferSlice, error) {
	message, _ := v.(proto.Message)
	if proto.Size(message) <= smallResponse {
		return c.CodecV2.Marshal(v)
	}
	data, err := proto.Marshal(message)
	if err != nil {
		return nil, err
	}
	// The request had room for it, so it is not refused.
	size := int64(len(data))
	c.memory.used.Add(size)
	sent := onPut(sync.OnceFunc(func() { c.memory.give(size) }))
	runtime.AddCleanup(&data[0], func(sent onPut) { sent() }, sent) // a connection that closes puts nothing back
	return mem.BufferSlice{mem.NewBuffer(&data, sent)}, nil
}

// An onPut is a [mem.BufferPool] that only learns when its one buffer is free.
type onPut func()

func (onPut) Get(size int) *[]byte { return new(make([]byte, size)) }
func (f onPut) Put(*[]byte)        { f() }
