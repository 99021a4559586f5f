//go:build unix

package process

import (
	"errors"
	"os/exec"
	"syscall"
)

// Shell returns the arguments that have the system's shell run a line.
func Shell(line string) []string { return []string{"sh", "-c", line} }

// IsClosedPipe reports whether a write failed because the program that was reading has gone.
func IsClosedPipe(err error) bool { return errors.Is(err, syscall.EPIPE) }

// startGroup starts cmd in a process group of its own.
func startGroup(cmd *exec.Cmd) (kill func(), err error) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	// The only error is that the group has already gone.
	return func() { _ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }, cmd.Start()
}

func askToStop(cmd *exec.Cmd) bool { return syscall.Kill(-cmd.Process.Pid, syscall.SIGTERM) == nil }
