package hostfs

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
)

// Beside refuses a file that a symbolic link takes outside the folder of the model's
// main file. If that is a link too, as in a download cache, its target's folder also counts.
// File systems other than [FS] set their own bounds.
func Beside(fsys fs.FS, main, name string) error {
	if _, onHost := fsys.(FS); !onHost {
		return nil
	}
	folder, _ := filepath.Split(main)
	folder, errFolder := resolve(folder + ".")
	mainTarget, errMain := resolve(main)
	target, err := resolve(name)
	if err := errors.Join(errFolder, errMain, err); err != nil {
		return err
	}
	for _, root := range []string{folder, filepath.Dir(mainTarget)} {
		if below, err := filepath.Rel(root, target); err == nil && filepath.IsLocal(below) {
			return nil
		}
	}
	return fmt.Errorf("a symbolic link takes %q outside the folder of %q; put a copy of the file there, as cp -L makes", name, main)
}

// resolve returns an absolute path with no link in it.
func resolve(path string) (string, error) {
	path, err := filepath.EvalSymlinks(path)
	if err != nil || filepath.IsAbs(path) {
		return path, err
	}
	// The working directory's own name may have links in it, which a leading ".." does not undo.
	here, err := filepath.Abs(".")
	if err == nil {
		here, err = filepath.EvalSymlinks(here)
	}
	return filepath.Join(here, path), err
}
