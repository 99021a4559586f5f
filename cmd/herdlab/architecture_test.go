package main

import (
	"go/ast"
	"go/parser"
	"go/token"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/herdlab/herdlab/"

// mayImport lists, for the packages under each path, the other parts of herdlab
// that they may import. Drivers, below scenarios/, and cmd may import anything.
var mayImport = map[string][]string{
	"internal":     {},
	"client":       {"internal"},
	"fakeprovider": {"internal"},
	"results":      {"internal"},
	"report":       {"internal", "results", "client"}, // client only for the wording of its events
}

func TestImportsRunOneWay(t *testing.T) {
	out, err := exec.Command("go", "list", "-f", `{{.ImportPath}} {{join .Imports " "}}`, module+"...").Output()
	if err != nil {
		t.Fatal(err)
	}
	top := func(path string) string { return strings.Split(path, "/")[0] }
	checked := 0
	for line := range strings.Lines(string(out)) {
		paths := strings.Fields(line)
		from := strings.TrimPrefix(paths[0], module)
		for _, path := range paths[1:] {
			to, ours := strings.CutPrefix(path, module)
			allowed, limited := mayImport[top(from)]
			switch {
			case !ours:
				continue
			case limited && top(to) != top(from) && !slices.Contains(allowed, top(to)),
				from == "scenarios" && strings.HasPrefix(to, "scenarios/") && !strings.HasPrefix(to, "scenarios/internal/"):
				t.Errorf("%s imports %s", from, to)
			}
			checked++
		}
	}
	if checked == 0 {
		t.Error("found no imports")
	}
}

func TestTheCoresReadNoClockAndStartNoGoroutine(t *testing.T) {
	clock := []string{"Now", "Since", "Until", "Sleep", "After", "AfterFunc", "NewTimer", "NewTicker", "Tick"}
	for _, core := range []string{"client", "fakeprovider"} {
		names, _ := filepath.Glob("../../" + core + "/*.go")
		if len(names) == 0 {
			t.Fatalf("no files in %s", core)
		}
		for _, name := range slices.DeleteFunc(names, func(name string) bool { return strings.HasSuffix(name, "_test.go") }) {
			file, err := parser.ParseFile(token.NewFileSet(), name, nil, 0)
			if err != nil {
				t.Fatal(err)
			}
			ast.Inspect(file, func(node ast.Node) bool {
				switch node := node.(type) {
				case *ast.GoStmt:
					t.Errorf("%s starts a goroutine", name)
				case *ast.SelectorExpr:
					if pkg, ok := node.X.(*ast.Ident); ok && (pkg.Name == "rand" || pkg.Name == "time" && slices.Contains(clock, node.Sel.Name)) {
						t.Errorf("%s uses %s.%s", name, pkg.Name, node.Sel.Name)
					}
				}
				return true
			})
		}
	}
}
