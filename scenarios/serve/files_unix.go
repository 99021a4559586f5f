//go:build unix

package serve

import "syscall"

// openFiles returns how many descriptors the process may have.
func openFiles() int {
	limit := syscall.Rlimit{Cur: 1 << 20}
	_ = syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) // it fails only for an unknown resource
	return int(min(limit.Cur, 1<<20))
}
