package query

import (
	"bytes"
	"slices"
	"strings"

	"github.com/muster/muster/actors/internal/plan"
	"github.com/muster/muster/actors/internal/records"
)

// The effort of spelling one value, and how many bytes are compared for one unit of it.
const (
	effortOfValue  = 6
	bytesPerEffort = 32
)

// itemSearch is the part of a [search] that looks at items.
type itemSearch struct {
	// sought is in lower case.
	sought []byte
	// The jobs of step up to last have had their piece of the table looked at, and ruledOut says that none can match.
	step     *plan.Step
	last     int64
	ruledOut bool
	// values and text are used again for each job.
	values []string
	text   []byte
}

// hasItem reports whether the job's item holds the text that is sought, if any is. Jobs must be asked about in order.
func (s *search) hasItem(c candidate) (found bool, err error) {
	item := &s.item
	if len(item.sought) == 0 {
		return true, nil
	}
	if c.step != item.step || c.index > item.last {
		err = s.lookAtPiece(c)
	}
	if item.ruledOut || err != nil {
		return false, err
	}
	item.values, err = s.items.Into(item.values, s.view, s.ID, c.step, c.index)
	item.spell()
	s.sieve.Effort -= effortOfValue*len(item.values) + len(item.text)/bytesPerEffort
	if c.step.HasLateItems() {
		s.sieve.Effort -= records.EffortOfRead / 4
	}
	if isASCII(item.text) {
		return item.isIn(item.text), err
	}
	return bytes.Contains(bytes.ToLower(item.text), item.sought), err
}

func (s *search) lookAtPiece(c candidate) error {
	item := &s.item
	piece, last, err := records.ItemPiece(s.view, s.ID, c.step, c.index)
	item.step, item.last = c.step, last
	item.ruledOut = piece != nil && item.needsOneValue() && !item.isIn(piece)
	s.sieve.Effort -= records.EffortOfRead + len(piece)/bytesPerEffort
	return err
}

// needsOneValue reports whether an item can match only if the bytes of one of its values do.
func (i *itemSearch) needsOneValue() bool {
	inName := func(column string) bool { return strings.Contains(strings.ToLower(column), string(i.sought)) }
	hasManyValues := len(i.step.Columns) > 1 || i.step.ItemsPerJob() > 1
	maySpanValues := hasManyValues && bytes.Contains(i.sought, []byte(" "))
	mayHaveName := (hasManyValues || i.step.Columns[0] != "") && bytes.Contains(i.sought, []byte("="))
	return isASCII(i.sought) && !maySpanValues && !mayHaveName && !slices.ContainsFunc(i.step.Columns, inName)
}

// spell writes the values into text, as a list of jobs shows them.
func (i *itemSearch) spell() {
	i.text = i.text[:0]
	for at, value := range i.values {
		if at > 0 {
			i.text = append(i.text, ' ')
		}
		if column := i.step.Columns[at%len(i.step.Columns)]; column != "" {
			i.text = append(append(i.text, column...), '=')
		}
		if i.step.IsFunction() {
			value = records.Readable(value)
		}
		i.text = append(i.text, value...)
	}
}

// isIn ignores the case of ASCII letters only. It overwrites text, which may itself be the argument.
func (i *itemSearch) isIn(data []byte) bool {
	lowered := append(i.text[:0], data...)
	for at, c := range lowered {
		if c-'A' <= 'Z'-'A' {
			lowered[at] = c + ('a' - 'A')
		}
	}
	i.text = lowered
	return bytes.Contains(lowered, i.sought)
}

func isASCII(text []byte) bool {
	return !slices.ContainsFunc(text, func(c byte) bool { return c >= 0x80 })
}
