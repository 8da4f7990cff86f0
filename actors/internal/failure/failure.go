// Package failure puts a failed attempt into one line, and sorts the failures of a step into groups.
package failure

import (
	"path"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// longestText is how many bytes of a job's own output or error go into a line.
const longestText = 200

var (
	// longNumber matches process ids, addresses and the like.
	longNumber = regexp.MustCompile(`\d{4,}|0x[[:xdigit:]]+`)
	quoted     = regexp.MustCompile(`"(?:[^"\\]|\\.)*"`)
)

// Message is the first line of a result's error and, if a command ran to its end, the last line that it wrote to stderr.
func Message(result *wire.Result) string {
	if line := lastWords(result); line != "" {
		return headline(result) + ": " + shorten(line)
	}
	return headline(result)
}

// Pattern is the message with the details of its particular job removed, so that similar failures compare equal. Text
// that Muster itself wrote is left alone, even if one of its words happens to equal the item.
func Pattern(result *wire.Result, assignment *wire.Assignment) string {
	item, text := itemOf(assignment), headline(result)
	switch line := lastWords(result); {
	case result.Outcome != messages.Outcome_OUTCOME_FAILED:
		return text
	case line != "":
		return text + ": " + generalize(line, item)
	case assignment.Function != "", len(assignment.Program) > 0:
		return generalize(text, item)
	}
	// Muster puts the user's text in quotes, such as the name of a program that did not start, so only the quoted parts
	// can contain the item.
	return quoted.ReplaceAllStringFunc(text, func(name string) string { return withoutItem(name, item) })
}

// itemOf gives the values of a job's item. A resident job has them as its input, and a long one is not looked for.
func itemOf(assignment *wire.Assignment) []string {
	if len(assignment.Program) == 0 || len(assignment.Params) > 0 || len(assignment.Input) > longestText {
		return assignment.Params
	}
	_, item, err := wire.UnpackValue(assignment.Input)
	if err != nil || len(item) == 0 {
		return nil
	}
	return []string{string(item)}
}

func headline(result *wire.Result) string {
	line, _, _ := strings.Cut(result.Error, "\n")
	return line
}

func lastWords(result *wire.Result) string {
	if result.Outcome != messages.Outcome_OUTCOME_FAILED || result.ExitCode == nil {
		return ""
	}
	tail := strings.TrimSpace(result.StderrTail)
	return strings.TrimSpace(tail[strings.LastIndexAny(tail, "\r\n")+1:])
}

func generalize(text string, item []string) string {
	return shorten(longNumber.ReplaceAllString(withoutItem(text, item), "N"))
}

func withoutItem(text string, item []string) string {
	for _, value := range item {
		text = replaceWord(replaceWord(text, value, "{}"), path.Base(value), "{/}")
	}
	return text
}

func shorten(text string) string {
	if len(text) <= longestText {
		return text
	}
	end := longestText
	for end > longestText-utf8.UTFMax && !utf8.RuneStart(text[end]) {
		end--
	}
	return text[:end]
}

// replaceWord replaces word where it is not part of a longer one.
func replaceWord(text, word, with string) string {
	inWord := func(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }
	if !strings.ContainsFunc(word, inWord) {
		return text
	}
	var out strings.Builder
	for {
		before, after, found := strings.Cut(text, word)
		out.WriteString(before)
		if !found {
			return out.String()
		}
		done := out.String()
		if done != "" && inWord(rune(done[len(done)-1])) || after != "" && inWord(rune(after[0])) {
			out.WriteString(word)
		} else {
			out.WriteString(with)
		}
		text = after
	}
}
