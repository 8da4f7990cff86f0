package template

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// An outline is a script with a marker in each hole, so that it can be parsed. A marker is a valid
// name, which parses wherever a placeholder might stand.
type outline struct {
	text    string
	offsets []int // of each marker
}

var marker = regexp.MustCompile(`_hole([0-9]+)_`)

// mask replaces the bytes that are ordinary to sh but not to the parser, which wants UTF-8 and takes
// CR for a space.
const mask = '%'

func newOutline(w word) outline {
	var text []byte
	var offsets []int
	for i, literal := range w.literal {
		for _, b := range []byte(literal) {
			if b >= 0x80 || b == '\r' {
				b = mask
			}
			text = append(text, b)
		}
		if i < len(w.holes) {
			offsets = append(offsets, len(text))
			text = fmt.Appendf(text, "_hole%d_", i)
		}
	}
	return outline{text: string(text), offsets: offsets}
}

// locate gives the literal of w in which an offset of its outline lies, and the offset within that literal.
func (o outline) locate(w word, offset int) (literal, within int) {
	literal, _ = slices.BinarySearch(o.offsets, offset)
	end := len(o.text)
	if literal < len(o.offsets) {
		end = o.offsets[literal]
	}
	length := len(w.literal[literal])
	return literal, min(length, max(0, length-(end-offset)))
}

func (o outline) parse(language syntax.LangVariant) (*syntax.File, error) {
	parser := syntax.NewParser(syntax.Variant(language), syntax.KeepComments(true))
	file, err := parser.Parse(strings.NewReader(o.text), "")
	if foreign, ok := errors.AsType[syntax.LangError](err); ok {
		if language == syntax.LangBash {
			return nil, fmt.Errorf("line %d of the shell command uses %s, which bash does not have", foreign.Pos.Line(), foreign.Feature)
		}
		return nil, fmt.Errorf("line %d of the shell command uses %s, which sh may not have; %s", foreign.Pos.Line(), foreign.Feature, useBash)
	}
	wrong, ok := errors.AsType[syntax.ParseError](err)
	if !ok {
		return file, err
	}
	problem := marker.ReplaceAllString(wrong.Text, "{}")
	if language == syntax.LangBash {
		return nil, fmt.Errorf("line %d of the shell command is not valid bash: %s", wrong.Pos.Line(), problem)
	}
	if _, err := o.parse(syntax.LangBash); err == nil {
		problem += "; it is valid bash, so " + useBash
	}
	return nil, fmt.Errorf("line %d of the shell command is not valid sh: %s", wrong.Pos.Line(), problem)
}

// A place is what surrounds a hole.
type place struct {
	quoting quoting
	hazard  hazard
}

// places gives the place of each hole as one kind of shell reads the script.
func (o outline) places(language syntax.LangVariant) ([]place, error) {
	file, err := o.parse(language)
	if err != nil {
		return nil, err
	}
	return o.survey(file, nil), nil
}

// survey finds the place of each hole in the parsed outline. The reading is nil unless the shell is known to be bash.
func (o outline) survey(file *syntax.File, reading *bashReading) []place {
	s := survey{
		outline: o,
		bash:    reading,
		found:   make([][]place, len(o.offsets)),
		risks:   map[syntax.Node]hazard{},
		whole:   map[syntax.Node]bool{},
		stack:   []place{{quoting: inWord}},
		certain: len(o.text),
	}
	syntax.Walk(file, s.visit)
	places := make([]place, len(o.offsets))
	for i, found := range s.found {
		// A hole is trusted only if its marker was seen exactly once.
		if len(found) == 1 && (found[0].hazard != "" || o.offsets[i] < s.certain) {
			places[i] = found[0]
		} else {
			places[i].hazard = afterAmbiguity
		}
	}
	return places
}

// A survey walks a syntax tree and notes where it meets each marker.
type survey struct {
	outline
	bash    *bashReading
	found   [][]place
	risks   map[syntax.Node]hazard // risks holds the hazards that a node's parent has found for it.
	whole   map[syntax.Node]bool   // arguments that are just a marker
	stack   []place
	certain int // certain is the offset up to which all shells agree with the parser.
}

func (s *survey) visit(node syntax.Node) bool {
	if node == nil {
		s.stack = s.stack[:len(s.stack)-1]
		return true
	}
	at := s.stack[len(s.stack)-1]
	if s.ambiguous(node, at) {
		s.certain = min(s.certain, int(node.Pos().Offset()))
	}
	if s.bash != nil {
		at.hazard = s.bash.hazardAt(node, at.hazard, s.risks[node])
	} else {
		at.hazard = cmp.Or(at.hazard, s.risks[node], hazardWithin(node))
	}
	switch node := node.(type) {
	case *syntax.Lit:
		if s.whole[node] {
			at.quoting = ownWord
		}
		s.note(node.Value, at)
	case *syntax.SglQuoted:
		s.note(node.Value, place{inSingleQuotes, at.hazard})
	case *syntax.Comment:
		s.note(node.Text, at)
	case *syntax.DblQuoted:
		at.quoting = inDoubleQuotes
	case *syntax.CmdSubst:
		at.quoting = inWord
	case *syntax.ArrayElem:
		if node.Index == nil && node.Value != nil {
			s.markWhole([]*syntax.Word{node.Value})
		}
	default:
		s.markChildren(node)
	}
	s.stack = append(s.stack, at)
	return true
}

