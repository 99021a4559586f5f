// Clients audits seven real HTTP clients and prints the table in docs/audit.md.
// Run it in this folder, with "go run .".
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/herdlab/herdlab/cmd/internal/audit"
	"github.com/herdlab/herdlab/internal/render"
)

// python is the system's own, for which Debian's packages install.
const python = "/usr/bin/python3"

// library is a real client. Its version is the first number that the version
// command prints. A command that starts with "./" is a Go package to build.
type library struct {
	name             string
	command, version []string
	// sleeps says that its waits are long enough to stand out from any noise.
	sleeps bool
}

func pythonVersion(name string) []string {
	return []string{python, "-c", "import importlib.metadata as m; print(m.version('" + name + "'))"}
}

func moduleVersion(path string) []string {
	return []string{"go", "list", "-m", "-f", "{{.Version}}", path}
}

var libraries = []library{
	{"curl", strings.Fields("curl --fail --retry 3 -X {method} -d payload {url}"), []string{"curl", "--version"}, true},
	{"wget", strings.Fields("wget -O - --tries=4 --retry-on-http-error=429,503 --method={method} --body-data=payload {url}"), []string{"wget", "--version"}, true},
	{"requests", []string{python, "call_requests.py", "{method}", "{url}"}, pythonVersion("requests"), true},
	{"tenacity", []string{python, "call_tenacity.py", "{method}", "{url}"}, pythonVersion("tenacity"), false},
	{"axios-retry", strings.Fields("node call_axios.mjs {method} {url}"), strings.Fields("npm ls --parseable --long axios-retry"), false},
	{"go-retryablehttp", strings.Fields("./retryablehttp {method} {url}"), moduleVersion("github.com/hashicorp/go-retryablehttp"), true},
	{"failsafe-go", strings.Fields("./failsafe {method} {url}"), moduleVersion("github.com/failsafe-go/failsafe-go"), false},
}

// build returns the command, with a Go package replaced by its program in dir.
func build(dir string, command []string) ([]string, error) {
	if !strings.HasPrefix(command[0], "./") {
		return command, nil
	}
	program := filepath.Join(dir, command[0])
	if output, err := exec.Command("go", "build", "-o", program, command[0]).CombinedOutput(); err != nil {
		return nil, fmt.Errorf("building %s: %w\n%s", command[0], err, output)
	}
	return append([]string{program}, command[1:]...), nil
}

// auditAll audits the libraries. Each audit is busy for its first few seconds and
// then mostly sleeps, so they overlap.
func auditAll(ctx context.Context, dir string) (map[string]*audit.Result, error) {
	commands := make([][]string, len(libraries))
	for i, l := range libraries {
		var err error
		if commands[i], err = build(dir, l.command); err != nil {
			return nil, err
		}
	}
	var (
		audits   sync.WaitGroup
		mu       sync.Mutex
		all      = map[string]*audit.Result{}
		failures []error
	)
	start := func(i int) {
		l := libraries[i]
		calm, calmed := context.WithTimeout(ctx, map[bool]time.Duration{true: 5 * time.Second, false: time.Minute}[l.sleeps])
		options := audit.DefaultOptions()
		options.Progress = func(done, total int) {
			if total-done <= 6 { // the probes in which a client may sleep to the end
				calmed()
			}
		}
		audits.Go(func() {
			defer calmed()
			result, err := audit.Run(ctx, commands[i], options)
			mu.Lock()
			defer mu.Unlock()
			if all[l.name] = result; err != nil {
				failures = append(failures, fmt.Errorf("%s: %w", l.name, err))
			}
		})
		<-calm.Done()
	}
	// No wait at all is the hardest thing to see through noise, so those clients
	// take turns while the others sleep.
	for _, sleeps := range []bool{true, false} {
		for i, l := range libraries {
			if l.sleeps == sleeps {
				start(i)
			}
		}
	}
	audits.Wait()
	for i, l := range libraries {
		if r := all[l.name]; r != nil {
			failures = append(failures, settle(ctx, r, commands[i]))
		}
	}
	return all, errors.Join(failures...)
}

// settle does as an audit advises when noise has left checks undecided: it runs
// those again, alone and with more samples.
func settle(ctx context.Context, r *audit.Result, command []string) error {
	for range 3 {
		options := audit.DefaultOptions()
		options.Samples *= 2
		for _, c := range r.Checks {
			if c.Verdict == audit.Inconclusive && strings.Contains(c.Evidence, "--samples") {
				options.Only = append(options.Only, c.ID)
			}
		}
		if len(options.Only) == 0 {
			break
		}
		again, err := audit.Run(ctx, command, options)
		if err != nil {
			return err
		}
		for _, c := range again.Checks {
			*r.Check(c.ID) = c
		}
		if again.Check("backoff") != nil || again.Check("jitter") != nil {
			again.Policy.RetryAfter, again.Policy.Timeout, again.Policy.Writes = r.Policy.RetryAfter, r.Policy.Timeout, r.Policy.Writes
			again.Policy.Retries, again.Policy.Stops = r.Policy.Retries, r.Policy.Stops
			r.Policy = again.Policy
		}
	}
	return nil
}

var versionNumber = regexp.MustCompile(`(?:^|[ v@])(\d+\.\d+\.\d+)`)

func table(all map[string]*audit.Result) (string, error) {
	text := "| Client | Attempts | Waits | Retry-After | POST | Failed checks |\n|---|---|---|---|---|---|\n"
	for _, l := range libraries {
		output, err := exec.Command(l.version[0], l.version[1:]...).Output()
		version := versionNumber.FindSubmatch(output)
		if version == nil {
			return "", errors.Join(fmt.Errorf("cannot find the version of %s", l.name), err)
		}
		facts := map[string]string{}
		for _, row := range all[l.name].Policy.Describe() {
			facts[row[0]] = row[1]
		}
		var failed []string
		for _, c := range all[l.name].Checks {
			if c.Verdict == audit.Fail {
				failed = append(failed, "`"+c.ID+"`")
			}
		}
		attempts, _, _ := strings.Cut(facts["attempts"], ":")
		text += fmt.Sprintf("| %s %s | %s | %s | %s | %s | %s |\n", l.name, version[1], attempts,
			render.EscapeMarkdown(facts["waits"]), facts["Retry-After"], facts["POST"], strings.Join(failed, ", "))
	}
	return text, nil
}

func run() error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	dir, err := os.MkdirTemp("", "clients")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	all, err := auditAll(ctx, dir)
	if err != nil {
		return err
	}
	text, err := table(all)
	fmt.Print(text)
	return err
}

func main() {
	if err := run(); err != nil {
		log.Fatal(err)
	}
}
