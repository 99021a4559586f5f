//go:build unix

package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

func closedPipe(t *testing.T) *os.File {
	reader, writer, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	reader.Close()
	t.Cleanup(func() { writer.Close() })
	return writer
}

func TestAClosedPipeLosesNothingAndKeepsTheExitStatus(t *testing.T) {
	dir := t.TempDir()
	const short = " flaky --seeds 2 --set duration=2s "
	for _, c := range []struct {
		args, saved string
		status      int
	}{
		{"sim" + short + "--out sim --save-baseline a.json", "a.json", 0},
		{"sim" + short + "--out failed --expect success>100%", "failed/run.json", exitFailed},
		{"sim" + short + "--shard 0/2 --out -", "herdlab-run-*/run.json", exitInvalid},
		{"report sim --save-baseline b.json", "b.json", 0},
		{"diff a.json sim --out diff", "diff/diff.json", 0},
		{"explain sim --out explained", "explained/report.html", 0},
		{"sweep" + short + "--vary client.attempts=1,2 --out sweep", "sweep/run.json", 0},
		{"tune" + short + "--candidates 4 --expect success>1% --emit tuned.yaml", "tuned.yaml", 0},
		{"serve --listen 0 --stop-after 10ms --out served", "served/run.json", 0},
		{"list", ".", 0},
		{"init", ".", 0},
	} {
		cmd := exec.Command("herdlab", strings.Fields(c.args)...)
		cmd.Dir, cmd.Env = dir, append(os.Environ(), "GORACE=atexit_sleep_ms=0", "TMPDIR="+dir)
		cmd.Stdout, cmd.Stderr = closedPipe(t), closedPipe(t)
		_ = cmd.Run()
		if saved, _ := filepath.Glob(filepath.Join(dir, c.saved)); len(saved) != 1 || cmd.ProcessState.ExitCode() != c.status {
			t.Errorf("%s: %v, with %q saved; want status %d and %s", c.args, cmd.ProcessState, saved, c.status, c.saved)
		}
	}
}

func TestServeOutlivesTheReaderOfItsLog(t *testing.T) {
	cmd := exec.Command("herdlab", "serve", "--listen", "0", "--out", "run", "--log", "-")
	cmd.Stdout = closedPipe(t)
	s := startServeWith(t, nil, cmd)
	s.get(s.url+"/first", 200)
	s.await("serving and recording go on")
	s.get(s.url+"/second", 200)
	s.stop(syscall.SIGTERM, 0)
	if run := s.saved("run"); !run.Valid() || run.Strategies[0].Trials[0].Attempts != 2 {
		t.Errorf("saved %+v", run.Strategies[0].Trials)
	}
}
