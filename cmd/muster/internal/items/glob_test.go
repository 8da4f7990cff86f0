package items

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func create(dir, name string) error {
	path := filepath.Join(dir, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return os.WriteFile(path, nil, 0o644)
}

func TestGlobMatchesAsAShellDoes(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "run [1] {a,b}*")
	for _, name := range []string{"b.txt", "a.txt", ".h.txt", ".git/x.txt", "d/c.txt", "d/e/f.txt", "[x]/g.dat"} {
		require.NoError(t, create(dir, name))
	}
	require.NoError(t, os.Symlink("..", filepath.Join(dir, "d/up")))
	for pattern, want := range map[string][]string{
		"*.txt":        {"a.txt", "b.txt"},
		"./?.txt":      {"./a.txt", "./b.txt"},
		".*.txt":       {".h.txt"},
		"**/*.txt":     {"a.txt", "b.txt", "d/c.txt", "d/e/f.txt"},
		"d/e/**":       {"d/e/f.txt"},
		"*/c.txt":      {"d/c.txt"},
		"d/*/a.txt":    {"d/up/a.txt"},
		"{b,a,a}.txt":  {"a.txt", "b.txt"},
		"d/../a.*":     {"d/../a.txt"},
		`\[x\]/*`:      {"[x]/g.dat"},
		"d/e/f.txt":    {"d/e/f.txt"},
		"/dev/nul[l]":  {"/dev/null"},
		"../run*/b.t*": {"../run [1] {a,b}*/b.txt"},
	} {
		source, err := Glob(dir, pattern)
		if assert.NoError(t, err, pattern) {
			assert.Equal(t, want, source.Values, pattern)
		}
	}
	for _, pattern := range []string{"*.wav", "missing/*", "a.txt/*"} {
		_, err := Glob(dir, pattern)
		assert.ErrorContains(t, err, `no file matches "`+pattern+`" in `+dir)
	}
	_, err := Glob(dir, "[a")
	assert.ErrorContains(t, err, "not a file pattern")
}

func TestGlobEntersFoldersWhoseNamesAreNotUTF8(t *testing.T) {
	dir := t.TempDir()
	if err := create(dir, "caf\xe9/\xff.txt"); err != nil {
		t.Skipf("the file system refuses such names: %v", err)
	}
	source, err := Glob(dir, "**/*.txt")
	require.NoError(t, err)
	assert.Equal(t, []string{"caf\xe9/\xff.txt"}, source.Values)
}
