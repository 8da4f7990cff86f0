package template

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// MaxArgument is the longest argument that Linux passes to a program.
const MaxArgument = 128 << 10

// maxScript is the same, since a script is one argument. It also bounds how deep the parser recurses.
const maxScript = MaxArgument

// quoting is how a value is written so that it arrives unchanged.
type quoting uint8

const (
	verbatim quoting = iota // no shell reads it
	ownWord                 // a whole unquoted argument, where each value becomes a word
	inWord
	inSingleQuotes
	inDoubleQuotes
)

// In a script a value always ends up between single quotes, where nothing else is special. Even a plain word is quoted,
// because it could otherwise be taken for a keyword, an assignment or a file descriptor.
var quoteMarks = [...]struct{ open, between, close string }{
	verbatim:       {``, ` `, ``},
	ownWord:        {`'`, `' '`, `'`},
	inWord:         {`'`, ` `, `'`},
	inSingleQuotes: {``, ` `, ``},
	inDoubleQuotes: {`"'`, ` `, `'"`},
}

// Shell compiles a script for sh. Each value reaches its command byte for byte and is never read as
// code; a placeholder in a place where that cannot be ensured is an error.
func Shell(script string, items Items) (*Command, error) {
	w, err := compileScript(script, items, syntax.LangPOSIX)
	if err != nil {
		return nil, err
	}
	return &Command{words: []word{literalWord("sh"), literalWord("-c"), w}}, nil
}

func compileScript(script string, items Items, language syntax.LangVariant) (word, error) {
	switch {
	case strings.TrimSpace(script) == "":
		return word{}, errors.New("the shell command is empty; give a command to run")
	case strings.Contains(script, "\x00"):
		return word{}, errors.New("the shell command has a NUL byte, which no command can hold; remove it")
	case len(script) >= maxScript:
		return word{}, fmt.Errorf("the shell command is over the limit of %d KiB; put it in a file and run that", maxScript>>10)
	}
	w, err := newScanner(items).scan(script)
	if err == nil {
		err = w.checkResident(items)
	}
	switch {
	case err != nil:
		return word{}, err
	case items.appended() && !w.variesByItem():
		return appendItem(w, language)
	case len(w.holes) > 0:
		return w, quoteHoles(w, language)
	}
	return w, nil
}

// placesInSh gives the place of each hole in a script for sh. A worker's sh may be a plain POSIX shell or bash, so
// both must read the script alike.
func placesInSh(w word) ([]place, error) {
	outline := newOutline(w)
	posix, err := outline.places(syntax.LangPOSIX)
	if err != nil {
		return nil, err
	}
	places, err := outline.places(syntax.LangBash)
	if err != nil {
		return nil, err
	}
	for i, at := range places {
		if at.hazard == "" && at != posix[i] {
			places[i].hazard = cmp.Or(posix[i].hazard, afterAmbiguity)
		}
	}
	return places, nil
}

// quoteHoles sets the quoting of each hole.
func quoteHoles(w word, language syntax.LangVariant) error {
	findPlaces := placesInSh
	if language == syntax.LangBash {
		findPlaces = placesInBash
	}
	places, err := findPlaces(w)
	if err != nil {
		return err
	}
	for i, at := range places {
		hole := &w.holes[i]
		if hazard := prefixHazard(w.literal[i], at.quoting); hazard != "" {
			return fmt.Errorf("%s %s", hole.typed, hazard)
		}
		switch {
		case at.hazard == "":
			hole.quoting = at.quoting
		case hole.value == jobIndex:
			// Digits are harmless anywhere, and arithmetic needs them bare.
			hole.quoting = verbatim
		default:
			return fmt.Errorf("%s %s", hole.typed, strings.ReplaceAll(string(at.hazard), "<>", hole.typed))
		}
	}
	return nil
}

// prefixHazard looks at the text just before a hole for what would change the value's opening quote.
func prefixHazard(before string, q quoting) hazard {
	if q == inSingleQuotes {
		return ""
	}
	for strings.HasSuffix(before, "\n") && endsInEscape(before[:len(before)-1]) {
		before = before[:len(before)-2]
	}
	if endsInEscape(before) {
		return afterBackslash
	}
	if rest, ok := strings.CutSuffix(before, "$"); ok && !endsInEscape(rest) {
		return afterDollar
	}
	return ""
}

func endsInEscape(text string) bool {
	return (len(text)-len(strings.TrimRight(text, `\`)))%2 == 1
}

// appendItem makes the item the last argument of the script's last command, which is not the end of
// the text if a comment, a newline or a here-document follows.
func appendItem(script word, language syntax.LangVariant) (word, error) {
	outline := newOutline(script)
	file, err := outline.parse(language)
	if err != nil {
		return word{}, err
	}
	lack := "the shell command has no placeholder"
	if len(script.holes) > 0 {
		lack += " for its item"
		if err := quoteHoles(script, language); err != nil {
			return word{}, err
		}
	}
	const advice = "write {} where the item belongs, or start with `: {};` to ignore it"
	call := lastCall(file.Stmts)
	if call == nil || len(call.Args) == 0 {
		return word{}, errors.New(lack + " and does not end in a plain command; " + advice)
	}
	at, end := outline.locate(script, int(call.End().Offset()))
	text := script.literal[at]
	w := word{
		literal: slices.Concat(script.literal[:at], []string{text[:end] + " ", text[end:]}, script.literal[at+1:]),
		holes:   slices.Concat(script.holes[:at], []placeholder{wholeItem}, script.holes[at:]),
	}
	if err := quoteHoles(w, language); err != nil {
		return word{}, fmt.Errorf("%s, so {} is appended, but %w", lack, err)
	}
	if w.holes[at].quoting != ownWord {
		return word{}, errors.New(lack + " and ends in the middle of a word; " + advice)
	}
	return w, nil
}

func lastCall(statements []*syntax.Stmt) *syntax.CallExpr {
	if len(statements) == 0 {
		return nil
	}
	last := statements[len(statements)-1].Cmd
	if pair, ok := last.(*syntax.BinaryCmd); ok {
		return lastCall([]*syntax.Stmt{pair.Y})
	}
	call, _ := last.(*syntax.CallExpr)
	return call
}
