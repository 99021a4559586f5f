package audit

import (
	"os/exec"
	"sync"

	"golang.org/x/sys/windows"
)

// startGroup starts cmd in a job of its own, which end terminates.
func startGroup(cmd *exec.Cmd) (end func(), err error) {
	job, err := windows.CreateJobObject(nil, nil)
	if err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		_ = windows.CloseHandle(job)
		return nil, err
	}
	// This fails if the process has already ended, and then there is nothing to hold.
	_ = cmd.Process.WithHandle(func(process uintptr) {
		_ = windows.AssignProcessToJobObject(job, windows.Handle(process))
	})
	return sync.OnceFunc(func() {
		_ = windows.TerminateJobObject(job, 1)
		_ = cmd.Process.Kill()
		_ = windows.CloseHandle(job)
	}), nil
}
