package timeline

import (
	"fmt"

	"github.com/clipperhouse/displaywidth"

	"github.com/muster/muster/cmd/muster/internal/terminal"
)

// cellWidth is the pixels that a character takes, or half of a wide one.
const cellWidth = 7

// labels names each row within so many cells, by what tells it from the rows beside it.
func labels(rows []*row, cells int) []string {
	names := make([][]string, len(rows))
	for i, r := range rows {
		for characters := displaywidth.StringGraphemes(terminal.Text(r.workers[0])); characters.Next(); {
			names[i] = append(names[i], characters.Value())
		}
	}
	labels := make([]string, len(rows))
	for i, r := range rows {
		differsAt, others := 0, ""
		if i > 0 {
			differsAt = sharedStart(names[i], names[i-1])
		}
		if i+1 < len(rows) {
			differsAt = max(differsAt, sharedStart(names[i], names[i+1]))
		}
		if len(r.workers) > 1 {
			others = fmt.Sprintf(" +%d", len(r.workers)-1)
		}
		labels[i] = abridge(names[i], differsAt, cells-len(others)) + others
	}
	return labels
}

func sharedStart(a, b []string) int {
	n := 0
	for n < min(len(a), len(b)) && a[n] == b[n] {
		n++
	}
	return n
}

// abridge keeps a name's start, and the character at a position with those around it, or else its end.
func abridge(name []string, position, cells int) string {
	const cut, context = "…", 3
	if whole, n := fitting(name, cells); n == len(name) {
		return whole
	}
	head, kept := fitting(name, cells/3)
	room := cells - displaywidth.String(head) - 1
	from := len(name)
	for used := displaywidth.String(name[from-1]); used <= room; used += displaywidth.String(name[from-1]) {
		from--
	}
	if position < kept || position >= from {
		tail, _ := fitting(name[from:], room)
		return head + cut + tail
	}
	if position-context <= kept {
		start, _ := fitting(name, cells-1)
		return start + cut
	}
	middle, _ := fitting(name[position-context:], room-1)
	return head + cut + middle + cut
}

// fitting joins as many of the first characters as fit in so many cells, and counts them.
func fitting(characters []string, cells int) (text string, n int) {
	for _, character := range characters {
		cells -= displaywidth.String(character)
		if cells < 0 {
			break
		}
		text += character
		n++
	}
	return text, n
}
