package hdf5

import (
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/lstmrt/lstmrt/internal/floats"
)

// The classes of data layout.
const (
	layoutCompact    = 0
	layoutContiguous = 1
	layoutChunked    = 2
	layoutVirtual    = 3
)

const (
	layoutVersion = 3
	blockSize     = 1 << 18 // bytes read at a time
)

var errUnwritten = errors.New("the dataset was created, but some or all of its values were never written")

// Data returns a dataset's array. Its shape is only what the header claims until its values have been read.
func (o *Object) Data() (*Data, error) {
	if !o.IsDataset() {
		return nil, fmt.Errorf("%q is not a dataset", o.path)
	}
	d, err := o.data()
	return d, at(o.path, err)
}

func (o *Object) data() (*Data, error) {
	datatype, err := o.message(msgDatatype)
	if err != nil {
		return nil, err
	}
	dataspace, err := o.message(msgDataspace)
	if err != nil {
		return nil, err
	}
	d, err := o.file.newData(strconv.Quote(o.path), datatype, dataspace)
	if err != nil {
		return nil, err
	}
	if d.datatype.class == classOpaque && d.datatype.size == floats.BFloat16.Size() && o.markedBFloat16() {
		d.datatype.float = floats.BFloat16
	}
	d.storage = func() (storage, error) { return o.locate(d) }
	return d, nil
}

// markedBFloat16 recognises the way of Keras 3, for a type that h5py does not know.
func (o *Object) markedBFloat16() bool {
	mark, err := o.Attr("dtype")
	if err != nil {
		return false
	}
	name, _ := mark.Text()
	return name == string(floats.BFloat16)
}

func (o *Object) locate(d *Data) (storage, error) {
	const gather = "copy the values into an ordinary dataset"
	if o.header.find(msgExternalFiles) != nil {
		return nil, unsupported("external storage", gather)
	}
	c := o.header.find(msgLayout).cursor()
	switch version, class := c.u8(), c.u8(); {
	case version > layoutVersion && class == layoutVirtual:
		return nil, unsupported("a virtual dataset", gather)
	case version != layoutVersion:
		return nil, unsupported(fmt.Sprint("data layout version ", version), resave)
	case class == layoutCompact:
		return d.inHeader(c.bytes(c.u16()))
	case class == layoutContiguous:
		return d.contiguous(extent{c.u64(), c.u64()})
	case class == layoutChunked:
		return o.chunked(d, c)
	default:
		return nil, damaged("data layout class %d does not exist", class)
	}
}

func (d *Data) inHeader(values []byte) (storage, error) {
	if len(values) < d.byteSize() {
		return nil, damaged("shape %v needs %d bytes, but %d are stored", d.Shape, d.byteSize(), len(values))
	}
	return func(put sink) error { return put(0, slices.Clone(values[:d.byteSize()])) }, nil
}

func (d *Data) contiguous(values extent) (storage, error) {
	if values.address == undefined {
		return nil, errUnwritten
	}
	if values.size != uint64(d.byteSize()) {
		return nil, damaged("shape %v needs %d bytes, but %d are stored", d.Shape, d.byteSize(), values.size)
	}
	return func(put sink) error {
		size := d.datatype.size
		step := min(d.count, max(1, blockSize/size))
		block := make([]byte, step*size)
		for index := 0; index < d.count; index += step {
			run := block[:min(step, d.count-index)*size]
			if err := d.file.readInto(run, values.address+uint64(index*size)); err != nil {
				return err
			}
			if err := put(index, run); err != nil {
				return err
			}
		}
		return nil
	}, d.file.check("the dataset", values.address, values.size)
}
