package warnings

import (
	"regexp"
	"slices"
	"strings"

	"github.com/muster/muster/cmd/muster/internal/items"
)

const noHeaderOption = "--no-header (no_header in a workflow file)"

// A shape is what a cell looks like. A name seldom has the shape of the values below it, unless all are words.
type shape int

const (
	wordShape  shape = iota
	labelShape       // such as s1
	pathShape
	numberShape
)

var pathMark = regexp.MustCompile(`[./@]\w`)

func shapeOf(cell string) shape {
	switch {
	case items.IsNumber(cell):
		return numberShape
	case pathMark.MatchString(cell):
		return pathShape
	case strings.ContainsAny(cell, "0123456789"):
		return labelShape
	}
	return wordShape
}

var usualColumnName = regexp.MustCompile(`(?i)^([\pL #]*[ _-])?(\pL*(name|file|path)|id|sample|subject|url|dir|folder|in|out|input|output|` +
	`src|source|dst|dest|destination|target|from|to|key|value|type|kind|label|group|host|user|model|mode|item|title|text|` +
	`first|last|old|new|gene|city|country|colou?r|date|seed|col|column)s?$`)

// missingHeader finds a first row that was taken for names, when the command uses none of them.
func missingHeader(s sheet) string {
	if s.HeaderLine == 0 || s.Rows() == 0 || slices.Contains(s.namedColumns(), true) || headerIsComment(s) || !headerLooksLikeData(s) {
		return ""
	}
	return s.warnAt(s.HeaderLine, "%s is taken for the header, so it is not a job; if it is data, add %s", quoteRow(s.Columns), noHeaderOption)
}

func headerLooksLikeData(s sheet) bool {
	likeItsValues := false
	for column, name := range s.Columns {
		below := slices.DeleteFunc(s.sample(column, 0), func(value string) bool { return value == "" })
		if name == "" || len(below) == 0 {
			continue
		}
		own := shapeOf(name)
		if own < pathShape && !slices.ContainsFunc(below, func(value string) bool { return shapeOf(value) <= own }) {
			return false
		}
		if own != wordShape && slices.ContainsFunc(below, func(value string) bool { return shapeOf(value) == own }) {
			likeItsValues = true
		}
	}
	if slices.ContainsFunc(s.Columns, usualColumnName.MatchString) {
		return false
	}
	// A table of plain words gives no clue, but people whose table has a header mostly use its names, not positions.
	return likeItsValues || positionInBraces.MatchString(s.lowerCommands())
}

// headerIsComment tells a sentence from the header that some programs write after a #, which stands above numbers.
func headerIsComment(s sheet) bool {
	if s.HeaderLine == 0 || s.Rows() == 0 || slices.ContainsFunc(s.row(0), items.IsNumber) {
		return false
	}
	words := strings.Fields(s.Columns[0])
	return len(words) > 2 && strings.Trim(words[0], "#") == "" && words[1] != "of"
}

func commentAsHeader(s sheet) string {
	if !headerIsComment(s) {
		return ""
	}
	return s.warnAt(s.HeaderLine, "this line looks like a comment, but is taken for the header, so %s is a job; delete the comment", quoteRow(s.row(0)))
}

// repeatedHeader finds what joining several files with cat leaves behind.
func repeatedHeader(s sheet) string {
	if s.HeaderLine == 0 {
		return ""
	}
	isName := func(cell, name string) bool { return strings.TrimFunc(cell, isInvisible) == name }
	for i := range s.Rows() {
		if slices.EqualFunc(s.row(i), s.Columns, isName) {
			return s.warnAt(s.Line(i), "this row repeats the header and is a job all the same; delete it")
		}
	}
	return ""
}
