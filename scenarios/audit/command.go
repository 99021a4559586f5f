package audit

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/herdlab/herdlab/fakeprovider/server"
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
	if _, err := exec.LookPath(args[0]); err != nil {
		hint := ""
		if strings.Contains(args[0], " ") {
			hint = "; no shell is used, so give each argument as a word of its own"
		}
		// What follows a space may be an argument, and so a secret.
		program, _, _ := strings.Cut(args[0], " ")
		return nil, fmt.Errorf("cannot run %q: %w%s", program, errors.Unwrap(err), hint)
	}
	return args, nil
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
		return exit{}, fmt.Errorf("%w: %w", ErrHarness, err)
	}
	method := http.MethodGet
	if write {
		method = http.MethodPost
	}
	ending, err := c.run(ctx, listener.URL(), method)
	if failure := listener.Close(); failure != nil {
		return exit{}, fmt.Errorf("%w: %w; try a lower --parallel", ErrHarness, failure)
	}
	return ending, err
}

func (c command) run(ctx context.Context, url, method string) (exit, error) {
	fill := strings.NewReplacer("{url}", url, "{method}", method)
	cmd := exec.Command(c[0])
	for _, arg := range c[1:] {
		cmd.Args = append(cmd.Args, fill.Replace(arg))
	}
	// A proxy would add retries of its own, and take the traffic off this machine.
	direct := strings.Trim(os.Getenv("no_proxy")+","+os.Getenv("NO_PROXY"), ",") + ",127.0.0.1"
	direct = strings.TrimPrefix(direct, ",")
	cmd.Env = append(os.Environ(), "HERDLAB_URL="+url, "no_proxy="+direct, "NO_PROXY="+direct)

	// With a pipe of our own, Wait does not wait for children that inherited it.
	output, input, err := os.Pipe()
	if err != nil {
		return exit{}, fmt.Errorf("%w: %w; try a lower --parallel", ErrHarness, err)
	}
	defer output.Close()
	cmd.Stderr = input
	endGroup, err := startGroup(cmd)
	_ = input.Close()
	if err != nil {
		return exit{}, fmt.Errorf("cannot start %s: %w", filepath.Base(c[0]), err)
	}
	stderr := make(chan string, 1)
	go func() {
		var last tail
		_, _ = io.Copy(&last, output) // what was read is all that is wanted
		stderr <- string(last)
	}()

	defer context.AfterFunc(ctx, endGroup)()
	_ = cmd.Wait() // the status is in ProcessState
	endGroup()
	ending := exit{status: cmd.ProcessState.ExitCode()}
	select {
	case ending.stderr = <-stderr:
	case <-time.After(50 * time.Millisecond): // a child has left the group, and holds the pipe
	}
	return ending, nil
}

// tail keeps the end of what is written to it.
type tail []byte

func (t *tail) Write(p []byte) (int, error) {
	const size = 4 << 10
	*t = append(*t, p[max(len(p)-size, 0):]...)
	*t = slices.Delete(*t, 0, max(len(*t)-size, 0))
	return len(p), nil
}
