package process

import (
	"errors"
	"os/exec"
	"syscall"

	"golang.org/x/sys/windows"
)

// startGroup starts cmd in a job of its own.
func startGroup(cmd *exec.Cmd) (kill func(), err error) {
	if line, ok := cmdLine(cmd.Args); ok {
		cmd.SysProcAttr = &syscall.SysProcAttr{CmdLine: line}
	}
	job, err := windows.CreateJobObject(nil, nil)
	if err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		_ = windows.CloseHandle(job)
		return nil, err
	}
	// This fails if the process has already ended, and then there is nothing to assign.
	_ = cmd.Process.WithHandle(func(process uintptr) {
		_ = windows.AssignProcessToJobObject(job, windows.Handle(process))
	})
	return func() {
		_ = windows.TerminateJobObject(job, 1)
		_ = cmd.Process.Kill()
		_ = windows.CloseHandle(job)
	}, nil
}

// Shell returns the arguments that have the system's shell run a line.
func Shell(line string) []string { return []string{"cmd", "/C", line} }

// IsClosedPipe reports whether a write failed because the program that was reading has gone.
func IsClosedPipe(err error) bool {
	return errors.Is(err, windows.ERROR_NO_DATA) || errors.Is(err, windows.ERROR_BROKEN_PIPE)
}

// Windows has no signal that asks any program to stop.
func askToStop(*exec.Cmd) bool { return false }
