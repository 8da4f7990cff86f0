package items

import (
	"sort"
	"strings"

	"github.com/muster/muster/messages"
)

// Format is how a file holds its items.
type Format int

// The formats of [Read].
const (
	// Lines has one item on each line that is not blank. Spaces around an item are part of it.
	Lines Format = iota
	// NulSeparated has items that each end in a NUL byte, which the last may lack. Nothing is decoded
	// or dropped, so two NULs in a row give an empty item.
	NulSeparated
	// CSV is a table whose header names the columns, with one item in each row that is not blank.
	// A column may lack a name only if a later one has one.
	CSV
	// CSVWithoutHeader is a table whose every row is an item, and whose columns have no names.
	CSVWithoutHeader
)

// Sheet is the items of one file, with what is known of how they were written down.
type Sheet struct {
	*messages.Source
	Name   string
	Format Format
	// Separator is what stands between the cells of a table.
	Separator rune
	// HeaderLine is zero if there is no header.
	HeaderLine int
	// HashRows lists the rows, counted from 0, that start with a # outside quotes.
	HashRows []int32

	rows int
	// jumps has an entry for each row that is not on the line after the row before it.
	jumps []jump
}

type jump struct{ row, line int32 }

// Rows is the number of items.
func (s *Sheet) Rows() int { return s.rows }

// Line gives the line on which a row, counted from 0, starts.
func (s *Sheet) Line(row int) int {
	next := sort.Search(len(s.jumps), func(i int) bool { return int(s.jumps[i].row) > row })
	if next == 0 {
		return row + 1
	}
	last := s.jumps[next-1]
	return int(last.line) + row - int(last.row)
}

func (s *Sheet) addRow(line int, startsWithHash bool) {
	if s.Line(s.rows) != line {
		s.jumps = append(s.jumps, jump{row: int32(s.rows), line: int32(line)})
	}
	if startsWithHash {
		s.HashRows = append(s.HashRows, int32(s.rows))
	}
	s.rows++
}

func startsWithHash(line string) bool { return strings.HasPrefix(strings.TrimLeft(line, " "), "#") }
