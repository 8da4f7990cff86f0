package items

import (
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
}

const (
	separators = ",;\t|"
	// headLines is how many lines that are not empty are enough to tell a table's layout.
	headLines = 50
	// maxTitleRows is the most rows, blank ones aside, that are skipped above a header.
	maxTitleRows = 5
)

var (
	// separatorLine is Excel's way to state the separator.
	separatorLine = regexp.MustCompile(`(?i)^"?sep=([\t !#-/:-@\[-` + "`" + `{-~])"?[,;\t]*$`)
	number        = regexp.MustCompile(`^ *[-+]?[0-9]+([.,][0-9]+)? *$`)
)

func readHead(lines *scanner) ([]string, error) {
	var head []string
	for n := 0; n < headLines && lines.scan(); {
		head = append(head, lines.Text())
		if len(lines.Bytes()) > 0 {
			n++
		}
	}
	return head, lines.err
}

// findLayout tries each separator on the first lines, and takes the one under which most rows suit
// the header.
func findLayout(head []string, lines *scanner) (layout, error) {
	first := slices.IndexFunc(head, func(line string) bool { return !isBlank([]byte(line)) })
	if first < 0 {
		return layout{separator: ',', headerLine: 1}, nil
	}
	if stated := separatorLine.FindStringSubmatch(head[first]); stated != nil {
		return newReading(head, first+1, rune(stated[1][0])).layout, nil
	}
	var readings, tables []reading
	for _, separator := range separators {
		r := newReading(head, first, separator)
		readings = append(readings, r)
		if r.width > 1 {
			tables = append(tables, r)
		}
	}
	if len(tables) == 0 {
		return singleColumn(readings, lines)
	}
	slices.SortStableFunc(tables, reading.compare)
	if len(tables) > 1 && tables[0].compare(tables[1]) == 0 {
		return layout{}, lines.errorAt(tables[0].headerLine, "the columns could be separated by %q or by %q; "+
			"say which in a first line such as sep=%[2]s", string(tables[0].separator), string(tables[1].separator))
	}
	return tables[0].layout, nil
}

// singleColumn accepts a header with no separator, unless what follows looks like a table of its own.
func singleColumn(readings []reading, lines *scanner) (layout, error) {
	for _, r := range readings[1:] {
		if len(r.rows) > 2 && !slices.ContainsFunc(r.rows[1:], func(row row) bool {
			return len(row.cells) == 1 || len(row.cells) != len(r.rows[1].cells)
		}) {
			return layout{}, lines.errorAt(r.headerLine, "this line names one column, but every row has a %q; "+
				"delete the line if it is a title, or else quote the values", string(r.separator))
		}
	}
	return readings[0].layout, nil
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

// newReading splits the lines of head from the given index on.
func newReading(head []string, from int, separator rune) reading {
	r := reading{layout: layout{separator: separator, headerLine: from + 1}}
	parser := csv.NewReader(strings.NewReader(strings.Join(head[from:], "\n")))
	// Faults in quoting are reported when the table is read for good.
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
	r.rows = r.rows[titleRows(r.rows):]
	header := r.rows[0].cells
	r.headerLine, r.width = r.rows[0].line, len(header)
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

// titleRows counts the rows above the header, which is the first row wider than the top one, if
// there is reason to think so. A narrow row above a wider one might as well be a header above ragged data.
// When in doubt the answer is none, so that the row is reported as ragged and no job is lost silently.
func titleRows(rows []row) int {
	i := slices.IndexFunc(rows, func(r row) bool { return filled(r.cells) > filled(rows[0].cells) })
	if i < 0 || i > maxTitleRows || i == len(rows)-1 || slices.ContainsFunc(rows[i].cells, number.MatchString) {
		return 0
	}
	header, data := rows[i], rows[i+1:]
	if slices.ContainsFunc(data, func(r row) bool { return len(r.cells) < filled(header.cells) }) {
		return 0
	}
	// Any two of these will do.
	oneCell := !slices.ContainsFunc(rows[0].cells[:filled(rows[0].cells)-1], func(cell string) bool { return cell != "" })
	aboveNumbers := slices.ContainsFunc(data[0].cells, number.MatchString)
	if oneCell && (header.afterBlank || aboveNumbers) || header.afterBlank && aboveNumbers {
		return i
	}
	return 0
}