func (s *survey) note(text string, at place) {
	for _, match := range marker.FindAllStringSubmatch(text, -1) {
		if i, err := strconv.Atoi(match[1]); err == nil && i < len(s.found) {
			s.found[i] = append(s.found[i], at)
		}
	}
}

// hazardWithin gives the hazard of everything inside node.
func hazardWithin(node syntax.Node) hazard {
	switch node := node.(type) {
	case *syntax.Comment:
		return inComment
	case *syntax.ArithmExp, *syntax.ArithmCmd, *syntax.LetClause, *syntax.CStyleLoop:
		return inArithmetic
	case *syntax.TestClause:
		return inBashTest
	case *syntax.CmdSubst:
		return when(node.Backquotes, inBackquotes)
	case *syntax.ParamExp:
		// In $x{} the marker reads as the end of the name, but the value's quote will end it.
		return when(!node.Short, inParameter)
	case *syntax.SglQuoted:
		return when(node.Dollar, inDollarQuotes)
	case *syntax.DblQuoted:
		return when(node.Dollar, inDollarQuotes)
	}
	return ""
}

func when(condition bool, h hazard) hazard {
	if condition {
		return h
	}
	return ""
}

// markChildren records the hazards of node's children that can be seen only from node itself.
func (s *survey) markChildren(node syntax.Node) {
	switch node := node.(type) {
	case *syntax.CallExpr:
		s.markWhole(node.Args)
		code, hazard := codeArguments(node.Args)
		for _, word := range code {
			s.risks[word] = hazard
		}
	case *syntax.BinaryCmd:
		if node.Op == syntax.Pipe && runsItsInput(node.Y) {
			s.risks[node.X] = inShellInput
		}
	case *syntax.WordIter:
		s.risks[node.Name] = inName
		s.markWhole(node.Items)
	case *syntax.FuncDecl:
		s.risks[node.Name] = inName
	case *syntax.Assign:
		s.risks[node.Name], s.risks[node.Index] = inName, inArithmetic
		s.risks[node.Value] = when(node.Naked, inName)
	case *syntax.Redirect:
		s.risks[node.N], s.risks[node.Hdoc] = inName, inHereDocument
		switch node.Op {
		case syntax.Hdoc, syntax.DashHdoc:
			s.risks[node.Word] = inHereDocument
		case syntax.DplIn, syntax.DplOut:
			s.risks[node.Word] = inDescriptor
		}
	}
}

func (s *survey) markWhole(words []*syntax.Word) {
	for _, word := range words {
		if text := word.Lit(); text != "" && marker.FindString(text) == text {
			s.whole[word.Parts[0]] = true
		}
	}
}

// ambiguous reports whether shells differ, among themselves or from the parser, on where node ends.
// Whatever follows might then be quoted in one and bare in another.
func (s *survey) ambiguous(node syntax.Node, at place) bool {
	switch node := node.(type) {
	case *syntax.ParamExp:
		return at.quoting == inDoubleQuotes && strings.Contains(s.source(node), "'")
	case *syntax.ExtGlob:
		// The parser only counts the parentheses of a pattern, where bash also follows its quotes.
		return s.bash != nil && strings.ContainsAny(s.source(node), "'\"`\\#<")
	case *syntax.ArithmExp:
		if s.bash != nil {
			return strings.Contains(s.source(node), "'")
		}
		return strings.ContainsAny(s.source(node), `'"`)
	case *syntax.CmdSubst:
		return node.Backquotes && (strings.Count(s.source(node), "`") != 2 || strings.Contains(s.source(node), "<<"))
	case *syntax.Comment:
		return strings.HasSuffix(strings.TrimSuffix(node.Text, "\n"), `\`)
	case *syntax.Redirect:
		if node.Op != syntax.Hdoc && node.Op != syntax.DashHdoc {
			return false
		}
		return strings.ContainsAny(s.source(node.Word), "$`"+string(mask)) ||
			node.Hdoc != nil && s.hidesDelimiter(node)
	}
	return false
}

// hidesDelimiter reports whether a line of a here-document would end it in a shell that looks for
// the delimiter before anything else, or that joins continued lines first.
func (s *survey) hidesDelimiter(document *syntax.Redirect) bool {
	body := strings.ReplaceAll(s.source(document.Hdoc), "\\\n", "")
	lines := strings.Split(strings.ReplaceAll(body, "\t", ""), "\n")
	return slices.Contains(lines[:len(lines)-1], unquoted(document.Word))
}

func (s *survey) source(node syntax.Node) string {
	end := min(int(node.End().Offset()), len(s.text))
	return s.text[min(int(node.Pos().Offset()), end):end]
}
