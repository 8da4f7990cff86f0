package items

import (
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/muster/muster/messages"
)

func readTable(lines *scanner, format Format) (*Sheet, error) {
	head, err := readHead(lines)
	if err != nil {
		return nil, err
	}
	if hasSections(head) {
		if head, err = dataSection(head, lines); err != nil {
			return nil, err
		}
	}
	layout, err := findLayout(head, lines, format)
	if err != nil {
		return nil, err
	}
	// The lines above the header are blanked, not dropped, so that the parser's line numbers hold.
	clear(head[:layout.headerLine-1])
	t := table{feed: feed{head: head, lines: lines}}
	if layout.separator == '\t' || layout.oneColumn {
		t.quotes = &quoteEscaper{separator: string(layout.separator)}
	}
	t.parser = csv.NewReader(&t.feed)
	t.parser.Comma, t.parser.TrimLeadingSpace = layout.separator, layout.spaced
	t.parser.FieldsPerRecord, t.parser.ReuseRecord = -1, true
	return t.read(&Sheet{Source: &messages.Source{}, Name: lines.name, Format: format, Separator: layout.separator})
}

// A feed hands the parser one line at a time, each ending in LF.
type feed struct {
	head     []string // lines that were scanned ahead
	lines    *scanner
	quotes   *quoteEscaper // nil where a stray quote is an error
	buffer   []byte
	unread   []byte
	fed      int // lines so far
	rowLine  int // where the row being parsed starts
	rowBytes int
	rowHash  bool // the row starts with a #
}

var errLongRow = errors.New("row too long")

func (f *feed) Read(p []byte) (int, error) {
	if len(f.unread) == 0 {
		switch {
		case len(f.head) > 0:
			f.buffer, f.head = append(f.buffer[:0], f.head[0]...), f.head[1:]
		case f.lines.scan():
			f.buffer = append(f.buffer[:0], f.lines.Bytes()...)
		case f.lines.err != nil:
			return 0, f.lines.err
		default:
			return 0, io.EOF
		}
		f.fed++
		if f.rowBytes == 0 {
			f.rowLine = f.fed
			f.rowHash = startsWithHash(string(f.buffer))
		}
		f.rowBytes += len(f.buffer)
		if f.rowBytes > f.lines.limits.line {
			return 0, errLongRow
		}
		if f.quotes != nil && slices.Contains(f.buffer, '"') {
			f.buffer = []byte(f.quotes.escape(string(f.buffer)))
		}
		f.buffer = append(f.buffer, '\n')
		f.unread = f.buffer
	}
	n := copy(p, f.unread)
	f.unread = f.unread[n:]
	return n, nil
}

type table struct {
	feed
	parser *csv.Reader
}

func (t *table) read(sheet *Sheet) (*Sheet, error) {
	var values packed
	for {
		cells, line, err := t.next()
		if err == nil && sheet.Format == CSVWithoutHeader && sheet.Columns == nil {
			sheet.Columns = make([]string, len(cells))
		}
		switch width := len(sheet.Columns); {
		case err == io.EOF:
			sheet.Values = values.values()
			// With no header a column is known only by its position, which must not shift.
			if sheet.Format == CSV {
				dropEmptyColumns(sheet.Source)
			}
			return sheet, nil
		case err != nil:
			return nil, err
		case width == 0:
			sheet.HeaderLine = line
			if sheet.Columns, err = t.columns(cells, line); err != nil {
				return nil, err
			}
		case len(cells) < width, filled(cells) > width:
			return nil, t.explainRagged(sheet, cells, line)
		case sheet.rows == t.lines.limits.items:
			return nil, t.lines.limits.tooMany(t.lines.name)
		case values.count+width > t.lines.limits.cells:
			return nil, fmt.Errorf("%s has more than the limit of %d values for a table; split it, or drop columns", t.lines.name, t.lines.limits.cells)
		default:
			for _, cell := range cells[:width] {
				values.add(cell)
			}
			sheet.addRow(line, t.rowHash)
		}
	}
}

const commentAdvice = "this line looks like a comment, which CSV does not have; delete it"

