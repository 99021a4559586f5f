package store

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"sync"
)

// ErrExists is wrapped by the error for a save that would replace something.
var ErrExists = errors.New("already exists")

// Save writes a record and its HTML page into dir, as SaveFiles does. Value is
// encoded while writePage runs, so writePage must not change it. It may be nil.
func Save(dir string, replace bool, kind Kind, value any, writePage func(io.Writer) error) error {
	var page bytes.Buffer
	var pageErr error
	var writing sync.WaitGroup
	if writePage != nil {
		writing.Go(func() { pageErr = writePage(&page) })
	}
	record, err := Encode(kind, value)
	writing.Wait()
	if err = errors.Join(err, pageErr); err != nil {
		return err
	}
	files := map[string][]byte{kinds[kind].file: record}
	if writePage != nil {
		files[PageFile] = page.Bytes()
	}
	return SaveFiles(dir, replace, files)
}

// CheckSave reports whether Save would be refused, and leaves nothing behind.
// Call it before a run starts, so that a bad folder costs no time.
func CheckSave(dir string, replace bool, kind Kind) error {
	return CheckFiles(dir, replace, kinds[kind].file, PageFile)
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
	_, remove, err := makeStaging(nearest)
	if err != nil {
		return fmt.Errorf("cannot save in %s: %w", dir, withoutPath(err))
	}
	remove()
	return nil
}

// SaveFiles writes files, by name, into dir, which it makes if need be. It
// touches no other file there, and replaces none unless told to.
//
// A new folder appears whole or not at all. In one that exists, each file is
// whole, and the page never belongs to another record than the one beside it.
func SaveFiles(dir string, replace bool, files map[string][]byte) error {
	if err := CheckFiles(dir, replace, slices.Sorted(maps.Keys(files))...); err != nil {
		return err
	}
	if err := stageAndMove(filepath.Clean(dir), files); err != nil {
		return fmt.Errorf("cannot save in %s: %w", dir, withoutPath(err))
	}
	return nil
}

func stageAndMove(dir string, files map[string][]byte) error {
	_, err := os.Stat(dir)
	isNew := errors.Is(err, fs.ErrNotExist)
	parent := dir
	if isNew {
		parent = filepath.Dir(dir)
	}
	if err := os.MkdirAll(parent, 0o777); err != nil {
		return err
	}
	staging, remove, err := makeStaging(parent)
	if err != nil {
		return err
	}
	defer remove()
	for name, data := range files {
		if err := writeSynced(filepath.Join(staging, name), data); err != nil {
			return err
		}
	}
	if isNew {
		return os.Rename(staging, dir)
	}
	names := slices.Sorted(maps.Keys(files))
	if i := slices.Index(names, PageFile); i >= 0 && len(names) > 1 {
		// The old page goes first and the new one comes last.
		names = append(slices.Delete(names, i, i+1), PageFile)
		if err := os.Remove(filepath.Join(dir, PageFile)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	for _, name := range names {
		if err := os.Rename(filepath.Join(staging, name), filepath.Join(dir, name)); err != nil {
			return err
		}
	}
	return nil
}

// WriteFile puts data at path whole or not at all, even if the process is
// killed. It replaces what is there, and makes the folder if need be.
func WriteFile(path string, data []byte) error {
	return SaveFiles(filepath.Dir(path), true, map[string][]byte{filepath.Base(path): data})
}

var stagingName = regexp.MustCompile(`^\.saving-[A-Z2-7]{8}$`)

// makeStaging makes a folder to save in, inside a hidden one that this process holds until
// it calls remove. It first removes those in parent that no process holds any more.
func makeStaging(parent string) (dir string, remove func(), err error) {
	entries, _ := os.ReadDir(parent) // a folder may be writable and not readable
	for _, entry := range entries {
		if entry.IsDir() && stagingName.MatchString(entry.Name()) {
			removeUnlessHeld(filepath.Join(parent, entry.Name()))
		}
	}
	for {
		hidden := filepath.Join(parent, ".saving-"+rand.Text()[:8])
		if err := os.Mkdir(hidden, 0o777); err != nil {
			return "", nil, err
		}
		held, err := hold(hidden)
		remove := func() {
			_ = held.Close() // it is nil after an error
			_ = os.RemoveAll(hidden)
		}
		dir := filepath.Join(hidden, "new")
		if err == nil {
			err = os.Mkdir(dir, 0o777)
		}
		if err == nil {
			return dir, remove, nil
		}
		remove()
		if !errors.Is(err, fs.ErrNotExist) { // or another process removed it before it was held
			return "", nil, err
		}
	}
}

func writeSynced(path string, data []byte) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	return cmp.Or(err, file.Sync(), file.Close())
}

// withoutPath drops the hidden folder's name from an error of package os.
func withoutPath(err error) error { return cmp.Or(errors.Unwrap(err), err) }
