package submission

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/muster/muster/cmd/muster/internal/items"
	"github.com/muster/muster/messages"
)

// Doubts lists what is allowed, and passed on as typed, but was probably meant otherwise.
func (s *Submission) Doubts() []string {
	doubts := slices.Clone(s.doubts)
	// A name in single braces that is not a shell's ${name}, with any suffix of a placeholder.
	named := regexp.MustCompile(`(?:^|[^${])(\{(\pL[\pL\d_]*)(?:\.|/|//|/\.)?\})`)
	for _, step := range s.Workflow.Steps {
		for _, source := range step.Each.GetSources() {
			doubts = append(doubts, items.Doubts(source, step.Cwd)...)
		}
		columns := columnsOf(step)
		if len(columns) == 0 {
			continue
		}
		for _, match := range named.FindAllStringSubmatch(step.Shell+strings.Join(step.Run, " "), -1) {
			isName := func(column string) bool { return strings.EqualFold(strings.TrimSpace(column), match[2]) }
			// {print} is the commonest awk program.
			if match[2] != "print" && !slices.ContainsFunc(columns, isName) {
				doubts = append(doubts, fmt.Sprintf("%s stays as typed, since no column has that name; the columns are %.200q", match[1], columns))
				break
			}
		}
	}
	return doubts
}

func columnsOf(step *messages.Step) (columns []string) {
	for _, source := range step.Each.GetSources() {
		columns = append(columns, source.Columns...)
	}
	return columns
}

// unexpanded tells of the first word that looks like a pattern for files. A shell passes one on when nothing matches it.
func unexpanded(words []string) []string {
	pattern := regexp.MustCompile(`^[\pL\d_./-]*(\*[\pL\d_-]*\.[\pL\d.]+|/\*)$`)
	for _, word := range words {
		if !pattern.MatchString(word) {
			continue
		}
		if _, err := os.Lstat(word); err != nil {
			return []string{fmt.Sprintf("the item %q stays as typed; as a pattern it matched no file, or was in quotes", word)}
		}
	}
	return nil
}
