package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// suite is a test binary that holds every mutant of a package.
type suite struct {
	dir, binary string
	tests       []test // quickest first
}

// test is what one test did with no mutant active.
type test struct {
	name    string
	cpu     time.Duration
	steps   int          // how often it passed a mutant, to within a factor of two
	altered map[int]bool // the mutants that would have altered a value
}

// buildSuite compiles dir with files in place of its own, and runs each test once.
func buildSuite(dir, scratch string, files map[string]string) (*suite, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	overlay, err := writeOverlay(dir, scratch, files)
	if err != nil {
		return nil, err
	}
	s := &suite{dir: dir, binary: filepath.Join(scratch, "mutants.test")}
	if _, err := goCommand(dir, "test", "-c", "-vet=off", "-ldflags=-s", "-overlay", overlay, "-o", s.binary); err != nil {
		return nil, err
	}
	names, err := s.command("-test.list=^(Test|Fuzz|Example)").Output()
	if err != nil {
		return nil, fmt.Errorf("listing the tests: %w", err)
	}
	for name := range strings.FieldsSeq(string(names)) {
		t, err := s.trace(name)
		if err != nil {
			return nil, err
		}
		s.tests = append(s.tests, t)
	}
	slices.SortFunc(s.tests, func(a, b test) int { return cmp.Compare(a.cpu, b.cpu) })
	return s, nil
}

func writeOverlay(dir, scratch string, files map[string]string) (path string, err error) {
	replace := map[string]string{}
	for name, code := range files {
		replace[filepath.Join(dir, name)] = filepath.Join(scratch, name)
		if err := os.WriteFile(filepath.Join(scratch, name), []byte(code), 0o600); err != nil {
			return "", err
		}
	}
	overlay, err := json.Marshal(map[string]any{"Replace": replace})
	if err != nil {
		return "", err
	}
	path = filepath.Join(scratch, "overlay.json")
	return path, os.WriteFile(path, overlay, 0o600)
}

// command runs the binary with at most 20 s of CPU time and 2 GiB of data. Property
// tests get one seed, and neither shrink nor save a failure.
func (s *suite) command(args ...string) *exec.Cmd {
	const script = `ulimit -t 20 && ulimit -d 2097152 && exec "$0" "$@"`
	cmd := exec.Command("sh", append([]string{"-c", script, s.binary, "-test.failfast", "-test.timeout=10m"}, args...)...)
	cmd.Dir = s.dir
	cmd.Env = append(os.Environ(), "GOMAXPROCS=1", "GOGC=400", "RAPID_SEED=1", "RAPID_SHRINKTIME=0s", "RAPID_NOFAILFILE=true")
	return cmd
}

func (s *suite) trace(name string) (test, error) {
	cmd := s.command("-test.run=^" + name + "$")
	var log strings.Builder
	cmd.Stderr = &log
	if out, err := cmd.Output(); err != nil {
		return test{}, fmt.Errorf("%s fails with no mutant: %w\n%s", name, err, out)
	}
	t := test{name: name, cpu: cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime(), altered: map[int]bool{}}
	for line := range strings.Lines(log.String()) {
		var n int
		if _, err := fmt.Sscanf(line, "mutant-alters %d", &n); err == nil {
			t.altered[n] = true
		} else if _, err := fmt.Sscanf(line, "mutant-steps %d", &n); err == nil {
			t.steps = n
		}
	}
	return t, nil
}

// catches reports whether some test fails with the mutant. Tests of like cost share a
// process, which is stopped once it has taken over ten times their steps.
func (s *suite) catches(id int) (bool, error) {
	tests := slices.DeleteFunc(slices.Clone(s.tests), func(t test) bool { return !t.altered[id] })
	for len(tests) > 0 {
		var names []string
		steps := 10_000
		for slowest := 2 * tests[0].cpu; len(tests) > 0 && tests[0].cpu <= slowest; tests = tests[1:] {
			names = append(names, tests[0].name)
			steps += tests[0].steps
		}
		cmd := s.command("-test.run=^(" + strings.Join(names, "|") + ")$")
		cmd.Env = append(cmd.Env, fmt.Sprint("MUTANT=", id), fmt.Sprint("MUTANT_MAX_STEPS=", 20*steps))
		err := cmd.Run()
		if _, failed := errors.AsType[*exec.ExitError](err); failed {
			return true, nil
		} else if err != nil {
			return false, err
		}
	}
	return false, nil
}
