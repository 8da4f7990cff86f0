package template

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// strictMode goes on the script's first line, so that the line numbers in bash's messages match the user's script. It
// is not passed as options to bash, because those would also apply to the file that BASH_ENV names, which is seldom
// written for strict mode.
const strictMode = "set -euo pipefail; "

// BashArgs gives the argument list that runs a script. Without --norc, a bash that was started under sshd reads ~/.bashrc.
func BashArgs(script string) []string { return []string{"bash", "--norc", "-c", strictMode + script} }

// Bash compiles a script for bash, which runs under set -euo pipefail. Values are quoted as by [Shell].
func Bash(script string, items Items) (*Command, error) {
	w, err := compileScript(script, items, syntax.LangBash)
	if err != nil {
		return nil, err
	}
	command := &Command{}
	command.evaluated, err = evaluatedHoles(w, items)
	if err != nil {
		return nil, err
	}
	args := BashArgs(w.literal[0])
	for _, arg := range args[:len(args)-1] {
		command.words = append(command.words, literalWord(arg))
	}
	w.literal[0] = args[len(args)-1]
	command.words = append(command.words, w)
	return command, nil
}

// A value can run a command when bash evaluates it only if it contains one of expansionMarks. The backslash is included
// because in a prompt \044 is a dollar sign.
var expansionMarks = []string{"$", "`", "<(", ">(", `\`}

// refuseCode returns a replacement command, which prints the reason and fails, if bash might run one of the values as
// code. Otherwise it returns nil. Refusing the script when it is compiled would rule out n={}; echo $((n + 1)), which
// is harmless with every value that makes sense there.
func (c *Command) refuseCode(job Job) []string {
	for _, hole := range c.evaluated {
		for _, value := range hole.pick(job) {
			for _, mark := range expansionMarks {
				if strings.Contains(hole.part.of(value), mark) {
					reason := fmt.Sprintf("muster: the script was not run: the value of %s holds %s, "+
						"and may reach arithmetic or a variable's name, where bash would run it as code; compare with [ ], or give a file as < %[1]s", hole.typed, mark)
					return BashArgs("echo '" + string(appendSingleQuoted(nil, reason)) + "' >&2; exit 2")
				}
			}
		}
	}
	return nil
}

var sequenceUpTo = regexp.MustCompile(`\{-?\w+\.\.(-?\w+\.\.)?$`)

func placesInBash(w word) ([]place, error) {
	outline := newOutline(w)
	file, err := outline.parse(syntax.LangBash)
	if err != nil {
		return nil, err
	}
	places := outline.survey(file, readBash(file))
	for i, at := range places {
		before, after := w.literal[i], w.literal[i+1]
		endsSequence := sequenceUpTo.MatchString(before) || strings.HasSuffix(before, "{") && strings.HasPrefix(after, "..")
		if at.hazard == "" && at.quoting == inWord && endsSequence {
			places[i].hazard = inSequence
		}
	}
	return places, nil
}

// A bashReading knows the nodes of a script that bash reads a second time, after it has removed their quotes.
type bashReading struct {
	risks map[syntax.Node]hazard
}

func readBash(file *syntax.File) *bashReading {
	r := &bashReading{risks: map[syntax.Node]hazard{}}
	for node := range syntax.Preorder(file) {
		r.markChildren(node)
	}
	return r
}

// isNumeric reports whether the hazard is that of text which is evaluated only once its own expansions are done.
func isNumeric(h hazard) bool { return h == inArithmetic || h == inNumericTest }

// hazardAt returns the hazard inside node. It combines around, the hazard of the enclosing node, with known, the hazard
// that the survey found for this node in any shell.
func (r *bashReading) hazardAt(node syntax.Node, around, known hazard) hazard {
	if around != "" && !isNumeric(around) {
		return around
	}
	switch node := node.(type) {
	case *syntax.TestClause:
		return cmp.Or(known, around)
	case *syntax.CmdSubst:
		// In $(($(wc -l < {}) / 4)) bash evaluates the program's output, not the value. A program that prints its
		// arguments back is caught by evaluatedHoles.
		return when(node.Backquotes, inBackquotes)
	}
	return cmp.Or(r.risks[node], known, hazardWithin(node), around)
}

var numericTests = []syntax.BinTestOperator{syntax.TsEql, syntax.TsNeq, syntax.TsLeq, syntax.TsGeq, syntax.TsLss, syntax.TsGtr}

func (r *bashReading) markChildren(node syntax.Node) {
	switch node := node.(type) {
	case *syntax.BinaryTest:
		if slices.Contains(numericTests, node.Op) {
			r.risks[node.X], r.risks[node.Y] = inNumericTest, inNumericTest
		}
	case *syntax.UnaryTest:
		if node.Op == syntax.TsVarSet || node.Op == syntax.TsRefVar {
			r.risks[node.X] = inBuiltinName
		}
	case *syntax.Assign:
		r.risks[node.Index] = inSubscript
	case *syntax.ArrayElem:
		r.risks[node.Index] = inSubscript
	case *syntax.ExtGlob:
		r.risks[node] = inPattern
	case *syntax.CoprocClause:
		r.risks[node.Name] = inName
	case *syntax.BinaryCmd:
		if node.Op == syntax.PipeAll && runsItsInput(node.Y) {
			r.risks[node.X] = inShellInput
		}
	case *syntax.Stmt:
		r.markShellInput(node)
	case *syntax.CallExpr:
		for _, word := range nameArguments(node) {
			r.risks[word] = inBuiltinName
		}
	}
}

// markShellInput finds the scripts of bash <<< TEXT, bash < <(COMMAND) and source <(COMMAND).
func (r *bashReading) markShellInput(statement *syntax.Stmt) {
	call, ok := statement.Cmd.(*syntax.CallExpr)
	if !ok {
		return
	}
	program, args := builtinCall(call)
	readsScript := program == "source" || program == "." || slices.Contains(shells, program)
	if readsScript && len(args) > 0 && isProcessSubstitution(args[0]) {
		r.risks[args[0]] = inShellInput
	}
	if !runsItsInput(statement) {
		return
	}
	for _, redirect := range statement.Redirs {
		if redirect.Op == syntax.WordHdoc || redirect.Op == syntax.RdrIn && isProcessSubstitution(redirect.Word) {
			r.risks[redirect.Word] = inShellInput
		}
	}
}

func isProcessSubstitution(word *syntax.Word) bool {
	_, ok := word.Parts[0].(*syntax.ProcSubst)
	return ok
}

// builtinCall gives the command's name and its arguments, past any builtin or command before it.
func builtinCall(call *syntax.CallExpr) (string, []*syntax.Word) {
	for i, word := range call.Args {
		name := unquoted(word)
		if name != "builtin" && name != "command" && !strings.HasPrefix(name, "-") {
			return name, call.Args[i+1:]
		}
	}
	return "", nil
}

// nameTakers are the builtins that read their arguments as code, or as names whose subscripts are evaluated. The parser
// has separate nodes for declare and those after it, so they appear as calls only when they are quoted or follow
// builtin or command.
var nameTakers = []string{
	"read", "unset", "mapfile", "readarray", "getopts", "wait", "compgen",
	"declare", "typeset", "local", "export", "readonly", "let",
}

// nameArguments gives the arguments that a builtin may take for a variable's name.
func nameArguments(call *syntax.CallExpr) []*syntax.Word {
	program, args := builtinCall(call)
	switch {
	case len(args) == 0:
		return nil
	case slices.Contains(nameTakers, program):
		return args
	case program == "printf":
		switch first := unquoted(args[0]); {
		case first == "-v":
			return args[1:min(2, len(args))]
		case strings.HasPrefix(first, "-v"), startsWithMarker(first) && len(args) > 1:
			// A value at the start of the first argument could itself begin with -v.
			return args[:1]
		}
	case program == "test", program == "[":
		var names []*syntax.Word
		for i := 1; i < len(args); i++ {
			if before := unquoted(args[i-1]); before == "-v" || startsWithMarker(before) && marker.MatchString(unquoted(args[i])) {
				names = append(names, args[i])
			}
		}
		return names
	}
	return nil
}

func startsWithMarker(text string) bool {
	at := marker.FindStringIndex(text)
	return at != nil && at[0] == 0
}
