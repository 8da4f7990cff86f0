package items

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/muster/muster/messages"
)

var totalsLabel = regexp.MustCompile(`(?i)^((grand |sub-?)?totals?|sum|summe|gesamt|average)\s*:?$`)

// Doubts describes items that were probably not meant as they stand, for jobs that run in dir. None is certain enough
// to change or leave out.
func Doubts(source *messages.Source, dir string) (doubts []string) {
	if width := len(source.Columns); width > 0 && len(source.Values) >= 3*width {
		first, last := source.Values[:width], source.Values[len(source.Values)-width:]
		sample := source.Values[width:min(len(source.Values), headLines*width)]
		if looksLikeUnits(first, sample) {
			doubts = append(doubts, fmt.Sprintf("the first row, %s, looks like units and is a job all the same; if so, delete it", quote(first)))
		}
		if width > 1 && looksLikeTotals(last) {
			doubts = append(doubts, fmt.Sprintf("the last row, %s, looks like totals and is a job all the same; if so, delete it", quote(last)))
		}
	}
	if value, found := paddedPath(source.Values, dir); found {
		doubts = append(doubts, fmt.Sprintf("the item %q keeps its spaces, so it does not name the file %q", value, strings.TrimSpace(value)))
	}
	return doubts
}

func quote(cells []string) string { return fmt.Sprintf("%.40q", cells[:min(len(cells), 8)]) }

// looksLikeUnits reports whether a row has no number, and has a word in a column where all the rows below have numbers.
func looksLikeUnits(cells, below []string) bool {
	if slices.ContainsFunc(cells, number.MatchString) {
		return false
	}
	wordAboveNumbers := make([]bool, len(cells))
	for i, cell := range cells {
		wordAboveNumbers[i] = cell != ""
	}
	for i, cell := range below {
		wordAboveNumbers[i%len(cells)] = wordAboveNumbers[i%len(cells)] && number.MatchString(cell)
	}
	return slices.Contains(wordAboveNumbers, true)
}

func looksLikeTotals(cells []string) bool {
	label := slices.IndexFunc(cells, func(cell string) bool { return cell != "" })
	return label >= 0 && totalsLabel.MatchString(strings.TrimSpace(cells[label]))
}

// paddedPath finds a value that names a file only without the spaces around it. It asks the disk about the first few.
func paddedPath(values []string, dir string) (string, bool) {
	exists := func(path string) bool {
		if !filepath.IsAbs(path) {
			path = filepath.Join(dir, path)
		}
		_, err := os.Lstat(path)
		return err == nil
	}
	asked := 0
	for _, value := range values {
		trimmed := strings.TrimSpace(value)
		if trimmed == value || trimmed == "" {
			continue
		}
		if exists(trimmed) && !exists(value) {
			return value, true
		}
		if asked++; asked == headLines {
			break
		}
	}
	return "", false
}
