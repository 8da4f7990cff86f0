// Package items reads the sources of a step's items: lists, tables, ranges and file patterns.
//
// The name given with a reader is only for errors, which start with it and with the line at fault.
// A source with no items is valid.
package items

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/muster/muster/messages"
)

// Read reads the items of a file. Of a table it works out the separator, and skips what spreadsheets put around it.
func Read(r io.Reader, name string, format Format) (*Sheet, error) {
	switch format {
	case NulSeparated:
		return readList(newScanner(r, name, standardLimits, "\x00"), format)
	case Lines:
		return readList(newLineScanner(r, name, standardLimits), format)
	default:
		return readTable(newLineScanner(r, name, standardLimits), format)
	}
}

func readList(s *scanner, format Format) (*Sheet, error) {
	sheet := &Sheet{Name: s.name, Format: format}
	var items packed
	for s.scan() {
		if format == Lines && isBlank(s.Bytes()) {
			continue
		}
		if items.count == s.limits.items {
			return nil, s.limits.tooMany(s.name)
		}
		item := string(s.Bytes())
		items.add(item)
		sheet.addRow(s.line, format == Lines && startsWithHash(item))
	}
	if s.err != nil {
		return nil, s.err
	}
	sheet.Source = &messages.Source{Values: items.values()}
	return sheet, nil
}

func isBlank(line []byte) bool { return len(bytes.Trim(line, " \t")) == 0 }

// A scanner cuts its input into lines, or NUL-separated items, and stops at the first limit it meets.
type scanner struct {
	*bufio.Scanner
	name   string
	limits limits
	ends   string // the bytes that end a line
	line   int    // the number of the one just scanned, from 1
	bytes  int
	err    error

	searched int // how much of the coming line is known to hold no end
}

// newLineScanner reads text: UTF-16 if a byte-order mark says so, and otherwise bytes as they are.
func newLineScanner(r io.Reader, name string, limits limits) *scanner {
	return newScanner(transform.NewReader(r, unicode.BOMOverride(transform.Nop)), name, limits, "\r\n\x00")
}

func newScanner(r io.Reader, name string, limits limits, ends string) *scanner {
	s := &scanner{Scanner: bufio.NewScanner(r), name: name, limits: limits, ends: ends}
	s.Buffer(make([]byte, 64<<10), limits.line+len("\r\n"))
	s.Split(s.split)
	return s
}

var errNul = errors.New("found a NUL byte, which no argument can hold; " +
	"use -0 for a NUL-separated list, save UTF-16 text with a byte-order mark or as UTF-8, and a spreadsheet as CSV")

func (s *scanner) split(data []byte, atEOF bool) (advance int, line []byte, err error) {
	end := len(data)
	if i := bytes.IndexAny(data[s.searched:], s.ends); i >= 0 {
		end = s.searched + i
	}
	switch rest := data[end:]; {
	case end > s.limits.line:
		return 0, nil, bufio.ErrTooLong
	case len(data) == 0, !atEOF && (len(rest) == 0 || string(rest) == "\r"):
		s.searched = end
		return 0, nil, nil
	case len(rest) == 0:
		advance = end
	case rest[0] == 0 && s.ends != "\x00":
		return 0, nil, errNul
	case bytes.HasPrefix(rest, []byte("\r\n")):
		advance = end + 2
	default:
		advance = end + 1
	}
	s.searched = 0
	s.bytes += advance
	return advance, data[:end], nil
}

// scan moves to the next line. When it returns false, s.err says why, or is nil at the end.
func (s *scanner) scan() bool {
	if s.err != nil {
		return false
	}
	s.line++
	more := s.Scan()
	switch err := s.Err(); {
	case errors.Is(err, bufio.ErrTooLong):
		s.err = s.errorAt(s.line, "the item is over the limit of %s for a command; pass large inputs as files", size(s.limits.line))
	case errors.Is(err, errNul):
		s.err = s.errorAt(s.line, "%w", err)
	case err != nil:
		s.err = fmt.Errorf("cannot read %s: %w", s.name, err)
	case s.bytes > s.limits.bytes:
		s.err = s.limits.tooLarge(s.name)
	case more && s.line > s.limits.lines:
		s.err = fmt.Errorf("%s has more than the limit of %d lines, blank ones included; split it", s.name, s.limits.lines)
	}
	return more && s.err == nil
}

func (s *scanner) errorAt(line int, format string, args ...any) error {
	return fmt.Errorf("%s:%d: %w", s.name, line, fmt.Errorf(format, args...))
}
