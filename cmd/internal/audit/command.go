package audit

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/herdlab/herdlab/fakeprovider/server"
	"github.com/herdlab/herdlab/internal/process"
)

// ErrHarness marks an audit that this machine could not carry out, through no
// fault of the command.
var ErrHarness = errors.New("the audit could not run")

// command is a client that is a program, with its arguments.
type command []string

func newCommand(args []string) (command, error) {
	if len(args) == 0 {
		return nil, errors.New("no command to audit; try: herdlab audit -- curl --fail --retry 3 {url}")
	}
	return args, process.Find(args[0])
}

func (c command) subject() subject {
	writes := slices.ContainsFunc(c[1:], func(arg string) bool { return strings.Contains(arg, "{method}") })
	return subject{name: filepath.Base(c[0]), writes: writes, call: c.call}
}

// call gives the provider a port of its own and runs the command against it.
func (c command) call(ctx context.Context, provider *server.Server, write bool) (exit, error) {
	// On a connection that it has used before, a Go client resends by itself.
	listener, err := provider.Listen("127.0.0.1:0", server.ListenOptions{NoKeepAlive: true, ReadTimeout: 10 * time.Second, MaxConns: 200})
	if err != nil {
		return exit{}, err
	}
	method := http.MethodGet
	if write {
		method = http.MethodPost
	}
	ending, err := c.run(ctx, listener.URL(), method)
	if failure := listener.Close(); failure != nil {
		return exit{}, failure
	}
	return ending, err
}

func (c command) run(ctx context.Context, url, method string) (exit, error) {
	fill := strings.NewReplacer("{url}", url, "{method}", method)
	cmd := exec.Command(c[0])
	for _, arg := range c[1:] {
		cmd.Args = append(cmd.Args, fill.Replace(arg))
	}
	cmd.Env = process.Environment(url)
	group, err := process.Start(cmd, process.Options{})
	if err != nil {
		return exit{}, fmt.Errorf("cannot start %s: %w", filepath.Base(c[0]), err)
	}
	select {
	case <-group.Exited():
	case <-ctx.Done():
	}
	state, stderr := group.End(0)
	return exit{state.ExitCode(), stderr}, nil
}
