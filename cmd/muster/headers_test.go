package main

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// This rule is a test because golangci-lint can express it only through ruleguard, which would be a requirement in go.mod.
// Files are parsed and not built, so those of other platforms are checked too.
func TestNoHeaderInTheModuleHidesAStatement(t *testing.T) {
	const root = "../.."
	require.FileExists(t, filepath.Join(root, "go.mod"))
	files := token.NewFileSet()
	err := filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && path != root && strings.HasPrefix(entry.Name(), "."):
			return filepath.SkipDir
		case entry.IsDir() || filepath.Ext(path) != ".go":
			return nil
		}
		file, err := parser.ParseFile(files, path, nil, parser.ParseComments|parser.SkipObjectResolution)
		if err != nil || ast.IsGenerated(file) {
			return err
		}
		for _, hidden := range hiddenStatements(file) {
			t.Errorf("%s: move this statement out of the header, to a line of its own", files.Position(hidden.Pos()))
		}
		return nil
	})
	require.NoError(t, err)
}

func TestAHeaderMayOnlyDeclareOrSetWhatItTests(t *testing.T) {
	for source, hidden := range map[string]int{
		"if n > 0 {}":                                0,
		"if n := f(); n > 0 {}":                      0,
		"if err = f(); err != nil {}":                0,
		"if n, err = f(); errors.Is(err, io.EOF) {}": 0,
		"if n, ok = m[k]; !ok {}":                    0,
		"switch err = f(); { case err != nil: }":     0,
		"switch err = f(); err {}":                   0,
		"if n = f(); n > 0 {}":                       1,
		"if n += 2; n > 0 {}":                        1,
		"if n++; n > 0 {}":                           1,
		"if f(); n > 0 {}":                           1,
		"if c <- 1; n > 0 {}":                        1,
		"if err = f(); n > 0 { return err }":         1,
		"if n, err = 1, f(); err != nil {}":          1,
		"if n > 0 {} else if f(); n < 0 {}":          1,
		"switch err = f(); { case n > 0: g(err) }":   1,
		"switch f(); v.(type) {}":                    1,
	} {
		file, err := parser.ParseFile(token.NewFileSet(), "", "package p; func _() { "+source+" }", parser.SkipObjectResolution)
		require.NoError(t, err, source)
		assert.Len(t, hiddenStatements(file), hidden, source)
	}
}

// hiddenStatements gives the statements in the headers of ifs and switches that belong on lines of their own.
func hiddenStatements(file *ast.File) (hidden []ast.Stmt) {
	for node := range ast.Preorder(file) {
		first, conditions := headerOf(node)
		if first != nil && !belongsInHeader(first, conditions) {
			hidden = append(hidden, first)
		}
	}
	return hidden
}

// headerOf gives the statement that an if or a switch begins with, if any, and what it then tests.
func headerOf(node ast.Node) (first ast.Stmt, conditions []ast.Node) {
	switch node := node.(type) {
	case *ast.IfStmt:
		return node.Init, []ast.Node{node.Cond}
	case *ast.TypeSwitchStmt:
		return node.Init, []ast.Node{node.Assign}
	case *ast.SwitchStmt:
		if node.Tag != nil {
			return node.Init, []ast.Node{node.Tag}
		}
		for _, clause := range node.Body.List {
			for _, condition := range clause.(*ast.CaseClause).List {
				conditions = append(conditions, condition)
			}
		}
		return node.Init, conditions
	}
	return nil, nil
}

func belongsInHeader(statement ast.Stmt, conditions []ast.Node) bool {
	assignment, ok := statement.(*ast.AssignStmt)
	if !ok {
		return false
	}
	if assignment.Tok == token.DEFINE {
		return true
	}
	last, ok := assignment.Lhs[len(assignment.Lhs)-1].(*ast.Ident)
	if !ok || assignment.Tok != token.ASSIGN || len(assignment.Rhs) != 1 || last.Name != "err" && last.Name != "ok" {
		return false
	}
	return slices.ContainsFunc(conditions, func(condition ast.Node) bool { return mentions(condition, last.Name) })
}

func mentions(condition ast.Node, name string) bool {
	for node := range ast.Preorder(condition) {
		if identifier, ok := node.(*ast.Ident); ok && identifier.Name == name {
			return true
		}
	}
	return false
}
