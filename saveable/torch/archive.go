package torch

import (
	"archive/zip"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"

	"github.com/lstmrt/lstmrt/internal/pickle"
	"github.com/lstmrt/lstmrt/internal/readat"
)

// An archive is the zip file that torch.save writes since PyTorch 1.6.
type archive struct {
	zip     *readat.Zip
	members map[string]*zip.File // by their paths within the archive's one folder
	// inflatable counts the bytes that compressed members may still grow to.
	inflatable uint64
}

// programs lists members that mark an archive of code, with what it is.
var programs = []struct{ member, what string }{
	{"constants.pkl", "a TorchScript program; save its weights with torch.save(torch.jit.load(FILE).state_dict(), OUT)"},
	{"archive_format", exportedProgram},
	{"serialized_exported_program.json", exportedProgram},
	{".data/extern_modules", "a torch.package archive; load the model from it, and save its weights with torch.save(model.state_dict(), OUT)"},
}

const exportedProgram = "a torch.export program; save its weights with torch.save(torch.export.load(FILE).state_dict, OUT)"

// openArchive returns nil for a zip file that PyTorch did not write.
func openArchive(file *io.SectionReader) (*archive, error) {
	z, err := readat.OpenZip(file)
	if err != nil {
		return nil, damaged(err)
	}
	a := &archive{zip: z, members: map[string]*zip.File{}, inflatable: uint64(maxExpansion*file.Size() + freeExpansion)}
	for _, member := range z.Members {
		folder, name, nested := strings.Cut(member.Name, "/")
		if !nested {
			name = folder
		}
		a.members[name] = member
	}
	if a.members["data.pkl"] == nil && a.program() == "" {
		return nil, nil
	}
	return a, nil
}

func (a *archive) program() string {
	for _, p := range programs {
		if a.members[p.member] != nil {
			return p.what
		}
	}
	return ""
}

func readArchive(file *io.SectionReader) (any, error) {
	a, err := openArchive(file)
	switch {
	case err != nil:
		return nil, err
	case a == nil:
		return nil, errors.New("the zip archive has no data.pkl, so torch.save did not write it")
	case a.program() != "":
		return nil, fmt.Errorf("the file is %s, or export the model to ONNX", a.program())
	}
	bigEndian, err := a.bigEndian()
	if err != nil {
		return nil, err
	}
	data, err := a.open("data.pkl")
	if err != nil {
		return nil, damaged(err)
	}
	storages := map[string]*storage{}
	d := pickle.NewDecoder(data, data.Size())
	d.Resolve = func(id any) (any, error) {
		key, class, err := parseStorageID(id)
		if err == nil && storages[key] == nil {
			open := sync.OnceValues(func() (*io.SectionReader, error) { return a.open("data/" + key) })
			storages[key] = &storage{class.elementType, bigEndian, open}
		}
		return storages[key], err
	}
	return decode(d)
}

func (a *archive) bigEndian() (bool, error) {
	if a.members["byteorder"] == nil {
		return false, nil
	}
	data, err := a.open("byteorder")
	if err != nil {
		return false, damaged(err)
	}
	order, _ := io.ReadAll(io.LimitReader(data, 8))
	if string(order) != "big" && string(order) != "little" {
		return false, damaged(fmt.Errorf("its byte order is %q", order))
	}
	return string(order) == "big", nil
}

// open returns a member whose checksum holds.
func (a *archive) open(name string) (*io.SectionReader, error) {
	member := a.members[name]
	if member == nil {
		return nil, fmt.Errorf("the member %q is missing", name)
	}
	data, err := a.contents(member)
	if err != nil {
		return nil, fmt.Errorf("the member %q: %w", name, err)
	}
	return data, nil
}

func (a *archive) contents(member *zip.File) (*io.SectionReader, error) {
	// PyTorch compresses nothing, but reads archives that were unpacked and zipped again.
	if member.Method != zip.Store {
		if member.UncompressedSize64 > a.inflatable {
			return nil, errExpansion
		}
		a.inflatable -= member.UncompressedSize64
	}
	return a.zip.Open(member)
}
