package hdf5

import "fmt"

// The kinds of message in an object header.
const (
	msgDataspace     = 0x01
	msgLinkInfo      = 0x02
	msgDatatype      = 0x03
	msgFillValue     = 0x05
	msgLink          = 0x06
	msgExternalFiles = 0x07
	msgLayout        = 0x08
	msgFilters       = 0x0b
	msgAttribute     = 0x0c
	msgContinuation  = 0x10
	msgSymbolTable   = 0x11
	msgLastDefined   = 0x17
)

const (
	headerPrefixSize  = 16
	messagePrefixSize = 8
	maxMessages       = 1<<16 - 1
	flagShared        = 2    // the message only points to the real one
	flagEssential     = 0x80 // a reader that does not know the message must refuse the object
)

// A header is all that the file records of one group or dataset.
type header struct {
	address  uint64
	names    uint64 // how many hard links lead here
	messages []message

	// Filled when first needed.
	links      map[string]link
	attributes map[string]attribute
}

type message struct {
	kind, flags int
	data        []byte
}

func (m *message) cursor() *cursor { return &cursor{data: m.data} }

type extent struct{ address, size uint64 }

func (h *header) find(kind int) *message {
	for i := range h.messages {
		if h.messages[i].kind == kind {
			return &h.messages[i]
		}
	}
	return nil
}

func (f *file) header(address uint64) (*header, error) {
	if h := f.headers[address]; h != nil {
		return h, nil
	}
	c, err := f.structure("an object header", address, headerPrefixSize, "")
	if err != nil {
		return nil, err
	}
	if string(c.data[:4]) == "OHDR" {
		return nil, unsupported(`a version 2 object header, as from track_order=True or libver="latest"`, resave)
	}
	if c.u8() != 1 {
		return nil, damaged("an object header is missing at %d", address)
	}
	c.skip(3)
	h := &header{address: address, names: c.u32()}
	blocks := []extent{{address + headerPrefixSize, c.u32()}}
	for i := 0; i < len(blocks); i++ {
		more, err := f.readMessages(h, blocks[i])
		if err != nil {
			return nil, err
		}
		blocks = append(blocks, more...)
	}
	f.headers[address] = h
	return h, nil
}

// readMessages adds one block's messages to h, and returns the blocks that continue it.
func (f *file) readMessages(h *header, block extent) (more []extent, err error) {
	c, err := f.structure("an object header", block.address, block.size, "")
	if err != nil {
		return nil, err
	}
	for len(c.data) >= messagePrefixSize {
		if len(h.messages) == maxMessages {
			return nil, damaged("the object header at %d has over %d messages", h.address, maxMessages)
		}
		kind, size, flags := c.u16(), c.u16(), c.u8()
		c.skip(3)
		if kind > msgLastDefined && flags&flagEssential != 0 {
			return nil, unsupported(fmt.Sprint("header message type ", kind), resave)
		}
		m := message{kind, flags, c.bytes(size)}
		h.messages = append(h.messages, m)
		if kind == msgContinuation {
			next := m.cursor()
			more = append(more, extent{next.u64(), next.u64()})
		}
	}
	return more, c.err("an object header")
}
