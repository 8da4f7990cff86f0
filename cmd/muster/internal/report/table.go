package report

import (
	"io"
	"iter"
	"strconv"

	"github.com/muster/muster/cmd/muster/internal/terminal"
)

// table writes a row for each element as it comes, and says how many there were. With none it writes nothing.
func table[T any](out io.Writer, list iter.Seq2[T, error], header []string, row func(T) []string) (rows int, err error) {
	t := terminal.NewTable(out, header...)
	for element, err := range list {
		if err == nil {
			err = t.Row(row(element)...)
		}
		rows++
		if err != nil {
			return rows, err
		}
	}
	if rows == 0 {
		return 0, nil
	}
	return rows, t.Flush()
}

// Each turns a slice into a sequence like those of the paged lists.
func Each[T any](list []T) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		for _, element := range list {
			if !yield(element, nil) {
				return
			}
		}
	}
}

func number(n int64) string { return strconv.FormatInt(n, 10) }
