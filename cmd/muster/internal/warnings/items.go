package warnings

import (
	"fmt"
	"os"
	"regexp"
)

var itemRules = []rule{
	unmatchedPattern,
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
