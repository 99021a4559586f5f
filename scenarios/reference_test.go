package scenarios

import (
	"bytes"
	"flag"
	"os"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"go.yaml.in/yaml/v4"

	"github.com/herdlab/herdlab/internal/settings"
)

var update = flag.Bool("update", false, "rewrite the generated pages")

const referenceHead = `# Scenario reference

Every key of a scenario file. [Scenarios](scenarios.md) explains the units and gives examples.
` + "`make docs`" + ` writes this page and [the JSON Schema](scenario.schema.json) from the types that read the file.

`

func TestReferenceAndSchemaAreCurrent(t *testing.T) {
	page := referenceHead + settings.Reference(new(Scenario))
	if strings.Contains(page, "|  |\n") {
		t.Error("a key has no doc tag")
	}
	for path, want := range map[string][]byte{
		"../docs/scenario-reference.md": []byte(page),
		"../docs/scenario.schema.json":  settings.Schema(new(Scenario), "herdlab scenario"),
	} {
		if *update {
			if err := os.WriteFile(path, want, 0o666); err != nil {
				t.Fatal(err)
			}
		}
		if got, _ := os.ReadFile(path); !bytes.Equal(got, want) {
			t.Errorf("%s is out of date; run make docs", path)
		}
	}
}

func TestSchemaAcceptsTheBuiltinsAndRefusesMistakes(t *testing.T) {
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(settings.Schema(new(Scenario), "")))
	if err != nil {
		t.Fatal(err)
	}
	compiler := jsonschema.NewCompiler()
	if err := compiler.AddResource("scenario.json", document); err != nil {
		t.Fatal(err)
	}
	schema := compiler.MustCompile("scenario.json")
	validate := func(source []byte) error {
		var value any
		if err := yaml.Unmarshal(source, &value); err != nil {
			t.Fatal(err)
		}
		return schema.Validate(value)
	}
	for _, name := range Builtins() {
		source, _ := Source(name)
		if err := validate(source); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
	for _, bad := range []string{
		"{traffic: [{rate: 1/s}]}",
		"{duration: 5, traffic: [{rate: 1/s}]}",
		"{duration: 5s, traffic: [{rat: 1/s}]}",
		"{duration: 5s, traffic: [{rate: 1/s}], provider: {limits: [{algorithm: bucket}]}}",
		"{duration: 5s, traffic: [{rate: 1/s}], strategies: [{name: a, layers: [{retry: {jitter: some}}]}]}",
	} {
		if validate([]byte(bad)) == nil {
			t.Errorf("accepted %s", bad)
		}
	}
}
