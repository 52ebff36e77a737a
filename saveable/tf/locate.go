package tf

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"regexp"
	"strconv"
	"strings"

	"github.com/lstmrt/lstmrt/internal/bundle"
	"github.com/lstmrt/lstmrt/internal/hostfs"
	"github.com/lstmrt/lstmrt/internal/readat"
)

const (
	stateFile      = "checkpoint" // it names a directory's latest checkpoint
	savedModelFile = "saved_model.pb"
)

var (
	errNoCheckpoint = errors.New("no TensorFlow checkpoint")

	memberSuffix = regexp.MustCompile(`\.(index|meta|data-\d{5}-of-\d{5})$`)
	v1Suffix     = regexp.MustCompile(`^(-\d{5}-of-\d{5})?$`)
	latestLine   = regexp.MustCompile(`(?m)^\W*model_checkpoint_path\s*:\s*["']([^\r\n]*)["']`)
)

// locateWithGraph is [Locate] with the name of the graph's file, and takes a SavedModel too.
func locateWithGraph(fsys fs.FS, name string) (prefix, graph string, err error) {
	dir := name
	if path.Base(name) == savedModelFile {
		dir = path.Dir(name)
	}
	prefix, graph = path.Join(dir, "variables/variables"), path.Join(dir, savedModelFile)
	if readat.IsFile(fsys, graph) && readat.IsFile(fsys, prefix+".index") {
		return prefix, graph, hostfs.Beside(fsys, graph, prefix+".index")
	}
	prefix, err = Locate(fsys, name)
	return prefix, prefix + ".meta", err
}

// Locate returns the prefix of the checkpoint that a user's name stands for, object-based or not.
func Locate(fsys fs.FS, name string) (string, error) {
	if readat.IsFile(fsys, name+".index") {
		return name, nil
	}
	if info, err := fs.Stat(fsys, name); err == nil && info.IsDir() {
		return locateIn(fsys, name)
	}
	if path.Base(name) == stateFile && len(latest(fsys, path.Dir(name))) > 0 {
		return locateIn(fsys, path.Dir(name))
	}
	// A checkpoint that lacks its index is still one, and opening it says what is missing.
	prefix := memberSuffix.ReplaceAllString(name, "")
	members := 0
	entries, _ := fs.ReadDir(fsys, path.Dir(name))
	for _, e := range entries {
		file := path.Join(path.Dir(name), e.Name())
		suffix, ok := strings.CutPrefix(file, prefix)
		switch {
		case !ok:
		case v1Suffix.MatchString(suffix) && bundle.IsTable(fsys, file):
			return "", fmt.Errorf("%q is a checkpoint in the V1 format, which is not supported; restore it in TensorFlow 1 and save it again with tf.train.Saver", file)
		case suffix != "" && memberSuffix.FindString(suffix) == suffix:
			members++
		}
	}
	// A lone file that merely has such a name may be of another format.
	if readat.IsFile(fsys, name) && !strings.Contains(name[len(prefix):], "data") && !bundle.IsTable(fsys, name) {
		members--
	}
	if members < 1 {
		return "", fmt.Errorf("%q is %w: give its prefix, one of its files or its directory", name, errNoCheckpoint)
	}
	return prefix, nil
}

func locateIn(fsys fs.FS, dir string) (string, error) {
	entries, err := fs.ReadDir(fsys, dir)
	if err != nil {
		return "", fmt.Errorf("%w: %w", errNoCheckpoint, err)
	}
	var present []string
	for _, e := range entries {
		if prefix, ok := strings.CutSuffix(e.Name(), ".index"); ok && !strings.HasPrefix(prefix, "._") {
			present = append(present, prefix)
		}
	}
	named := latest(fsys, dir)
	for _, name := range named {
		prefix := path.Join(dir, name)
		if readat.IsFile(fsys, prefix+".index") {
			return prefix, hostfs.Beside(fsys, path.Join(dir, stateFile), prefix+".index")
		}
		if bundle.IsTable(fsys, prefix) {
			return Locate(fsys, prefix)
		}
	}
	switch {
	case len(named) > 0:
		return "", fmt.Errorf("%q names %q as the latest checkpoint, but its .index is not there; give the prefix of one that is: %q",
			path.Join(dir, stateFile), path.Base(named[0]), present)
	case len(present) == 1:
		return Locate(fsys, path.Join(dir, present[0]))
	case len(present) > 1:
		return "", fmt.Errorf("no %s file in %q names the latest checkpoint; give the prefix of one: %q", stateFile, dir, present)
	}
	return "", fmt.Errorf("the directory %q holds %w", dir, errNoCheckpoint)
}

// latest returns the prefixes that a directory's state file may mean. All lie
// within the directory, wherever the file says that it once was.
func latest(fsys fs.FS, dir string) []string {
	const limit = 1 << 16
	if !readat.IsFile(fsys, path.Join(dir, stateFile)) {
		return nil // opening a pipe would wait for ever
	}
	f, err := fsys.Open(path.Join(dir, stateFile))
	if err != nil {
		return nil
	}
	defer f.Close()
	text, _ := io.ReadAll(io.LimitReader(f, limit))
	line := latestLine.FindStringSubmatch(string(text))
	if line == nil {
		return nil
	}
	// TensorFlow escapes the path. People who edit it do not.
	unescaped, _ := strconv.Unquote(`"` + strings.ReplaceAll(line[1], `\'`, "'") + `"`)
	var names []string
	for _, spelling := range []string{unescaped, line[1]} {
		full := path.Clean(strings.ReplaceAll(spelling, `\`, "/"))
		for _, name := range []string{full, path.Base(full)} {
			if fs.ValidPath(name) && name != "." {
				names = append(names, name)
			}
		}
	}
	return names
}
