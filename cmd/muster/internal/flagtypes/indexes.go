package flagtypes

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode"

	"github.com/muster/muster/messages"
)

var (
	// indexRange allows the # with which indexes are shown.
	indexRange = regexp.MustCompile(`^#?(\d+)(?:-#?(\d+))?$`)
	spacedDash = regexp.MustCompile(`\s+-\s+`)
)

// Indexes parses a list of jobs such as 3,7-9. White space does as well as a comma, so that another command can print the list.
func Indexes(text string) (ranges []*messages.IndexRange, err error) {
	separates := func(r rune) bool { return r == ',' || unicode.IsSpace(r) }
	for word := range strings.FieldsFuncSeq(spacedDash.ReplaceAllString(text, "-"), separates) {
		next, err := parseRange(word)
		if err != nil {
			return nil, err
		}
		if n := len(ranges); n > 0 && ranges[n-1].Last+1 == next.First {
			ranges[n-1].Last = next.Last
		} else {
			ranges = append(ranges, next)
		}
	}
	if len(ranges) == 0 {
		return nil, errors.New("it names no job; write indexes and ranges, as in 3,7-9")
	}
	return ranges, nil
}

func parseRange(word string) (*messages.IndexRange, error) {
	parts := indexRange.FindStringSubmatch(word)
	if parts == nil {
		return nil, fmt.Errorf("%.40q is neither an index nor a range; write them as in 3,7-9", word)
	}
	// Digits fail to parse only by overflowing, and then give the largest number.
	first, _ := strconv.ParseInt(parts[1], 10, 64)
	last := first
	if parts[2] != "" {
		last, _ = strconv.ParseInt(parts[2], 10, 64)
	}
	switch {
	case min(first, last) == 0:
		return nil, errors.New("indexes start at 1")
	case max(first, last) > messages.MaxJobs:
		return nil, fmt.Errorf("no index is above %d, the limit of jobs in a workflow", messages.MaxJobs)
	case last < first:
		return nil, fmt.Errorf("a range starts with its lower index; write %d-%d", last, first)
	}
	return &messages.IndexRange{First: first, Last: last}, nil
}
