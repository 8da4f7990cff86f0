package items

import (
	"cmp"
	"encoding/csv"
	"regexp"
	"slices"
	"strings"
)

// A layout is how a table was written down.
type layout struct {
	separator  rune
	headerLine int
	spaced     bool // a space follows each separator, and is no part of the value
	oneColumn  bool
}

const (
	separators = ",;\t|"
	// headLines is how many lines that are not blank are enough to tell a table's layout.
	headLines = 50
	// maxHead is the most lines, blank ones included, that are held to find them.
	maxHead = 10_000
	// maxTitleRows is the most rows, blank ones aside, that are skipped above a header.
	maxTitleRows = 5
)

var (
	// separatorLine is Excel's way to state the separator.
	separatorLine = regexp.MustCompile(`(?i)^"?sep=([\t !#-/:-@\[-` + "`" + `{-~])"?[,;\t]*$`)
	// comment matches a comment line. It does not match a name such as #CHROM, with which many headers start.
	comment = regexp.MustCompile(`^#([# ]|$)`)
	number  = regexp.MustCompile(`^ *[-+]?[0-9]+([.,][0-9]+)? *$`)
)

// IsNumber reports whether a cell is a plain number, with a decimal point or comma.
func IsNumber(cell string) bool { return number.MatchString(cell) }

func readHead(lines *scanner) ([]string, error) {
	var head []string
	n := 0
	for n < headLines && len(head) < maxHead && lines.scan() {
		head = append(head, lines.Text())
		if !isBlank(lines.Bytes()) {
			n++
		}
	}
	if n == 0 && len(head) == maxHead {
		return nil, lines.errorAt(maxHead, "no header within the limit of %d blank lines; remove them", maxHead)
	}
	return head, lines.err
}

// findLayout tries each separator on the first lines, and takes the one under which most rows suit
// the header.
func findLayout(head []string, lines *scanner, format Format) (layout, error) {
	first := slices.IndexFunc(head, func(line string) bool { return !isBlank([]byte(line)) })
	if first < 0 {
		return layout{separator: ',', headerLine: 1}, nil
	}
	if stated := separatorLine.FindStringSubmatch(head[first]); stated != nil {
		return newReading(head, first+1, rune(stated[1][0]), format).layout, nil
	}
	var readings, tables []reading
	for _, separator := range separators {
		r := newReading(head, first, separator, format)
		readings = append(readings, r)
		if r.width > 1 {
			tables = append(tables, r)
		}
	}
	if len(tables) == 0 && format == CSVWithoutHeader {
		return readings[0].layout, nil
	}
	if len(tables) == 0 {
		return singleColumn(readings, lines)
	}
	slices.SortStableFunc(tables, reading.compare)
	if len(tables) > 1 && tables[0].compare(tables[1]) == 0 {
		return layout{}, lines.errorAt(tables[0].headerLine, "the columns could be separated by %q or by %q; "+
			"say which in a first line such as sep=%[2]s", string(tables[0].separator), string(tables[1].separator))
	}
	if format == CSVWithoutHeader {
		return tables[0].layout, nil
	}
	return tables[0].accept(lines)
}

// singleColumn accepts a header with no separator, unless it looks like a comment or what follows
// looks like a table of its own.
func singleColumn(readings []reading, lines *scanner) (layout, error) {
	if r := readings[0]; len(r.rows) > 0 && strings.HasPrefix(r.rows[0].cells[0], "# ") {
		return layout{}, lines.errorAt(r.headerLine, commentAdvice+", or remove the # if it is the header")
	}
	for _, r := range readings[1:] {
		if len(r.rows) > 2 && !slices.ContainsFunc(r.rows[1:], func(row row) bool {
			return len(row.cells) == 1 || len(row.cells) != len(r.rows[1].cells)
		}) {
			return layout{}, lines.errorAt(r.headerLine, "this line names one column, but every row has a %q; "+
				"delete the line if it is a title, or else quote the values", string(r.separator))
		}
	}
	return readings[0].accept(lines)
}

// accept returns the reading's layout, or an error if its header may really be a title as wide as the table. That is
// suspected when a blank line sets it apart, and it either is a phrase or stands above what looks like another header.
func (r reading) accept(lines *scanner) (layout, error) {
	gap := 1 + slices.IndexFunc(r.rows[min(1, len(r.rows)):], func(row row) bool { return row.afterBlank })
	if gap == 0 || gap > 2 || gap+1 >= len(r.rows) || r.rows[gap+1].afterBlank {
		return r.layout, nil
	}
	isPhrase := func(row row) bool { return filled(row.cells) == 1 && len(strings.Fields(row.cells[0])) > 1 }
	phrases := !slices.ContainsFunc(r.rows[:gap], func(row row) bool { return !isPhrase(row) }) && !isPhrase(r.rows[gap])
	if phrases || gap == 1 && !r.rows[gap].hasNumber() && r.rows[gap+1].hasNumber() {
		return layout{}, lines.errorAt(r.headerLine, "this line could be the header, or a title above a header on line %d; "+
			"delete the title, or else the blank line", r.rows[gap].line)
	}
	return r.layout, nil
}

