//go:build unix

package main

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var (
	codeSpan = regexp.MustCompile("`[^`\n]*`")
	// linkTarget matches the end of a link, and gives its target.
	linkTarget = regexp.MustCompile(`\]\(([^)\s]*)\)`)
	heading    = regexp.MustCompile(`(?m)^#+ (.*)$`)
	// droppedFromAnchor matches what GitHub leaves out when it makes an anchor of a heading.
	droppedFromAnchor = regexp.MustCompile(`[^\pL\pN _-]`)
)

// prose gives the text of a page without its fenced blocks.
func prose(t *testing.T, page string) string {
	text, err := os.ReadFile(page)
	require.NoError(t, err)
	return fencedBlock.ReplaceAllString(string(text), "")
}

// localLinks gives the targets of a page's links that do not leave the repository.
func localLinks(t *testing.T, page string) (targets []string) {
	for _, match := range linkTarget.FindAllStringSubmatch(codeSpan.ReplaceAllString(prose(t, page), ""), -1) {
		if !strings.Contains(match[1], "://") {
			targets = append(targets, match[1])
		}
	}
	return targets
}

// anchors gives the names by which GitHub knows a page's headings. It numbers those that repeat.
func anchors(t *testing.T, page string) map[string]bool {
	found := map[string]bool{}
	for _, match := range heading.FindAllStringSubmatch(prose(t, page), -1) {
		plain := strings.ReplaceAll(droppedFromAnchor.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-")
		anchor := plain
		for repeat := 1; found[anchor]; repeat++ {
			anchor = fmt.Sprintf("%s-%d", plain, repeat)
		}
		found[anchor] = true
	}
	return found
}

func TestTheManualsLinksLeadSomewhere(t *testing.T) {
	anchorsByPage := map[string]map[string]bool{}
	for _, page := range manualPages(t) {
		anchorsByPage[page] = anchors(t, page)
	}
	checked := 0
	for _, page := range manualPages(t) {
		for _, link := range localLinks(t, page) {
			path, anchor, _ := strings.Cut(link, "#")
			target := page
			if path != "" {
				target = filepath.Join(filepath.Dir(page), path)
			}
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s links to %s, but there is no such file", filepath.Base(page), link)
			} else if anchor != "" && !anchorsByPage[target][anchor] {
				t.Errorf("%s links to %s, but there is no such heading", filepath.Base(page), link)
			}
			checked++
		}
	}
	require.Greater(t, checked, 100)
}

func TestTheReadmeLinksToEveryPage(t *testing.T) {
	links := localLinks(t, repository+"/README.md")
	pages, err := filepath.Glob(repository + "/docs/*.md")
	require.NoError(t, err)
	for _, page := range pages {
		assert.Contains(t, links, "docs/"+filepath.Base(page))
	}
}
