package main

import (
	_ "embed"
	"fmt"
	"go/ast"
	"go/constant"
	"go/token"
	"go/types"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// The kinds of mutant.
const (
	setting    = "setting"    // one read of a setting gives its default
	condition  = "condition"  // negated
	comparison = "comparison" // < and <= are swapped, as are > and >=
	sign       = "sign"       // + and - are swapped
	number     = "constant"   // plus one, or for a duration, doubled
)

type mutant struct {
	id                int
	kind, place, code string
	caught            bool
}

func (m *mutant) String() string { return fmt.Sprintf("%s: %s: %s", m.place, m.kind, m.code) }

// switches is the file that is added to the package, and that rewritten code calls.
//
//go:embed testdata/switches.go
var switches string

// rewritePackage returns the package's files by name, with every mutant in them.
func rewritePackage(dir string) (map[string]string, []*mutant, error) {
	s, err := load(dir)
	if err != nil {
		return nil, nil, err
	}
	r := &rewriter{source: s, owners: s.settings()}
	files := map[string]string{}
	for _, file := range s.files {
		r.file = s.fset.File(file.Pos())
		text, err := os.ReadFile(r.file.Name())
		if err != nil {
			return nil, nil, err
		}
		r.text = string(text)
		files[filepath.Base(r.file.Name())] = r.between(file.FileStart, file.Pos()) + r.rewrite(file, nil) + "\n"
	}
	files["mutant_switches.go"] = strings.Replace(switches, "package switches", "package "+s.files[0].Name.Name, 1)
	return files, r.mutants, nil
}

type rewriter struct {
	*source
	owners  map[types.Object]string
	mutants []*mutant
	file    *token.File // the one being rewritten
	text    string      // of file
}

func (r *rewriter) between(from, to token.Pos) string {
	return r.text[r.file.Offset(from):r.file.Offset(to)]
}

// add records a mutant of node, and returns its id.
func (r *rewriter) add(kind string, node ast.Node) int {
	at := r.fset.Position(node.Pos())
	m := &mutant{
		id: len(r.mutants) + 1, kind: kind, place: fmt.Sprintf("%s:%d:%d", filepath.Base(at.Filename), at.Line, at.Column),
		code: strings.Join(strings.Fields(r.between(node.Pos(), node.End())), " "),
	}
	r.mutants = append(r.mutants, m)
	return m.id
}

// rewrite returns the code of node with its mutants. Its ancestors come outermost first.
func (r *rewriter) rewrite(node ast.Node, ancestors []ast.Node) string {
	original := r.between(node.Pos(), node.End())
	switch n := node.(type) {
	case *ast.ArrayType, *ast.FuncType:
		return original
	case *ast.GenDecl:
		if n.Tok != token.VAR {
			return original
		}
	case ast.Expr:
		if r.info.Types[n].Value != nil {
			return r.constant(n, ancestors[len(ancestors)-1], original)
		}
		code := r.expression(n, ancestors)
		if isCondition(n, ancestors) {
			return fmt.Sprintf("mutantNegate(%d, %s)", r.add(condition, n), code)
		}
		return code
	}
	return r.children(node, ancestors)
}

// children returns the code of node with each of its children rewritten.
func (r *rewriter) children(node ast.Node, ancestors []ast.Node) string {
	var code strings.Builder
	done := node.Pos()
	ast.Inspect(node, func(child ast.Node) bool {
		_, isSignature := child.(*ast.FuncType) // in a declaration it overlaps the name
		if child != nil && child != node && !isSignature {
			code.WriteString(r.between(done, child.Pos()))
			code.WriteString(r.rewrite(child, append(ancestors, node)))
			done = child.End()
		}
		return child == node
	})
	return code.String() + r.between(done, node.End())
}

func isCondition(e ast.Expr, ancestors []ast.Node) bool {
	switch parent := ancestors[len(ancestors)-1].(type) {
	case *ast.IfStmt:
		return parent.Cond == e
	case *ast.CaseClause:
		statement, ok := ancestors[len(ancestors)-3].(*ast.SwitchStmt)
		return ok && statement.Tag == nil
	}
	return false
}

var operators = map[token.Token]struct{ kind, function string }{
	token.LSS: {comparison, "mutantLess"}, token.LEQ: {comparison, "!mutantMore"},
	token.GTR: {comparison, "mutantMore"}, token.GEQ: {comparison, "!mutantLess"},
	token.ADD: {sign, "mutantAdd"}, token.SUB: {sign, "mutantSubtract"},
}

func (r *rewriter) expression(e ast.Expr, ancestors []ast.Node) string {
	switch e := e.(type) {
	case *ast.BinaryExpr:
		if op, ok := operators[e.Op]; ok && isNumeric(r.info.TypeOf(e.X)) {
			inner := append(ancestors, e)
			return fmt.Sprintf("%s(%d, %s, %s)", op.function, r.add(op.kind, e), r.rewrite(e.X, inner), r.rewrite(e.Y, inner))
		}
	case *ast.StarExpr: // an optional number has no default
		if field, ok := e.X.(*ast.SelectorExpr); ok && r.owners[r.info.Uses[field.Sel]] != "" && r.isRead(e, ancestors) {
			return fmt.Sprintf("mutantZero(%d, %s)", r.add(setting, e), r.children(e, ancestors))
		}
	case *ast.SelectorExpr:
		if owner := r.owners[r.info.Uses[e.Sel]]; owner != "" && r.isRead(e, ancestors) {
			id, code := r.add(setting, e), r.children(e, ancestors)
			if needsAddress(e, ancestors) && r.info.Types[e].Addressable() {
				return fmt.Sprintf("(*mutantDefaultAt[%s](%d, %q, &%s))", owner, id, e.Sel.Name, code)
			}
			return fmt.Sprintf("mutantDefault[%s](%d, %q, %s)", owner, id, e.Sel.Name, code)
		}
	}
	return r.children(e, ancestors)
}

// isRead reports whether e is read for its own value, and is not set or only the way to
// another field. What SetDefaults reads is a default already.
func (r *rewriter) isRead(e ast.Expr, ancestors []ast.Node) bool {
	if function, ok := ancestors[1].(*ast.FuncDecl); ok && function.Name.Name == "SetDefaults" {
		return false
	}
	switch parent := ancestors[len(ancestors)-1].(type) {
	case *ast.AssignStmt:
		return !slices.Contains(parent.Lhs, e)
	case *ast.IncDecStmt, *ast.StarExpr:
		return false
	case *ast.SelectorExpr:
		_, isMethod := r.info.Uses[parent.Sel].(*types.Func)
		return isMethod && parent.Sel.Name != "SetDefaults"
	}
	return true
}

func needsAddress(e ast.Expr, ancestors []ast.Node) bool {
	switch parent := ancestors[len(ancestors)-1].(type) {
	case *ast.UnaryExpr:
		return parent.Op == token.AND
	case *ast.SelectorExpr:
		return parent.X == e
	}
	return false
}

func isNumeric(t types.Type) bool {
	basic, ok := t.Underlying().(*types.Basic)
	return ok && basic.Info()&types.IsNumeric != 0 && basic.Info()&types.IsUntyped == 0
}

// constant leaves alone a key, a size that is given to make, a bound of zero, which the
// comparison's own mutant moves, and a duration that is a marker and no length of time.
func (r *rewriter) constant(e ast.Expr, parent ast.Node, code string) string {
	t := r.info.Types[e]
	if !isNumeric(t.Type) {
		return code
	}
	switch parent := parent.(type) {
	case *ast.KeyValueExpr:
		if parent.Key == e {
			return code
		}
	case *ast.BinaryExpr:
		if constant.Sign(t.Value) == 0 && operators[parent.Op].kind == comparison {
			return code
		}
	case *ast.CallExpr:
		if types.ExprString(parent.Fun) == "make" {
			return code
		}
	}
	if _, basic := t.Type.(*types.Basic); basic {
		return fmt.Sprintf("mutantPlusOne[%s](%d, %s)", t.Type, r.add(number, e), code)
	}
	if d, _ := constant.Int64Val(constant.ToInt(t.Value)); t.Type.String() == "time.Duration" && d > 0 && d < math.MaxInt64/2 {
		return fmt.Sprintf("mutantDouble(%d, %s)", r.add(number, e), code)
	}
	return code
}
