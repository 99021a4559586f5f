//go:build unix

package store

import (
	"os"
	"syscall"
)

// hold marks a folder as in use, until the file is closed or the process ends.
func hold(dir string) (*os.File, error) {
	file, err := os.Open(dir)
	if err == nil {
		_ = syscall.Flock(int(file.Fd()), syscall.LOCK_SH) // where this fails, removeUnlessHeld's does too
	}
	return file, err
}

func removeUnlessHeld(dir string) {
	file, err := os.Open(dir)
	if err != nil {
		return
	}
	defer file.Close()
	if syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) == nil {
		_ = os.RemoveAll(dir)
	}
}
