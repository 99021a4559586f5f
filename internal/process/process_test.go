//go:build unix

package process_test

import (
	"bufio"
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/herdlab/herdlab/internal/process"
)

// start runs a script, and returns once it has printed a line. What it returns
// reaches its end when every process of the script has gone.
func start(t *testing.T, script string) (*process.Group, io.Reader) {
	t.Helper()
	stdout, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer w.Close()
	t.Cleanup(func() { stdout.Close() })
	args := process.Shell(script)
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Stdout = w
	g, err := process.Start(cmd, process.Options{})
	if err != nil {
		t.Fatal(err)
	}
	if _, err := bufio.NewReader(stdout).ReadString('\n'); err != nil {
		t.Fatal(err)
	}
	return g, stdout
}

func TestEndKillsDescendantsThatIgnoreTheRequest(t *testing.T) {
	g, stdout := start(t, `trap '' TERM; (sleep 20; echo survived) & echo ready; wait`)
	g.End(10 * time.Millisecond)
	if rest, _ := io.ReadAll(stdout); len(rest) > 0 {
		t.Errorf("a child went on to print %q", rest)
	}
}

func TestEndLetsAProgramTidyUp(t *testing.T) {
	g, _ := start(t, `trap 'echo tidied >&2; exit 7' TERM; echo ready; while :; do sleep 0.01; done`)
	if state, output := g.End(time.Minute); state.ExitCode() != 7 || !strings.Contains(output, "tidied") {
		t.Errorf("it ended with %v and %q", state, output)
	}
}

func TestFindQuotesNoArgument(t *testing.T) {
	if err := process.Find("no-such-program --token s3cret"); err == nil || strings.Contains(err.Error(), "s3cret") {
		t.Errorf("err = %v", err)
	}
}
