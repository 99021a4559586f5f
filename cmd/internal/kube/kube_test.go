package kube

import (
	"bytes"
	"encoding/base64"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf8"

	"go.yaml.in/yaml/v4"
)

func newPlan() *Plan {
	return &Plan{Options: Options{Name: "herdlab-test", Image: "herdlab", CPU: "1", Memory: "1Gi", Count: 3}}
}

type object struct {
	Data   map[string]string
	Binary map[string]string `yaml:"binaryData"`
	Spec   struct {
		Template struct {
			Spec struct{ Containers []struct{ Args []any } }
		}
	}
}

func FuzzTextStaysText(f *testing.F) {
	for _, seed := range []string{
		"plain\n", "", "yes", "010", "$(HOME) $$(HOME) $", "a\n---\nkind: Pod\n", " indented\n", "two\n\n", "a\n \nb\n", "a\n\n  b \nc\n",
		"\ufeffa,b\r\n", "a\u0085b\u2028c\n", "\xff\xfe", "\t\x00\"\\", "{{.Name}}\n", "# café\n- x\n",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		p, out := newPlan(), new(bytes.Buffer)
		name := p.addFile(text, []byte(text))
		p.shards.args = []arg{literal(text)}
		if err := errors.Join(p.check(), p.Write(out)); err != nil {
			if utf8.ValidString(text) {
				t.Fatal(err)
			}
			return
		}
		var files, job object
		documents := yaml.NewDecoder(out)
		if err := documents.Decode(&files); err != nil || documents.Decode(&job) != nil || documents.Decode(new(object)) == nil {
			t.Fatalf("not two documents: %v", err)
		}
		binary, _ := base64.StdEncoding.DecodeString(files.Binary[name])
		if got := files.Data[name] + string(binary); got != text {
			t.Errorf("the file %s holds %q, want %q", name, got, text)
		}
		arg, _ := job.Spec.Template.Spec.Containers[0].Args[0].(string)
		if strings.ReplaceAll(arg, "$$", "$") != text || strings.Contains(strings.ReplaceAll(arg, "$$", ""), "$") {
			t.Errorf("the argument is %q for %q", arg, text)
		}
		if name == "" || strings.ContainsAny(name[:1], ".-") || strings.ContainsAny(name, "/ $") {
			t.Errorf("the file is named %q", name)
		}
	})
}

func TestFilesOfOneNameStayApart(t *testing.T) {
	p := newPlan()
	a, b, again := p.addFile("mon/traffic.csv", []byte("1")), p.addFile("tue/traffic.csv", []byte("2")), p.addFile("traffic.csv", []byte("1"))
	if a != "traffic.csv" || b != "2-traffic.csv" || again != a {
		t.Errorf("named %s, %s and %s", a, b, again)
	}
}

func TestSecretsStayOutOfManifests(t *testing.T) {
	p, out, dir := newPlan(), new(bytes.Buffer), filepath.Join(t.TempDir(), "secrets")
	p.shards.args = []arg{p.secretArg(&p.shards, "header", "a header", "hunter2"), p.secretFile(&p.shards, "body", "a body", []byte("hunter2"))}
	if err := p.Write(out); err != nil || strings.Contains(out.String(), "hunter2") || !strings.Contains(out.String(), "key: header-1") {
		t.Fatalf("%v\n%s", err, out)
	}
	if err := p.SaveSecrets(dir); err != nil {
		t.Fatal(err)
	}
	data, _ := os.ReadFile(filepath.Join(dir, "body-2"))
	if info, err := os.Stat(filepath.Join(dir, "header-1")); err != nil || info.Mode().Perm() != 0o600 || string(data) != "hunter2" {
		t.Errorf("%v, %v, %q", info, err, data)
	}
	if p.SaveSecrets(dir) == nil {
		t.Error("wrote into a folder that was in use")
	}
}

func TestCheck(t *testing.T) {
	for want, spoil := range map[string]func(*Plan){
		"lower-case letters": func(p *Plan) { p.Name = "My Run" },
		"not an image":       func(p *Plan) { p.Image = "" },
		"amount of CPU":      func(p *Plan) { p.CPU = "0" },
		"amount of memory":   func(p *Plan) { p.Memory = "512m" },
		"big.csv (1024 KiB)": func(p *Plan) { p.addFile("a", []byte("a")); p.addFile("big.csv", make([]byte, 1<<20)) },
	} {
		p := newPlan()
		spoil(p)
		if err := p.check(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	for _, scenario := range []string{"Black Friday!", "日本", strings.Repeat("a-", 60)} {
		p := newPlan()
		p.Name = NameFor(scenario)
		if p.check() != nil {
			t.Errorf("%q: %v", scenario, p.check())
		}
	}
}
