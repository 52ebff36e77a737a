package readat

import (
	"archive/zip"
	"errors"
	"hash/crc32"
	"io"
)

// ZipMagic starts a zip archive.
const ZipMagic = "PK\x03\x04"

// A Zip is an archive's list of members.
type Zip struct {
	Members []*zip.File
	file    *io.SectionReader
}

// OpenZip lists an archive. Its members may have any names, as nothing is extracted.
func OpenZip(file *io.SectionReader) (*Zip, error) {
	r, err := zip.NewReader(file, file.Size())
	if err != nil && !errors.Is(err, zip.ErrInsecurePath) {
		return nil, err
	}
	return &Zip{r.File, file}, nil
}

// Open returns a member whose checksum holds. A stored one is read in place. A compressed
// one is unpacked into memory, so the caller must first bound the size that it claims.
func (z *Zip) Open(member *zip.File) (*io.SectionReader, error) {
	if member.Method == zip.Store {
		return z.inPlace(member)
	}
	r, err := member.Open()
	if err != nil {
		return nil, err
	}
	defer r.Close()
	return inMemory(r)
}

func (z *Zip) inPlace(member *zip.File) (*io.SectionReader, error) {
	start, err := member.DataOffset()
	if err != nil || start > z.file.Size() || member.UncompressedSize64 > uint64(z.file.Size()-start) {
		return nil, errors.New("it does not lie within the file")
	}
	size := int64(member.UncompressedSize64)
	// torch.serialization.set_crc32_options(False) leaves the checksums zero.
	if member.CRC32 != 0 {
		sum, buffer := crc32.NewIEEE(), make([]byte, min(size+1, 1<<18))
		if _, err := io.CopyBuffer(sum, io.NewSectionReader(z.file, start, size), buffer); err != nil {
			return nil, err
		}
		if sum.Sum32() != member.CRC32 {
			return nil, zip.ErrChecksum
		}
	}
	return io.NewSectionReader(z.file, start, size), nil
}
