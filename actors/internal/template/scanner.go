package template

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// A placeholder says which value goes in a hole, and how it is written there.
type placeholder struct {
	typed string // with its braces
	value int    // a position among the job's values, from 0, or one of the constants below
	// fromEnd counts the position back from the last value, since a step's last job may have fewer than the others.
	fromEnd bool
	// stride is set for a column of a job with several items, and is the distance to that column in the next item.
	stride  int
	part    part
	quoting quoting
	// name is the place of a named output in Items.Names, and gathered is as it is there.
	name     int
	gathered bool
	// marker is what stands for a list until the worker has written it.
	marker string
}

const (
	everyValue = -1
	jobIndex   = -2
	namedPaths = -3
	namedList  = -4
)

// wholeItem is what is appended to a command that has no placeholder.
var wholeItem = placeholder{typed: "{}", value: everyValue}

var (
	innermostBraces = regexp.MustCompile(`\{[^{}]*\}`)
	position        = regexp.MustCompile(`^-?[0-9]+$`)
)

// A scanner tells placeholders from other braces.
type scanner struct {
	values  int // the most that a job has
	stride  int
	columns columnNames
	outputs outputNames
	// inPath makes it an error to have braces that look like a placeholder and are none. A command has other uses for them.
	inPath bool
	// numbered is as in Items.
	numbered bool
}

func newScanner(items Items) scanner {
	s := scanner{values: len(items.Columns), columns: newColumnNames(items.Columns), outputs: newOutputNames(items), numbered: items.Numbered}
	if items.PerJob > 1 {
		s.stride = len(items.Columns)
		s.values *= items.PerJob
	}
	return s
}

// scan splits text at its placeholders, and undoes the doubling of braces.
func (s scanner) scan(text string) (word, error) {
	if s.values == 0 && !s.outputs.any() && !s.inPath && !s.numbered {
		return literalWord(text), nil
	}
	var w word
	var literal strings.Builder
	done := 0
	for _, span := range innermostBraces.FindAllStringIndex(text, -1) {
		start, end := span[0], span[1]
		typed := text[start:end]
		doubled := strings.HasSuffix(text[:start], "{") && strings.HasPrefix(text[end:], "}")
		if doubled {
			start, end = start-1, end+1
		}
		if strings.HasSuffix(text[:start], "$") && namesParameter(typed) {
			continue
		}
		hole, ok, err := s.resolve(typed)
		if !ok && err == nil {
			continue
		}
		literal.WriteString(text[done:start])
		done = end
		switch {
		case doubled:
			literal.WriteString(typed)
		case err != nil:
			return word{}, fmt.Errorf("%w; to keep %s as typed, double its braces: {%[2]s}", err, typed)
		default:
			w.literal, w.holes = append(w.literal, literal.String()), append(w.holes, hole)
			literal.Reset()
		}
	}
	w.literal = append(w.literal, literal.String()+text[done:])
	return w, nil
}

// namesParameter reports whether typed could be a shell's parameter when it follows a dollar sign,
// as {x}, {1} and {#} could, and {} and {.} could not.
func namesParameter(typed string) bool {
	name, _ := cutSuffix(typed[1 : len(typed)-1])
	return name != ""
}

// resolve reads one pair of braces. It gives an error for what seems meant as a placeholder but is
// none, and false for braces that belong to the command.
func (s scanner) resolve(typed string) (placeholder, bool, error) {
	if hole, ok, err := s.outputs.resolve(typed); ok {
		return hole, true, err
	}
	hole, ok, err := s.resolveValue(typed)
	if ok {
		return hole, true, err
	}
	return placeholder{}, false, cmp.Or(s.outputs.mistake(typed), err, s.mistakeInPath(typed))
}

// resolveValue is resolve for the values of items.
func (s scanner) resolveValue(typed string) (placeholder, bool, error) {
	body := typed[1 : len(typed)-1]
	if body == "#" && (s.values > 0 || s.numbered) {
		return placeholder{typed: typed, value: jobIndex}, true, nil
	}
	if s.values == 0 {
		return placeholder{}, false, nil
	}
	name, part := cutSuffix(body)
	if name == "" {
		return placeholder{typed: typed, value: everyValue, part: part}, true, nil
	}
	// Names come before suffixes and positions, since a column may be called "No." or "2024".
	if value, ok, err := s.columns.find(body); ok {
		return placeholder{typed: typed, value: value, stride: s.stride}, true, err
	}
	if value, ok, err := s.columns.find(name); ok {
		return placeholder{typed: typed, value: value, stride: s.stride, part: part}, true, err
	}
	if position.MatchString(name) {
		value, err := s.valueAt(name)
		return placeholder{typed: typed, value: value, fromEnd: name[0] == '-', part: part}, true, err
	}
	if column, ok := s.columns.nearest(name); ok {
		return placeholder{}, false, fmt.Errorf("%s names no column: did you mean {%s%s}", typed, column, body[len(name):])
	}
	return placeholder{}, false, nil
}

// valueAt reads a position, and gives its distance from the first value or, if it is negative, from the last.
func (s scanner) valueAt(digits string) (int, error) {
	n, err := strconv.Atoi(digits)
	n = max(n, -n)
	switch {
	case err == nil && n >= 1 && n <= s.values:
		return n - 1, nil
	case s.stride > 0:
		return 0, fmt.Errorf("there is no value {%s}: a job has {1} to {%d}", digits, s.values)
	case s.values == 1:
		return 0, fmt.Errorf("there is no value {%s}: an item has only {1}", digits)
	}
	return 0, fmt.Errorf("there is no value {%s}: an item has {1} to {%d}", digits, s.values)
}
