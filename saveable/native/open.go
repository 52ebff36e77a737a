package native

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"strconv"

	"github.com/lstmrt/lstmrt/internal/tensorfile"
)

// open reads a file, and checks its container, version and checksums. Unless it is
// asked for, the training state is neither read nor checked, and its values are zeros.
func open(f fs.File, withState bool) (*tensorfile.File, error) {
	data, read, err := readHeader(f)
	if err != nil {
		return nil, err
	}
	file, err := tensorfile.Parse(data)
	if err != nil {
		return nil, err
	}
	// A newer version may have another layout, so this comes first.
	if err := checkVersion(file.Metadata); err != nil {
		return nil, err
	}
	state, err := locateState(file, len(data))
	if err != nil {
		return nil, err
	}
	unread := span{len(data), len(data)}
	if !withState {
		unread = state
	}
	if err := readAround(f, data, read, unread); err != nil {
		return nil, err
	}
	switch {
	case !intact(data, file.Metadata[checksumKey], state):
		return nil, errors.New("its checksum does not match, so it was damaged or edited; copy or save the file again")
	case withState && hasState(file) && hash(data[state.start:state.end]) != file.Metadata[stateChecksumKey]:
		return nil, errors.New("the checksum of its training state does not match, so that was damaged or edited; copy or save the file again (the weights are sound, and still run)")
	}
	return file, nil
}

func checkVersion(metadata map[string]string) error {
	stored, err := strconv.Atoi(metadata[versionKey])
	switch {
	case !isNative(metadata):
		return errors.New("it is a safetensors file, but no .lstm file")
	case err != nil || stored < 1:
		return fmt.Errorf("its format version %.20q is damaged; copy or save the file again", metadata[versionKey])
	case stored > version:
		return fmt.Errorf("it has format version %d, and this release reads up to version %d; use a newer release of lstmrt", stored, version)
	}
	return nil
}

func hasState(file *tensorfile.File) bool { return file.Metadata[optimizerKey] != "" }

// lengthSize is the bytes at the start of a file that give its header's length.
const lengthSize = 8

// readHeader returns room for the whole file, and how much of it is read.
func readHeader(f fs.File) (data []byte, read int, err error) {
	info, err := f.Stat()
	if err != nil {
		return nil, 0, err
	}
	if info.Size() < 0 || info.Size() > math.MaxInt {
		return nil, 0, fmt.Errorf("its %d bytes cannot be addressed", info.Size())
	}
	data = make([]byte, info.Size())
	if _, err := io.ReadFull(f, data[:min(lengthSize, len(data))]); err != nil || len(data) < lengthSize {
		return data, len(data), err
	}
	read = lengthSize + int(min(binary.LittleEndian.Uint64(data), uint64(len(data)-lengthSize)))
	_, err = io.ReadFull(f, data[lengthSize:read])
	return data, read, err
}

// readAround fills data from an offset on, but for a span. Files in an archive cannot seek.
func readAround(f fs.File, data []byte, from int, unread span) error {
	_, err := io.ReadFull(f, data[from:unread.start])
	if s, ok := f.(io.Seeker); ok && err == nil {
		_, err = s.Seek(int64(unread.end), io.SeekStart)
	} else if err == nil {
		_, err = io.CopyN(io.Discard, f, int64(unread.end-unread.start))
	}
	_, last := io.ReadFull(f, data[unread.end:])
	return cmp.Or(err, last)
}

// locateState finds the values of the training state in a file of some length, from its header alone.
func locateState(file *tensorfile.File, length int) (span, error) {
	tensors := file.Below(statePrefix)
	if !hasState(file) || len(tensors) == 0 {
		return span{length, length}, nil
	}
	state, size := span{length, 0}, 0
	for _, t := range tensors {
		state, size = span{min(state.start, t.Start), max(state.end, t.End)}, size+t.End-t.Start
	}
	if size != state.end-state.start {
		return span{}, errors.New("other tensors lie among those of its training state, so it was damaged or edited; copy or save the file again")
	}
	return state, nil
}
