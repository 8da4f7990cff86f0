package items

import "strings"

// A quoteEscaper rewrites lines so that a strict CSV parser takes a quote as text unless it encloses a whole cell. Programs
// that write tab-separated values mostly quote nothing. The parser's own LazyQuotes would not do, since with it a quote that
// is never closed swallows the rest of the file without an error.
type quoteEscaper struct {
	separator string
	// open says that the last line ended within a quoted cell.
	open bool
}

func (q *quoteEscaper) escape(line string) string {
	if !strings.Contains(line, `"`) {
		return line
	}
	var cells []string
	for more := true; more; {
		length := q.quotedLength(line)
		cell, rest, found := strings.Cut(line[length:], q.separator)
		if length == 0 && strings.Contains(cell, `"`) {
			cell = `"` + strings.ReplaceAll(cell, `"`, `""`) + `"`
		}
		cells = append(cells, line[:length]+cell)
		line, more = rest, found
	}
	return strings.Join(cells, q.separator)
}

// quotedLength gives the length of the quoted cell that text starts with or continues, or zero if there is none.
func (q *quoteEscaper) quotedLength(text string) int {
	continued := q.open
	i := 0
	if !continued {
		if !strings.HasPrefix(text, `"`) {
			return 0
		}
		i = 1
	}
	for ; i < len(text); i++ {
		if text[i] != '"' {
			continue
		}
		rest := text[i+1:]
		if strings.HasPrefix(rest, `"`) {
			i++
			continue
		}
		q.open = false
		if continued || rest == "" || strings.HasPrefix(rest, q.separator) {
			return i + 1
		}
		return 0
	}
	q.open = true
	return len(text)
}
