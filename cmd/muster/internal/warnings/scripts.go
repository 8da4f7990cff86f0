package warnings

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/muster/muster/messages"
)

var scriptRules = []rule{
	eachStep(ignoredInterpreter),
	eachShScript(bashUnderSh),
	eachShScript(ignoredFailures),
	eachStep(variableForItem),
	firstOf(redirectedPattern, splitWord),
}

const useBash = "use bash: in place of shell: (--bash for --shell), which runs bash under set -euo pipefail"

// eachShScript makes a rule about scripts for sh. It skips a script that asks for another interpreter, since
// ignoredInterpreter warns about that.
func eachShScript(check func(script string) string) rule {
	return eachStep(func(step *messages.Step) string {
		for _, variant := range variantsOf(step) {
			script := variant.GetShell()
			if script == "" || !slices.Contains([]string{"", "sh", "dash"}, interpreterOf(script)) {
				continue
			}
			if warning := check(script); warning != "" {
				return inStep(step, warning)
			}
		}
		return ""
	})
}

// inStep says which step a warning is about. The one step of a command line has no name.
func inStep(step *messages.Step, warning string) string {
	if step.Name == "" {
		return warning
	}
	return fmt.Sprintf("step %q: %s", step.Name, warning)
}

// interpreterOf gives the name of the program in a script's #! line, or nothing.
func interpreterOf(script string) string {
	line, _, _ := strings.Cut(strings.TrimSpace(script), "\n")
	line, found := strings.CutPrefix(line, "#!")
	if !found {
		return ""
	}
	for word := range strings.FieldsSeq(line) {
		if path.Base(word) != "env" && !strings.HasPrefix(word, "-") {
			return path.Base(word)
		}
	}
	return ""
}

func ignoredInterpreter(step *messages.Step) string {
	for _, variant := range variantsOf(step) {
		switch interpreter := interpreterOf(variant.GetShell() + variant.GetBash()); {
		case interpreter == "", interpreter == "sh", interpreter == "dash":
		case interpreter != "bash":
			return inStep(step, fmt.Sprintf("the #! line is only a comment here, so %.40s does not read the script; "+
				"put it in a file and run that, or write it for bash: (--bash)", interpreter))
		case variant.Shell != "":
			return inStep(step, "the #! line is only a comment here, so sh reads the script and not bash; "+useBash)
		}
	}
	return ""
}

// inBraces matches placeholders, which are not valid in every place of a script where their values are.
var inBraces = regexp.MustCompile(`(^|[^$])\{(#|[\w-]*[./]{0,2})\}`)

func parseWithValues(script string) *syntax.File {
	if file := parseAsBash(script); file != nil {
		return file
	}
	return parseAsBash(inBraces.ReplaceAllString(script, "${1}1"))
}

func bashUnderSh(script string) string {
	file := parseWithValues(script)
	if file == nil {
		return ""
	}
	if found := firstBashism(file); found != "" {
		return fmt.Sprintf("%s is bash's, and sh may refuse it or do something else; %s", found, useBash)
	}
	return ""
}

var mentionsErrexit = regexp.MustCompile(`\bset\s+([-+]\w+\s+(\w+\s+)?)*([-+][a-zA-Z]*e|errexit)`)

func ignoredFailures(script string) string {
	if !strings.Contains(strings.TrimSpace(script), "\n") || mentionsErrexit.MatchString(script) {
		return ""
	}
	file := parseWithValues(script)
	if file == nil || len(file.Stmts) == 0 || len(file.Stmts) == 1 && isOneCommand(file.Stmts[0]) {
		return ""
	}
	return "sh goes on after a line fails, and only the last decides whether the job failed; " +
		"start with set -e (set +e if that is meant), or " + useBash
}

// isOneCommand reports whether a statement is what could as well stand on one line: a command, or a chain of them.
func isOneCommand(statement *syntax.Stmt) bool {
	switch command := statement.Cmd.(type) {
	case *syntax.CallExpr:
		return true
	case *syntax.BinaryCmd:
		return isOneCommand(command.X) && isOneCommand(command.Y)
	}
	return statement.Pos().Line() == statement.End().Line()
}

var (
	// A word that starts or ends with an operator, or has one after a placeholder, was quoted so that it would reach the script.
	startsWithOperator = regexp.MustCompile(`^\s*(\{[^{}\s]*\}\S*\s*)?(\d?[<>](\s|&|>|\{|/|$|[\w.-]+$)|[|&;()])`)
	endsWithOperator   = regexp.MustCompile(`([|&;(]|\s[<>]+|^do|^then|^else)\s*$`)
	lostBackslash      = regexp.MustCompile(`^[^'"]*\\[\w.][^'"]*$`)
	plainPhrase        = regexp.MustCompile(`^[\pL\d{}.,:/_-]+( [\pL\d{}.,:/_-]+)*$`)
)

// splitWord tells of an argument whose quotes the user's own shell took off, before the words were joined into a script.
func splitWord(subject *Subject) string {
	words := subject.Command
	if len(words) < 2 || len(subject.Workflow.Steps[0].Run) > 0 {
		return ""
	}
	for i, word := range words[1:] {
		isScript := startsWithOperator.MatchString(word) || endsWithOperator.MatchString(word) || endsWithOperator.MatchString(words[i])
		isEchoed := words[0] == "echo" && plainPhrase.MatchString(word)
		if !isScript && !isEchoed && !staysOneWord(word) {
			return fmt.Sprintf("the words of the command are joined into a script, so %.60q loses its quotes and is not one argument as typed; "+
				`put the whole command in one pair of quotes, as in "grep 'two words' {}"`, word)
		}
	}
	return ""
}

// redirectedPattern finds grep -c '>' {} among words that are joined, which writes over the file that it was meant to read.
func redirectedPattern(subject *Subject) string {
	words := call(subject.Command)
	if len(words) < 3 || len(subject.Workflow.Steps[0].Run) > 0 || !words[:1].runs("grep", "egrep", "fgrep", "zgrep", "rg") {
		return ""
	}
	for i, word := range words {
		if (word == ">" || word == "^>") && words.operandsBefore(i) == 0 {
			return fmt.Sprintf("the words of the command are joined into a script, so %q loses its quotes and writes over the file after it; "+
				`put the whole command in one pair of quotes, as in "grep '%s' {}"`, word, word)
		}
	}
	return ""
}

func staysOneWord(word string) bool {
	file := parseWithValues("command " + word)
	if file == nil {
		// The word is a piece of something longer, or else the shell will reject it with an error of its own.
		return !strings.ContainsAny(word, " \t\n")
	}
	command, isCall := file.Stmts[0].Cmd.(*syntax.CallExpr)
	return isCall && len(file.Stmts) == 1 && len(file.Stmts[0].Redirs) == 0 && len(command.Args) == 2 && !lostBackslash.MatchString(word)
}
