//go:build e2e && unix

package main

import (
	"encoding/csv"
	"encoding/json"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/spf13/cobra"
	"go.yaml.in/yaml/v4"

	"github.com/herdlab/herdlab/internal/render"
)

const (
	// markup is all that can travel in a header.
	markup  = `=HOSTILE()</script></title>]]>--><injected a="'>|[link](x),` + "\u202e\u009b"
	hostile = markup + "\x1b[2J\r\nforged\n---\ninjected: 1"
)

var (
	// A control character, or the name's own line break. A table may wrap it anywhere else.
	actsOnTerminal = regexp.MustCompile(`[\x00-\x08\x0b-\x1f\x7f-\x{9f}\x{202e}]|(2J|\\r)\n\s*forged`)
	markdownCode   = regexp.MustCompile("(?ms)^```.*?^```")
	markdownMarkup = regexp.MustCompile(`<injected|[^\\]\[link\]|[^\\]\|\\?\[link`)
)

// staysText returns the way in which hostile text has broken out of a format.
func staysText(format, text string) error {
	if found := actsOnTerminal.FindStringIndex(text); found != nil && format != "json" && format != "html" {
		return fmt.Errorf("a control in %q", text[max(found[0]-80, 0):found[1]])
	}
	switch format {
	case "json":
		return json.Unmarshal([]byte(text), new(any))
	case "html":
		if strings.Contains(text, "<injected") || strings.Contains(text, `a="'`) {
			return errors.New("an element or an attribute")
		}
	case "markdown":
		if found := markdownMarkup.FindString(markdownCode.ReplaceAllString(text, "")); found != "" {
			return fmt.Errorf("the markup %q", found)
		}
	case "junit":
		for decoder := xml.NewDecoder(strings.NewReader(text)); ; {
			token, err := decoder.Token()
			if element, ok := token.(xml.StartElement); ok && element.Name.Local == "injected" {
				return errors.New("an element")
			} else if errors.Is(err, io.EOF) {
				return nil
			} else if err != nil {
				return err
			}
		}
	case "csv":
		rows, err := csv.NewReader(strings.NewReader(text)).ReadAll()
		for _, row := range rows {
			if strings.Contains("\x00"+strings.Join(row, "\x00"), "\x00=") {
				return fmt.Errorf("a formula in %q", row)
			}
		}
		return err
	}
	return nil
}

