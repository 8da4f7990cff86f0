package warnings

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/muster/muster/messages"
)

var itemRules = []rule{
	unmatchedPattern,
	eachSheet(emptySheet),
	eachSheet(missingHeader),
	eachSheet(commentAsHeader),
	eachSheet(repeatedHeader),
	eachSheet(commentedRow),
	eachSheet(unitsRow),
	eachSheet(totalsRow),
	eachSheet(markdownRow),
	eachSheet(swallowedRows),
	firstOf(eachSheet(paddedValue), paddedPath),
	eachSheet(linesWithoutNUL),
	shiftedPairs,
}

var filePattern = regexp.MustCompile(`^[\pL\d_./-]*(\*[\pL\d_-]*\.[\pL\d.]+|/\*)$`)

// unmatchedPattern tells of the first word that looks like a pattern for files. A shell passes one on when nothing matches it.
func unmatchedPattern(subject *Subject) string {
	for _, word := range subject.Lists {
		if !filePattern.MatchString(word) {
			continue
		}
		if _, err := os.Lstat(word); err != nil {
			return fmt.Sprintf("the item %q stays as typed; as a pattern it matched no file, or was in quotes", word)
		}
	}
	return ""
}

// firstOf joins two rules that would otherwise warn about the same thing, and gives the first warning.
func firstOf(first, second rule) rule {
	return func(subject *Subject) string {
		if warning := first(subject); warning != "" {
			return warning
		}
		return second(subject)
	}
}

// paddedPath finds an item of any source that names a file only without the spaces around it. It asks the disk about the first few.
func paddedPath(subject *Subject) string {
	return eachStep(func(step *messages.Step) string {
		asked := 0
		for _, source := range step.Each.GetSources() {
			for _, value := range source.Values {
				trimmed := strings.TrimSpace(value)
				if trimmed == value || trimmed == "" {
					continue
				}
				if existsIn(step.Cwd, trimmed) && !existsIn(step.Cwd, value) {
					return explainPaddedPath(value, trimmed)
				}
				asked++
				if asked == sampledRows {
					return ""
				}
			}
		}
		return ""
	})(subject)
}

func explainPaddedPath(value, trimmed string) string {
	return fmt.Sprintf("the item %q keeps its spaces, so it does not name the file %q; remove them", value, trimmed)
}

func existsIn(dir, path string) bool {
	if !filepath.IsAbs(path) {
		path = filepath.Join(dir, path)
	}
	_, err := os.Lstat(path)
	return err == nil
}

// UnendedInput is the warning for a stream that keeps Muster waiting. It cannot be a rule, since those see only what has been read.
func UnendedInput(name string) string {
	return fmt.Sprintf("waiting for the end of %s, since no job starts until all of it is read; "+
		"at a terminal end it with Ctrl-D, and submit an endless stream in batches", name)
}
