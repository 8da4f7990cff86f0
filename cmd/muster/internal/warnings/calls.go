package warnings

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/muster/muster/messages"
)

func textOf(variant *messages.Candidate) string {
	return variant.GetShell() + variant.GetBash() + strings.Join(variant.GetRun(), " ")
}

// parseAsBash gives nil for a script that is not valid. The shell itself will say why.
func parseAsBash(script string) *syntax.File {
	file, err := syntax.NewParser().Parse(strings.NewReader(strings.ToValidUTF8(script, "?")), "")
	if err != nil {
		return nil
	}
	return file
}

// A call is a program and its arguments, without a script's quotes, and with a dollar sign for each expansion.
// A file that is redirected, and a value that is assigned, are each the one argument of a call with an empty program.
type call []string

// callsWithBraces gives the calls of those of a step's commands that could hold a placeholder.
func callsWithBraces(step *messages.Step) (calls []call) {
	for _, variant := range variantsOf(step) {
		switch text := textOf(variant); {
		case !strings.Contains(text, "{"):
		case len(variant.Run) > 0:
			calls = append(calls, variant.Run)
		default:
			calls = append(calls, callsOfScript(text)...)
		}
	}
	return calls
}

func callsOfScript(script string) (calls []call) {
	file := parseAsBash(script)
	if file == nil {
		return []call{strings.Fields(script)}
	}
	for node := range syntax.Preorder(file) {
		switch node := node.(type) {
		case *syntax.CallExpr:
			calls = append(calls, plainWords(node.Args))
		case *syntax.Redirect:
			if node.Op != syntax.WordHdoc {
				calls = append(calls, call{"", plainText(node.Word.Parts)})
			}
		case *syntax.Assign:
			// A bare {} is the empty object of JSON.
			if node.Value != nil && plainText(node.Value.Parts) != "{}" {
				calls = append(calls, call{"", plainText(node.Value.Parts)})
			}
		}
	}
	return calls
}

func plainWords(words []*syntax.Word) call {
	texts := make(call, len(words))
	for i, word := range words {
		texts[i] = plainText(word.Parts)
	}
	return texts
}

func plainText(parts []syntax.WordPart) string {
	var text strings.Builder
	for _, part := range parts {
		switch part := part.(type) {
		case *syntax.Lit:
			text.WriteString(part.Value)
		case *syntax.SglQuoted:
			text.WriteString(part.Value)
		case *syntax.DblQuoted:
			text.WriteString(plainText(part.Parts))
		default:
			text.WriteString("$_")
		}
	}
	return text.String()
}

// runs reports whether one of the programs is among the words, where it may follow another such as env or timeout.
func (c call) runs(programs ...string) bool {
	return slices.ContainsFunc(c, func(word string) bool { return slices.Contains(programs, path.Base(word)) })
}

var (
	// substituters have placeholders of their own.
	substituters = []string{"find", "xargs", "parallel", "fd", "fdfind", "fzf", "rush", "sem", "muster", "gh", "entr"}
	// regexPrograms and otherLanguages take code with braces in it as an argument.
	regexPrograms  = []string{"grep", "egrep", "zgrep", "rg", "ag", "pgrep", "sed", "awk", "gawk", "mawk", "perl", "rename"}
	otherLanguages = []string{"jq", "yq", "gojq", "mlr", "hg", "tr"}

	// codeOption is followed by text that a program fills in or evaluates itself.
	codeOption = regexp.MustCompile(`(?i)^--?[\w-]*(format|fmt|template|pattern|prompt|query|jsonpath|expr)`)
	// pathLike is a word with none of the spaces and marks that code has, outside its braces.
	pathLike = regexp.MustCompile(`^(?:[\pL\d_./=:,+~*@-]|\$_|\{[^{}\s"']*\})+$`)
	// endsInExtension tells a file from the code of a program that takes both.
	endsInExtension = regexp.MustCompile(`\}[\w.-]*\.\w+$`)
)

// fileWords gives the places of the words in which braces are unlikely to mean anything to the program.
func (c call) fileWords() (places []int) {
	if c.runs(substituters...) {
		return nil
	}
	takesCode := c.runs(regexPrograms...) || c.runs(otherLanguages...)
	for i, word := range c {
		isFilledIn := codeOption.MatchString(word) || i > 0 && codeOption.MatchString(c[i-1]) && !strings.Contains(c[i-1], "=")
		// Code comes before the files, and awk's and jq's may be nothing but a word in braces.
		couldBeCode := takesCode && !endsInExtension.MatchString(word) && (i < len(c)-1 || c.operandsBefore(i) == 0 || c.hasOptionWithValue())
		if c[0] == "echo" && !strings.ContainsAny(word, `"'`) {
			word = strings.ReplaceAll(word, " ", "_")
		}
		if !isFilledIn && !couldBeCode && pathLike.MatchString(word) && !otherBraces.MatchString(word) {
			places = append(places, i)
		}
	}
	return places
}

func (c call) operandsBefore(end int) (count int) {
	for _, word := range c[min(1, end):end] {
		if !strings.HasPrefix(word, "-") {
			count++
		}
	}
	return count
}

// hasOptionWithValue reports whether what seems an operand of a program that takes code may be something else.
func (c call) hasOptionWithValue() bool {
	isWrapped := !c[:1].runs(regexPrograms...) && !c[:1].runs(otherLanguages...)
	return isWrapped || slices.ContainsFunc(c, func(word string) bool {
		return slices.Contains([]string{"-F", "-v", "-e", "--arg", "--argjson", "--indent"}, word)
	})
}