// explainRagged says why a row is not as wide as the table.
func (t *table) explainRagged(sheet *Sheet, cells []string, line int) error {
	width := len(sheet.Columns)
	switch {
	case strings.HasPrefix(sheet.Columns[0], "```"), strings.HasPrefix(cells[0], "```"):
		return t.lines.errorAt(line, "the table is in a Markdown fence; delete the lines with ```")
	case t.rowHash:
		return t.lines.errorAt(line, commentAdvice+", or give it %d values if it is a row", width)
	case sheet.rows == 0 && startsWithHash(sheet.Columns[0]):
		return t.lines.errorAt(sheet.HeaderLine, commentAdvice+", or make it as wide as line %d if it is the header", line)
	case sheet.Format == CSVWithoutHeader:
		return t.lines.errorAt(line, "the row has %d values, but the first, on line %d, has %d; give every row as many, even if empty, "+
			"and delete any title or comment", len(cells), sheet.Line(0), width)
	case len(cells) < width:
		return t.lines.errorAt(line, "the row has values for %d of the %d columns named on line %d; "+
			"add the rest, even if empty", len(cells), width, sheet.HeaderLine)
	}
	return t.lines.errorAt(line, "the row has %d values, but the header on line %d names %d; "+
		"quote a value that holds a %q, name every column, or delete line %[2]d if it is a title",
		filled(cells), sheet.HeaderLine, width, string(t.parser.Comma))
}

// next gives the next row that is not blank, and the line where it starts.
func (t *table) next() ([]string, int, error) {
	for {
		t.rowBytes = 0
		cells, err := t.parser.Read()
		if err != nil {
			return nil, 0, t.explain(err)
		}
		if filled(cells) > 0 {
			line, _ := t.parser.FieldPos(0)
			return cells, line, nil
		}
	}
}

func (t *table) explain(err error) error {
	wrong, ok := errors.AsType[*csv.ParseError](err)
	switch {
	case errors.Is(err, errLongRow):
		return t.lines.errorAt(t.rowLine, "the row is over the limit of %s for a command; is a quote left open?",
			size(t.lines.limits.line))
	case !ok:
		return err
	case errors.Is(err, csv.ErrBareQuote):
		return t.lines.errorAt(wrong.Line, `a value has a quote inside; put the whole value in quotes and double that one: "5"" disk", `+
			"and leave no space before an opening quote")
	}
	return t.lines.errorAt(wrong.StartLine, `a quote is not closed where its value ends; close it, and write a quote inside a value as ""`)
}

func (t *table) columns(header []string, line int) ([]string, error) {
	columns := make([]string, filled(header))
	seen := map[string]int{}
	for i := range columns {
		columns[i] = strings.TrimSpace(header[i])
		key := strings.ToLower(columns[i])
		if first, ok := seen[key]; ok && key != "" {
			return nil, t.lines.errorAt(line, "columns %d and %d are both called %q, ignoring letter case; "+
				"rename one or, if this line is data, add --no-header (no_header in a workflow file)", first+1, i+1, columns[i])
		}
		seen[key] = i
	}
	return columns, nil
}

// filled counts the cells up to the last one that is not blank.
func filled(cells []string) int {
	n := len(cells)
	for n > 0 && strings.Trim(cells[n-1], " \t") == "" {
		n--
	}
	return n
}

// dropEmptyColumns removes the columns with no name and no values, such as the one to the left of a table that starts
// in cell B2.
func dropEmptyColumns(source *messages.Source) {
	if !slices.Contains(source.Columns, "") {
		return
	}
	width := len(source.Columns)
	used := make([]bool, width)
	for _, cells := range [][]string{source.Columns, source.Values} {
		for i, cell := range cells {
			used[i%width] = used[i%width] || cell != ""
		}
	}
	for _, cells := range []*[]string{&source.Columns, &source.Values} {
		kept := (*cells)[:0]
		for i, cell := range *cells {
			if used[i%width] {
				kept = append(kept, cell)
			}
		}
		*cells = kept
	}
}
