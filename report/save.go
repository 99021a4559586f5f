package report

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/herdlab/herdlab/internal/render"
	"github.com/herdlab/herdlab/results"
)

// PageName is the name of the HTML report in a run's folder.
const PageName = "report.html"

// ErrExists is wrapped by the error for a save that would replace something.
var ErrExists = errors.New("already exists")

// CheckSave reports whether Save would be refused, and leaves nothing behind.
// Call it before a run starts, so that a bad folder costs no time.
func CheckSave(dir string, replace bool) error {
	return CheckFiles(dir, replace, results.FileName, PageName)
}

// Save writes a run and its HTML report into dir, which it makes if need be.
func Save(dir string, run *results.Run, replace bool) error {
	var page bytes.Buffer
	rendered := make(chan error)
	go func() { rendered <- Write(&page, run, render.HTML, Options{}) }()
	record, err := run.Encode()
	if err = errors.Join(err, <-rendered); err != nil {
		return err
	}
	return SaveFiles(dir, replace, map[string][]byte{results.FileName: record, PageName: page.Bytes()})
}

// CheckFiles is CheckSave for SaveFiles.
func CheckFiles(dir string, replace bool, names ...string) error {
	nearest := filepath.Clean(dir)
	info, err := os.Stat(nearest)
	for err != nil && nearest != filepath.Dir(nearest) {
		nearest = filepath.Dir(nearest)
		info, err = os.Stat(nearest)
	}
	if err == nil && !info.IsDir() {
		return fmt.Errorf("cannot save in %s: %s is a file, not a folder", dir, nearest)
	}
	for _, name := range names {
		path := filepath.Join(dir, name)
		if info, err := os.Lstat(path); err == nil && info.IsDir() {
			return fmt.Errorf("cannot save in %s: %s is a folder", dir, path)
		} else if err == nil && !replace {
			return fmt.Errorf("%s %w", path, ErrExists)
		}
	}
	probe, err := stage(nearest)
	if err != nil {
		return cannotSave(dir, err)
	}
	return os.Remove(probe)
}

// SaveFiles writes a record and its report, by name, into dir. It touches no
// other file there, and replaces none unless told to.
//
// A new folder appears whole or not at all. In one that exists, each file is
// whole, and the report never belongs to another record than the one beside it.
func SaveFiles(dir string, replace bool, files map[string][]byte) error {
	names := slices.Sorted(maps.Keys(files))
	if err := CheckFiles(dir, replace, names...); err != nil {
		return err
	}
	home := filepath.Clean(dir)
	_, err := os.Stat(home)
	isNew := errors.Is(err, fs.ErrNotExist)
	if isNew {
		home = filepath.Dir(home)
	}
	if err := os.MkdirAll(home, 0o777); err != nil {
		return cannotSave(dir, err)
	}
	staging, err := stage(home)
	if err != nil {
		return cannotSave(dir, err)
	}
	defer os.RemoveAll(staging)
	for name, data := range files {
		if err := results.WriteFile(filepath.Join(staging, name), data); err != nil {
			return cannotSave(dir, err)
		}
	}
	if isNew {
		return cannotSave(dir, os.Rename(staging, filepath.Clean(dir)))
	}
	if i := slices.Index(names, PageName); i >= 0 && len(names) > 1 {
		names = append(slices.Delete(names, i, i+1), PageName)
		if err := os.Remove(filepath.Join(dir, PageName)); !errors.Is(err, fs.ErrNotExist) && err != nil {
			return cannotSave(dir, err)
		}
	}
	for _, name := range names {
		if err := os.Rename(filepath.Join(staging, name), filepath.Join(dir, name)); err != nil {
			return cannotSave(dir, err)
		}
	}
	return nil
}

// stage makes a hidden folder, with the permissions of an ordinary one.
func stage(parent string) (string, error) {
	path := filepath.Join(parent, ".saving-"+rand.Text()[:8])
	return path, os.Mkdir(path, 0o777)
}

// cannotSave names the user's folder in place of the hidden one.
func cannotSave(dir string, err error) error {
	if err == nil {
		return nil
	}
	if cause := errors.Unwrap(err); cause != nil {
		err = cause
	}
	return fmt.Errorf("cannot save in %s: %w", dir, err)
}
