package warnings

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/muster/muster/messages"
)

var placeholderRules = []rule{
	eachStep(unknownColumn),
}

// namedPlaceholder is a name in single braces that is not a shell's ${name}, with any suffix of a placeholder.
var namedPlaceholder = regexp.MustCompile(`(?:^|[^${])(\{(\pL[\pL\d_]*)(?:\.|/|//|/\.)?\})`)

func unknownColumn(step *messages.Step) string {
	columns := columnsOf(step)
	if len(columns) == 0 {
		return ""
	}
	for _, match := range namedPlaceholder.FindAllStringSubmatch(step.Shell+strings.Join(step.Run, " "), -1) {
		isName := func(column string) bool { return strings.EqualFold(strings.TrimSpace(column), match[2]) }
		// {print} is the commonest awk program.
		if match[2] != "print" && !slices.ContainsFunc(columns, isName) {
			return fmt.Sprintf("%s stays as typed, since no column has that name; the columns are %.200q", match[1], columns)
		}
	}
	return ""
}

func columnsOf(step *messages.Step) (columns []string) {
	for _, source := range step.Each.GetSources() {
		columns = append(columns, source.Columns...)
	}
	return columns
}
