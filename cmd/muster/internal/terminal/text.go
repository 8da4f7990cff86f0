// Package terminal writes to the user's two output streams: tables, a progress bar that keeps out of
// the way, and text from jobs made harmless.
package terminal

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/dustin/go-humanize"
)

// Text spells out, as Go escapes, whatever a terminal would act on or hide. The result is one line.
func Text(s string) string {
	if utf8.ValidString(s) && !strings.ContainsFunc(s, unsafe) {
		return s
	}
	var text strings.Builder
	for s != "" {
		r, size := utf8.DecodeRuneInString(s)
		if unsafe(r) || r == utf8.RuneError && size == 1 {
			quoted := strconv.QuoteToASCII(s[:size])
			text.WriteString(quoted[1 : len(quoted)-1])
		} else {
			text.WriteString(s[:size])
		}
		s = s[size:]
	}
	return text.String()
}

func unsafe(r rune) bool {
	return unicode.IsControl(r) || r > unicode.MaxASCII && unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}

// Lines is [Text] for a message that may have several lines, and tabs.
func Lines(s string) string {
	lines := strings.Split(s, "\n")
	for i, line := range lines {
		cells := strings.Split(line, "\t")
		for j, cell := range cells {
			cells[j] = Text(cell)
		}
		lines[i] = strings.Join(cells, "\t")
	}
	return strings.Join(lines, "\n")
}

// Item gives the size in place of an item that is data and not text, such as the pickled call of a Python job. Only a resident
// program can be given a NUL, so the name of a file is never taken for data, whatever its encoding.
func Item(value string) string {
	if strings.ContainsRune(value, 0) {
		return "(" + Count(int64(len(value)), "byte") + ")"
	}
	return value
}

// Shorten cuts s to at most limit characters, marking the cut.
func Shorten(s string, limit int) string {
	const mark = "..."
	if utf8.RuneCountInString(s) <= limit {
		return s
	}
	return s[:offsetOf(s, limit-len(mark))] + mark
}

// Count gives "1 job" or "2,000 jobs".
func Count(n int64, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%s %s", humanize.Comma(n), noun)
}

// ShellLine joins words so that a POSIX shell splits them into the same words, and runs the first.
func ShellLine(words ...string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = ShellWord(word)
		if i == 0 && quoted[0] == word && notAProgram(word) {
			quoted[0] = "'" + word + "'"
		}
	}
	return strings.Join(quoted, " ")
}

// notAProgram reports whether a shell takes a bare first word for an assignment or for its own syntax.
func notAProgram(word string) bool {
	switch word {
	case "case", "coproc", "do", "done", "elif", "else", "esac", "fi", "for", "function", "if", "in", "select",
		"then", "time", "until", "while":
		return true
	}
	return strings.Contains(word, "=")
}

// ShellWord quotes an argument for a POSIX shell, if it needs it. It keeps every byte.
func ShellWord(word string) string {
	special := func(r rune) bool {
		return r > unicode.MaxASCII || !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("_-+./:,@%=", r)
	}
	if word != "" && word[0] != '=' && !strings.ContainsFunc(word, special) {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}
