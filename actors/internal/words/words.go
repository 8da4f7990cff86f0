// Package words finds the texts in a command that may be the paths of files.
package words

import (
	"os"
	"path"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"mvdan.cc/sh/v3/syntax"
)

// longestPath is the most that Linux takes.
const longestPath = 4096

var shells = []string{"sh", "bash", "dash", "ksh", "zsh"}

var parsers = sync.Pool{New: func() any { return syntax.NewParser(syntax.Variant(syntax.LangBash)) }}

// Mentions is the texts in a command that may be paths.
type Mentions struct {
	// Read holds the words, and what follows "=" in them. Written holds what follows ">".
	Read, Written []string
	// Unparsed says that there is a script whose words could not be told apart.
	Unparsed bool
}

// In searches a command, and the scripts that it gives to shells.
func In(args []string) *Mentions {
	m := &Mentions{}
	m.addCommand(args)
	return m
}

func (m *Mentions) addCommand(args []string) {
	inShell, scriptIsNext := false, false
	for _, arg := range args {
		isOption := strings.HasPrefix(arg, "-")
		switch {
		case scriptIsNext && !isOption:
			m.addScript(arg)
			inShell, scriptIsNext = false, false
		case inShell && isOption:
			scriptIsNext = scriptIsNext || !strings.HasPrefix(arg, "--") && strings.Contains(arg, "c")
		default:
			// The word after an option such as -o may be its value, so only a path ends a shell's options.
			inShell = slices.Contains(shells, path.Base(arg)) || inShell && !strings.ContainsAny(arg, "./")
			m.addWord(arg)
		}
	}
}

func (m *Mentions) addWord(word string) {
	for found := true; found; _, word, found = strings.Cut(word, "=") {
		if word != "" && len(word) <= longestPath {
			m.Read = append(m.Read, word)
		}
	}
}

func (m *Mentions) addScript(script string) {
	parser := parsers.Get().(*syntax.Parser)
	file, err := parser.Parse(strings.NewReader(asUTF8(script)), "")
	parsers.Put(parser)
	if err != nil {
		m.Unparsed = true
		return
	}
	syntax.Walk(file, m.visit)
}

// The parser takes only UTF-8, and a file's name may be in any encoding. So each other byte passes through it as one of the
// private characters from standIns on.
const standIns = 0x10FE00

func asUTF8(script string) string {
	var valid []byte
	for i, r := range script {
		if r == utf8.RuneError && !strings.HasPrefix(script[i:], string(utf8.RuneError)) {
			r = standIns + rune(script[i])
		}
		valid = utf8.AppendRune(valid, r)
	}
	return string(valid)
}

func asTyped(word string) string {
	var typed []byte
	for _, r := range word {
		if r&^0xFF == standIns {
			typed = append(typed, byte(r))
		} else {
			typed = utf8.AppendRune(typed, r)
		}
	}
	return string(typed)
}

func (m *Mentions) visit(node syntax.Node) bool {
	switch node := node.(type) {
	case *syntax.CallExpr:
		for _, assign := range node.Assigns {
			syntax.Walk(assign, m.visit)
		}
		var args []string
		for _, word := range node.Args {
			if text, is := m.literal(word); is {
				args = append(args, text)
			}
		}
		m.addCommand(args)
		return false
	case *syntax.Redirect:
		m.addRedirect(node)
		return false
	case *syntax.Word:
		if text, is := m.literal(node); is {
			m.addWord(text)
		}
		return false
	}
	return true
}

func (m *Mentions) addRedirect(redirect *syntax.Redirect) {
	if redirect.Hdoc != nil {
		m.literal(redirect.Hdoc)
	}
	text, is := m.literal(redirect.Word)
	switch operator := redirect.Op.String(); {
	case !is:
	case operator == "<":
		m.Read = append(m.Read, text)
	case strings.Contains(operator, ">"):
		m.Written = append(m.Written, text)
	}
}

// literal gives the text of a word that the shell only unquotes. Of any other word it notes the commands that it holds.
func (m *Mentions) literal(word *syntax.Word) (string, bool) {
	var text strings.Builder
	if unquote(&text, word.Parts, false) {
		return withHome(word, asTyped(text.String())), true
	}
	for _, part := range word.Parts {
		syntax.Walk(part, m.visit)
	}
	return "", false
}

func unquote(text *strings.Builder, parts []syntax.WordPart, quoted bool) bool {
	for _, part := range parts {
		switch part := part.(type) {
		case *syntax.Lit:
			unescape(text, part.Value, quoted)
		case *syntax.SglQuoted:
			if part.Dollar && strings.Contains(part.Value, `\`) {
				return false
			}
			text.WriteString(part.Value)
		case *syntax.DblQuoted:
			if !unquote(text, part.Parts, true) {
				return false
			}
		default:
			return false
		}
	}
	return true
}

func unescape(text *strings.Builder, literal string, quoted bool) {
	for i := 0; i < len(literal); i++ {
		if literal[i] == '\\' && i+1 < len(literal) && (!quoted || strings.IndexByte("$`\"\\", literal[i+1]) >= 0) {
			i++
		}
		text.WriteByte(literal[i])
	}
}

func withHome(word *syntax.Word, text string) string {
	if len(word.Parts) == 0 {
		return text
	}
	if first, is := word.Parts[0].(*syntax.Lit); is && strings.HasPrefix(first.Value, "~/") {
		return os.Getenv("HOME") + text[1:]
	}
	return text
}
