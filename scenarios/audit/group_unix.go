//go:build unix

package audit

import (
	"os/exec"
	"sync"
	"syscall"
)

// startGroup starts cmd in a process group of its own, which end kills.
func startGroup(cmd *exec.Cmd) (end func(), err error) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	// The only error is that the group has already gone.
	return sync.OnceFunc(func() { _ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }), nil
}