// A reading is the first rows as they look with one separator.
type reading struct {
	layout
	rows  []row // from the header on
	width int   // cells in the header
	fits  int   // rows with as many cells as the header
}

type row struct {
	cells      []string
	line       int
	afterBlank bool
}

func (r row) hasNumber() bool { return slices.ContainsFunc(r.cells, IsNumber) }

// newReading splits the lines of head from the given index on.
func newReading(head []string, from int, separator rune, format Format) reading {
	r := reading{layout: layout{separator: separator, headerLine: from + 1}}
	text := slices.Clone(head[from:])
	if separator == '\t' {
		quotes := quoteEscaper{separator: "\t"}
		for i, line := range text {
			text[i] = quotes.escape(line)
		}
	}
	parser := csv.NewReader(strings.NewReader(strings.Join(text, "\n")))
	// Be lenient here. Faults in quoting are reported when the whole table is read.
	parser.Comma, parser.FieldsPerRecord, parser.LazyQuotes = separator, -1, true
	for cells, err := parser.Read(); err == nil; cells, err = parser.Read() {
		if filled(cells) > 0 {
			line, _ := parser.FieldPos(0)
			line += from
			afterBlank := line > 1 && strings.Trim(head[line-2], ` "`+"\t"+string(separator)) == ""
			r.rows = append(r.rows, row{cells, line, afterBlank})
		}
	}
	if len(r.rows) == 0 {
		return r
	}
	if format == CSV {
		r.rows = r.rows[cmp.Or(titleRows(r.rows), commentRows(r.rows)):]
	}
	header := r.rows[0].cells
	r.headerLine, r.width = r.rows[0].line, len(header)
	r.oneColumn = len(header) == 1
	r.spaced = filled(header) > 1 && separator != '\t' &&
		!slices.ContainsFunc(header[1:filled(header)], func(name string) bool { return !strings.HasPrefix(name, " ") })
	for _, row := range r.rows[1:] {
		if len(row.cells) >= filled(header) && filled(row.cells) <= filled(header) {
			r.fits++
		}
	}
	return r
}

// compare puts the likelier reading first.
func (r reading) compare(other reading) int {
	return slices.Compare([]int{other.fits, other.width}, []int{r.fits, r.width})
}

// commentRows counts the comments above the header, if each is too narrow to be the header itself.
func commentRows(rows []row) int {
	i := slices.IndexFunc(rows, func(r row) bool { return !comment.MatchString(r.cells[0]) })
	if i < 0 || i == len(rows)-1 || rows[i].hasNumber() {
		return 0
	}
	header := rows[i].cells
	if slices.ContainsFunc(rows[:i], func(r row) bool { return filled(r.cells) >= filled(header) }) {
		return 0
	}
	// Unless a regular table follows, this may be one column whose values hold the separator.
	if slices.ContainsFunc(rows[i:], func(r row) bool { return len(r.cells) != len(header) }) {
		return 0
	}
	return i
}

// titleRows counts the title rows above the header. The header is taken to be the first row that is wider than the top
// one, but only with further evidence, because a narrow row above a wider one could equally be a header above ragged
// data. When in doubt it returns zero, so that the row is reported as ragged and no job is lost silently.
func titleRows(rows []row) int {
	i := slices.IndexFunc(rows, func(r row) bool { return filled(r.cells) > filled(rows[0].cells) })
	if i < 0 || i > maxTitleRows || i == len(rows)-1 || rows[i].hasNumber() {
		return 0
	}
	header, data := rows[i], rows[i+1:]
	if slices.ContainsFunc(data, func(r row) bool { return len(r.cells) < filled(header.cells) }) {
		return 0
	}
	// Any two of three signs are enough: a title of one cell, a blank line before the header, and numbers below it.
	oneCell := !slices.ContainsFunc(rows[0].cells[:filled(rows[0].cells)-1], func(cell string) bool { return cell != "" })
	aboveNumbers := data[0].hasNumber()
	if oneCell && (header.afterBlank || aboveNumbers) || header.afterBlank && aboveNumbers {
		return i
	}
	return 0
}
