//go:build unix

package main

import (
	"io/fs"
	"os"
	"path"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var packageRow = regexp.MustCompile("(?m)^\\| `([a-z0-9/]+)` \\|")

func TestTheArchitectureListsEveryInternalPackageAndNoOther(t *testing.T) {
	tree := os.DirFS(repository)
	page, err := fs.ReadFile(tree, "docs/architecture.md")
	require.NoError(t, err)
	for _, folder := range []string{"actors/internal", "cluster/internal", "testkit/internal", "cmd/muster/internal"} {
		_, section, _ := strings.Cut(string(page), "### In `"+folder+"`\n")
		section, _, _ = strings.Cut(section, "\n#")
		var listed, found []string
		for _, row := range packageRow.FindAllStringSubmatch(section, -1) {
			listed = append(listed, path.Join(folder, row[1]))
		}
		err := fs.WalkDir(tree, folder, func(name string, entry fs.DirEntry, err error) error {
			if err != nil || !entry.IsDir() {
				return err
			}
			sources, err := fs.Glob(tree, name+"/*.go")
			if len(sources) > 0 && !strings.Contains(name, "/testdata/") {
				found = append(found, name)
			}
			return err
		})
		require.NoError(t, err)
		assert.ElementsMatch(t, found, listed, folder)
	}
}
