package template

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/agnivade/levenshtein"
)

// longestGuess bounds the names that are compared for typing mistakes, which takes quadratic time.
const longestGuess = 64

// awkStatements are whole awk programs when put in braces, however close they are to a column.
var awkStatements = []string{"print", "next", "exit", "getline"}

// columnNames finds a value by its column's name, whatever the letter case and surrounding spaces.
type columnNames struct {
	typed     []string
	squashed  []string
	positions map[string][]int
}

func newColumnNames(columns []string) columnNames {
	names := columnNames{positions: map[string][]int{}}
	for i, column := range columns {
		if key := Fold(column); key != "" {
			names.positions[key] = append(names.positions[key], i)
			names.typed = append(names.typed, strings.TrimSpace(column))
			names.squashed = append(names.squashed, squash(column))
		}
	}
	return names
}

// Fold gives the form in which the names of columns and outputs are compared.
func Fold(name string) string { return strings.ToLower(strings.TrimSpace(name)) }

// squash lowercases a name and drops the spaces, underscores and hyphens between its words.
func squash(name string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsSpace(r) || r == '_' || r == '-' {
			return -1
		}
		return unicode.ToLower(r)
	}, name)
}

// find reports whether a column has this name. It is an error if several do.
func (c columnNames) find(name string) (int, bool, error) {
	switch found := c.positions[Fold(name)]; len(found) {
	case 0:
		return 0, false, nil
	case 1:
		return found[0], true, nil
	default:
		return 0, true, fmt.Errorf("two columns are called %q: write {%d} or {%d}", name, found[0]+1, found[1]+1)
	}
}

// nearest gives the column that name is most likely a mistyping of.
func (c columnNames) nearest(name string) (string, bool) {
	if len(name) > longestGuess || slices.Contains(awkStatements, strings.TrimSpace(name)) {
		return "", false
	}
	name = squash(name)
	best, least := "", longestGuess
	for i, column := range c.squashed {
		if distance, ok := mistyped(name, column); ok && distance < least {
			best, least = c.typed[i], distance
		}
	}
	return best, best != ""
}

// mistyped reports whether name looks like a typo for column. It allows more edits in longer names, so that {x}
// is not taken for a column y. Punctuation that the column lacks shows that the text is code, such as {a,b} or {
// ls; }.
func mistyped(name, column string) (distance int, ok bool) {
	isCode := func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune(column, r)
	}
	if name == "" || len(column) > longestGuess || strings.ContainsFunc(name, isCode) {
		return 0, false
	}
	a, b := []rune(name), []rune(column)
	length := max(len(a), len(b))
	distance = levenshtein.ComputeDistance(name, column)
	if distance <= min(length/3, 2) {
		return distance, true
	}
	// Two swapped letters count as two edits, but are only one typo.
	slices.Sort(a)
	slices.Sort(b)
	return distance, distance == 2 && length >= 3 && slices.Equal(a, b)
}