func TestE2EHostileTextStaysText(t *testing.T) {
	name, header := fmt.Sprintf("%+q", hostile), fmt.Sprintf("%+q", markup)
	scenario := strings.NewReplacer("NAME", name, "HEADER", header).Replace(`
name: NAME
about: NAME
duration: 1s
deadline: 1s
traffic: [{name: NAME, burst: 10, over: 500ms, api_key: HEADER, user: HEADER}, {name: NAME, rate: 5/s, bystander: none}]
provider:
  limits: {name: NAME, rate: 100/s}
  faults: {name: NAME, kind: outage, from: 100ms, to: 300ms}
strategies: [none, {name: NAME, layers: [retry: {base: 50ms, jitter: none}]}]
expect: success > 100%
`)
	app := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Retry-After", markup)
		w.Header().Set("Location", markup)
		http.Error(w, hostile, http.StatusTooManyRequests)
	}))
	defer app.Close()
	sh := newTerminal(t, map[string]string{"s.yaml": scenario})
	sh.env = []string{"HOSTILE=" + hostile, "MARKUP=" + markup, "APP=" + app.URL}
	check := func(what, format, text string) {
		t.Helper()
		if err := staysText(format, text); err != nil {
			t.Errorf("%s, as %s: %v", what, format, err)
		}
	}
	// herdlab checks a command's messages, and returns its output.
	herdlab := func(command string, refused bool) string {
		t.Helper()
		stdout, stderr, status := sh.try("herdlab " + command)
		check(command+", on standard error", "table", stderr)
		if refused != (status == exitUsage) || strings.Contains(stderr, "goroutine ") {
			t.Errorf("%s: exit status %d: %s", command, status, stderr)
		}
		return stdout
	}

	served := startServe(t, map[string]string{"s.yaml": scenario}, "s.yaml", "--log", "log.jsonl", "--set", "expect=[]")
	request, err := http.NewRequest(http.MethodGet, served.url+"/v1/validate?email="+url.QueryEscape(hostile), nil)
	served.must(err)
	for _, key := range []string{"User-Agent", "X-Request-Id", "X-Api-Key", "Idempotency-Key", "X-Forwarded-For"} {
		request.Header.Set(key, markup)
	}
	response, err := http.DefaultClient.Do(request)
	served.must(err)
	served.must(response.Body.Close())
	if response.Header.Get("Injected") != "" {
		t.Errorf("a header was injected: %v", response.Header)
	}
	check("admin", "table", herdlab("admin status --admin "+served.admin, false))
	check("serve", "table", served.greeting+served.stop(syscall.SIGINT, 0)+served.stdout.String())
	check("serve's log", "json", contentOf(t, filepath.Join(served.dir, "log.jsonl")))

	herdlab("sim s.yaml --seeds 2 --out sim --save-baseline baseline.json", false)
	herdlab("sim s.yaml --seeds 2 --out worse --set strategies.1.layers.0.retry.attempts=1", false)
	herdlab("run s.yaml --out live", false)
	herdlab(`run s.yaml --provider-url $APP --rest 0s --out gateway`, false)
	herdlab(`rehearse s.yaml --target $APP --listen 0 --skip-safety-check --out rehearsal`, false)
	herdlab("sweep s.yaml --seeds 1 --vary traffic.0.burst=5,10 --out sweep", false)
	herdlab("tune s.yaml --seeds 2 --candidates 10 --expect 'success > 0' --out tune", false)
	for _, i := range []string{"0", "1"} {
		herdlab("sim s.yaml --seeds 2 --shard "+i+"/2 --out shards/"+i, false)
	}
	for _, command := range []string{
		"report sim", "report worse --baseline baseline.json", "report live", "report gateway", "report rehearsal", "report sweep", "report tune",
		"report " + filepath.Join(served.dir, "run"), "diff sim worse", "explain sim", "merge shards",
		"rehearse s.yaml --target $APP --dry-run",
	} {
		for _, format := range render.Formats() {
			stdout, stderr, _ := sh.try("herdlab " + command + " --format " + format)
			check(command+", on standard error", "table", stderr)
			if format == "junit" && strings.Contains(stderr, "no checks to write") {
				continue
			}
			check(command, format, stdout)
			if stdout == "" || format == "table" && !strings.Contains(stdout, "HOSTILE") {
				t.Errorf("%s, as %s, lost the name: %s%s", command, format, stdout, stderr)
			}
		}
	}
	for _, format := range render.Formats() {
		check("audit", format, herdlab(`audit --only idempotent-writes --format `+format+` -- bash -c `+
			`'echo "$HOSTILE" >&2; for i in 1 2; do curl -sf -X $0 -H "Idempotency-Key: $MARKUP$i" -A "$MARKUP" $1 && exit; done; false' {method} {url}`, false))
	}

	manifests := herdlab("sim s.yaml --kubernetes 2 --image example.com/herdlab:1", false)
	for decoder := yaml.NewDecoder(strings.NewReader(manifests)); ; {
		var object map[string]any
		if err := decoder.Decode(&object); errors.Is(err, io.EOF) {
			break
		} else if err != nil || object["kind"] == nil || object["injected"] != nil {
			t.Fatalf("%v in the manifests:\n%s", err, manifests)
		}
	}

	for _, command := range []string{
		`sim "$HOSTILE"`, `sim "--$HOSTILE"`, `sim s.yaml --strategy unknown`, `sim s.yaml --expect 'unknown: success > 0'`,
		`report "$HOSTILE"`, `explain sim --strategy unknown`, `audit -- bash -c 'echo "$HOSTILE" >&2; false' {url}`,
	} {
		herdlab(command, true)
	}
	herdlab(`sim s.yaml --seeds 1 --out "$HOSTILE"`, false)

	var shown strings.Builder
	cmd := new(cobra.Command)
	cmd.SetErr(&shown)
	bar := newProgress(cmd, "\x1b[2J"+hostile)
	bar.next = time.Time{}
	bar.set(1, 2)
	check("progress", "table", shown.String())
	if !strings.Contains(shown.String(), "HOSTILE") {
		t.Errorf("progress showed %q", shown.String())
	}
}
