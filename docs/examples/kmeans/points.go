package main

import (
	"encoding/csv"
	"fmt"
	"io"
	"math"
	"os"
	"strconv"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// readPoints reads a table of numbers, one point a row, under a header that may be left out. Its
// separator is a tab, a semicolon or a comma: the first of those that the file has.
func readPoints(path string) (points []point, err error) {
	raw, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	text, _, err := transform.String(unicode.BOMOverride(transform.Nop), string(raw))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	table := csv.NewReader(strings.NewReader(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text)))
	table.FieldsPerRecord = -1
	if at := strings.IndexAny(text, "\t;"); at >= 0 {
		table.Comma = rune(text[at])
	}
	for hadHeader, trailing := false, false; ; {
		row, err := table.Read()
		if err == io.EOF && len(points) > 0 {
			return points, nil
		} else if err == io.EOF {
			return nil, fmt.Errorf("%s has no rows of numbers", path)
		} else if err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		line, _ := table.FieldPos(0)
		// If the first row ends in a separator, the others may too.
		if last := len(row) - 1; row[last] == "" && last > 0 && (trailing || points == nil && !hadHeader) {
			row, trailing = row[:last], true
		}
		switch p, bad := parsePoint(row); {
		case strings.TrimSpace(strings.Join(row, "")) == "":
		case len(p) == 0 && points == nil && !hadHeader:
			hadHeader = true
		case len(p) < len(row):
			return nil, fmt.Errorf("%s:%d: %q is not a number; give one header row, and then only numbers such as 1.5", path, line, bad)
		case points != nil && len(p) != len(points[0]):
			return nil, fmt.Errorf("%s:%d: the row has %d numbers, and the first has %d", path, line, len(p), len(points[0]))
		default:
			points = append(points, p)
		}
	}
}

// parsePoint gives the cells that are numbers, and one that is not.
func parsePoint(row []string) (p point, bad string) {
	for _, cell := range row {
		if x, err := strconv.ParseFloat(strings.TrimSpace(cell), 64); err == nil && !math.IsNaN(x-x) {
			p = append(p, x)
		} else {
			bad = cell
		}
	}
	return p, bad
}
