// Herdlab shows what a retry policy does to you, and to your provider, on a bad day.
package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/herdlab/herdlab/internal/process"
	"github.com/herdlab/herdlab/internal/render"
)

// The exit statuses.
const (
	exitFailed  = 1 // an expectation, a baseline or an audit check failed
	exitUsage   = 2 // bad usage or input
	exitInvalid = 3 // the harness could not deliver the scenario, or was interrupted
)

// exitError gives an error its exit status. Any other error is exitUsage.
type exitError struct {
	status int
	error
}

func (e exitError) Unwrap() error { return e.error }

func exitf(status int, format string, args ...any) error {
	return exitError{status, fmt.Errorf(format, args...)}
}

func main() { os.Exit(execute()) }

func execute() int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // a second Ctrl-C ends the process at once
	// A write to a closed pipe now fails, and does not end the process. With signal.Ignore,
	// the programs that herdlab starts would ignore the signal too.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)

	err := rootCommand().ExecuteContext(ctx)
	status := exitUsage
	if exit, ok := errors.AsType[exitError](err); ok {
		status = exit.status
	} else if err == nil || readerLeft(err) {
		return 0
	}
	fmt.Fprintln(os.Stderr, "herdlab:", plainError(err))
	return status
}

// readerLeft reports whether standard output is a pipe that has been closed, as head does.
func readerLeft(err error) bool {
	failure, ok := errors.AsType[*fs.PathError](err)
	return ok && failure.Path == os.Stdout.Name() && process.IsClosedPipe(failure.Err)
}

// untilHangUp returns a context that also ends when the terminal is closed, except under nohup.
func untilHangUp(ctx context.Context) (context.Context, context.CancelFunc) {
	if signal.Ignored(syscall.SIGHUP) {
		return context.WithCancel(ctx)
	}
	return signal.NotifyContext(ctx, syscall.SIGHUP)
}

// plainError makes an error safe to print, whatever names and paths it quotes. Its
// later lines are marked, so that none can pass for a message or a CI command.
func plainError(err error) string {
	var lines []string
	for line := range strings.Lines(err.Error()) {
		line = strings.TrimRight(line, " \r\n")
		if line != "" {
			lines = append(lines, render.Plain(strings.ReplaceAll(line, "\t", "  ")))
		}
	}
	return strings.Join(lines, "\n       | ")
}
