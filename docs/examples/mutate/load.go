package main

import (
	"fmt"
	"go/ast"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// goCommand runs go in dir, and returns the words that it prints.
func goCommand(dir string, args ...string) ([]string, error) {
	cmd := exec.Command("go", args...)
	cmd.Dir, cmd.Stderr = dir, os.Stderr
	out, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("go %s: %w", args[0], err)
	}
	return strings.Fields(string(out)), nil
}

// source is a package that has been parsed and type-checked, without its tests.
type source struct {
	fset  *token.FileSet
	files []*ast.File
	info  *types.Info
}

func load(dir string) (*source, error) {
	names, err := goCommand(dir, "list", "-f", `{{join .GoFiles " "}}`)
	if err != nil {
		return nil, err
	}
	s := &source{fset: token.NewFileSet(), info: &types.Info{
		Types: map[ast.Expr]types.TypeAndValue{}, Defs: map[*ast.Ident]types.Object{}, Uses: map[*ast.Ident]types.Object{},
	}}
	for _, name := range names {
		file, err := parser.ParseFile(s.fset, filepath.Join(dir, name), nil, parser.SkipObjectResolution)
		if err != nil {
			return nil, err
		}
		s.files = append(s.files, file)
	}
	exportData := func(path string) (io.ReadCloser, error) {
		file, err := goCommand(dir, "list", "-export", "-f", "{{.Export}}", path)
		if err != nil {
			return nil, err
		}
		return os.Open(strings.Join(file, " "))
	}
	config := types.Config{Importer: importer.ForCompiler(s.fset, "gc", exportData)}
	_, err = config.Check(dir, s.fset, s.files, s.info)
	return s, err
}

// settings returns the name of the struct that declares each field with a YAML key.
func (s *source) settings() map[types.Object]string {
	owners := map[types.Object]string{}
	for _, file := range s.files {
		for node := range ast.Preorder(file) {
			spec, ok := node.(*ast.TypeSpec)
			if !ok {
				continue
			}
			if block, ok := spec.Type.(*ast.StructType); ok {
				for _, field := range block.Fields.List {
					if field.Tag != nil && strings.Contains(field.Tag.Value, "yaml:") && !strings.Contains(field.Tag.Value, `yaml:"-"`) {
						for _, name := range field.Names {
							owners[s.info.Defs[name]] = spec.Name.Name
						}
					}
				}
			}
		}
	}
	return owners
}
