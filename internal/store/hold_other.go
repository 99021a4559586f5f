//go:build !unix

package store

import "os"

// hold marks a folder as in use, until the file is closed or the process ends.
func hold(dir string) (*os.File, error) { return os.Open(dir) }

// removeUnlessHeld relies on Windows, which does not rename a folder that is open.
func removeUnlessHeld(dir string) {
	if os.Rename(dir, dir+"-left") == nil {
		_ = os.RemoveAll(dir + "-left")
	}
}
