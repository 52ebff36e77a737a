package lstmrt

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"regexp"
	"strings"

	"github.com/lstmrt/lstmrt/internal/readat"
)

const (
	readable     = "lstmrt reads Keras, PyTorch, safetensors and ONNX files, TensorFlow checkpoints, HDF5 parameter groups and .lstm files"
	giveOriginal = "give the checkpoint, SavedModel or Keras file that it was made from"
)

// mistakes lists the files that people give in place of a model, by a pattern for
// their first bytes, each of which counts as the character of that number.
var mistakes = []struct {
	head *regexp.Regexp
	what string
}{
	{regexp.MustCompile(`^version https://git-lfs`), "a Git LFS pointer; fetch the file itself with git lfs pull"},
	{regexp.MustCompile(`^\x93NUMPY`), "a NumPy array, which is data and no model; " + readable},
	{regexp.MustCompile(`(?s)^(\x1f\x8b|BZh|\xfd7zXZ|\x28\xb5\x2f\xfd|7z\xbc\xaf|Rar!|.{257}ustar)`), "an archive, or compressed with gzip or the like; unpack it first"},
	{regexp.MustCompile(`(?s)^.{4}TFL3`), "a TensorFlow Lite model, which is not supported; " + giveOriginal},
	// A node, its name, and then its op.
	{regexp.MustCompile(`^\n[\x80-\xff]*[\x00-\x7f]\n[\x80-\xff]*[\x00-\x7f][\w./-]+\x12[\x01-\x7f][A-Z]`), "a TensorFlow frozen graph, which is not supported; " + giveOriginal},
	{regexp.MustCompile(`^(node|meta_info_def) \{`), "a TensorFlow graph in text form, which is not supported; " + giveOriginal},
	{regexp.MustCompile(`^(\xef\xbb\xbf)?\s*<`), "a web page or XML, as a failed download leaves; download the model again"},
	{regexp.MustCompile(`^(\xef\xbb\xbf)?\s*[{\[]`), "JSON, such as an input or a model's architecture without its weights; give the file that holds the weights"},
}

// unreadable says what a name that no format matches stands for.
func unreadable(fsys fs.FS, name string) error {
	info, err := fs.Stat(fsys, name)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf("there is no model %q, as a file or as the prefix of a checkpoint's %q: %w", name, name+".index", fs.ErrNotExist)
	case err != nil:
		return err
	case info.IsDir():
		return fmt.Errorf("the directory %q holds no checkpoint and no SavedModel; name the model's file", name)
	case info.Size() == 0:
		return fmt.Errorf("%q is empty; copy or save the model again", name)
	}
	file, err := readat.Open(fsys, name)
	if err != nil {
		return err
	}
	defer file.Close()
	const longestPattern = 512
	head, err := io.ReadAll(io.LimitReader(file, longestPattern))
	if err != nil {
		return err
	}
	var text strings.Builder
	for _, b := range head {
		text.WriteRune(rune(b))
	}
	for _, m := range mistakes {
		if m.head.MatchString(text.String()) {
			return fmt.Errorf("%q looks to be %s", name, m.what)
		}
	}
	if strings.HasPrefix(text.String(), "PK") {
		return fmt.Errorf("%q looks to be %s", name, describeZip(file))
	}
	return fmt.Errorf("%q is damaged, or in no known format; %s", name, readable)
}

func describeZip(file *readat.File) string {
	archive, err := readat.OpenZip(file.SectionReader)
	switch {
	case err != nil || len(archive.Members) == 0:
		return "a zip archive that is cut short or damaged; copy it again"
	case strings.HasSuffix(archive.Members[0].Name, ".npy"):
		return "a .npz archive, which is data and no model; " + readable
	}
	return fmt.Sprintf("a zip archive that holds %q, and no .keras or PyTorch file itself; unpack it first", archive.Members[0].Name)
}
