package template

import (
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// Quoting protects a value from one shell only. This file knows the common commands that hand their
// arguments to another; it cannot know them all.

var (
	shells = []string{"sh", "bash", "dash", "ash", "ksh", "mksh", "zsh", "fish", "csh", "tcsh", "$SHELL"}
	// These run their -c argument in a shell, wherever it stands among their other arguments.
	shellStarters = []string{"su", "runuser", "flock", "script"}
	evaluators    = []string{"eval", "trap", "alias", "watch"}
	// These run the command that follows their own options.
	wrappers = []string{
		"command", "builtin", "exec", "time", "env", "nice", "nohup", "timeout", "sudo", "doas", "setsid", "stdbuf",
		"sshpass", "xargs",
	}
)

// sshOptionsWithValue are from ssh(1).
const sshOptionsWithValue = "BbcDEeFIiJLlmOoPpQRSWw"

// codeArguments gives the arguments of a command that will be parsed again as shell code.
func codeArguments(args []*syntax.Word) ([]*syntax.Word, hazard) {
	texts := make([]string, len(args))
	for i, arg := range args {
		texts[i] = unquoted(arg)
	}
	var scripts []*syntax.Word
	for i := 0; i < len(texts); i++ {
		name, rest := path.Base(texts[i]), texts[i+1:]
		isCommand := i == 0 || slices.Contains(wrappers, path.Base(texts[0]))
		switch {
		case isCommand && slices.Contains(evaluators, name):
			return args[i+1:], inEvaluated
		case isCommand && name == "ssh":
			return args[i+1+remoteCommand(rest):], inRemoteCommand
		case isCommand && slices.Contains(shellStarters, name):
			if c := slices.Index(rest, "-c"); c >= 0 && c+1 < len(rest) {
				return args[i+c+2:][:1], inNestedShell
			}
			return scripts, inNestedShell
		case slices.Contains(shells, name):
			// A shell counts in any position, as after find -exec or docker run.
			options, flags := shellOptions(rest)
			if strings.Contains(flags, "c") && options < len(rest) {
				scripts = append(scripts, args[i+1+options])
			}
			i += options
		}
	}
	return scripts, inNestedShell
}

// shellOptions counts the arguments before a shell's first operand, and gives their one-letter flags.
func shellOptions(args []string) (n int, flags string) {
	for n < len(args) && (strings.HasPrefix(args[n], "-") || strings.HasPrefix(args[n], "+")) {
		if !strings.HasPrefix(args[n], "--") {
			flags += args[n][1:]
			if strings.ContainsAny(args[n], "oO") {
				n++
			}
		}
		n++
	}
	return min(n, len(args)), flags
}

// remoteCommand gives where the command starts among the arguments of ssh, after the options and the host.
func remoteCommand(args []string) int {
	host := false
	for i := 0; i < len(args); i++ {
		switch arg := args[i]; {
		case strings.HasPrefix(arg, "-"):
			if strings.IndexAny(arg, sshOptionsWithValue) == len(arg)-1 {
				i++
			}
		case host:
			return i
		default:
			host = true
		}
	}
	return len(args)
}

// runsItsInput reports whether a statement is a shell that reads its script from standard input.
func runsItsInput(statement *syntax.Stmt) bool {
	call, ok := statement.Cmd.(*syntax.CallExpr)
	if !ok || len(call.Args) == 0 || !slices.Contains(shells, path.Base(unquoted(call.Args[0]))) {
		return false
	}
	var args []string
	for _, arg := range call.Args[1:] {
		args = append(args, unquoted(arg))
	}
	options, flags := shellOptions(args)
	return options == len(args) || strings.Contains(flags, "s")
}

// unquoted gives a word without its quotes and backslashes. Expansions are left as a dollar sign and,
// for a variable, its name.
func unquoted(word *syntax.Word) string {
	var text strings.Builder
	writeUnquoted(&text, word.Parts)
	return text.String()
}

func writeUnquoted(text *strings.Builder, parts []syntax.WordPart) {
	for _, part := range parts {
		switch part := part.(type) {
		case *syntax.Lit:
			text.WriteString(strings.ReplaceAll(part.Value, `\`, ""))
		case *syntax.SglQuoted:
			text.WriteString(part.Value)
		case *syntax.DblQuoted:
			writeUnquoted(text, part.Parts)
		case *syntax.ParamExp:
			text.WriteByte('$')
			if part.Param != nil {
				text.WriteString(part.Param.Value)
			}
		default:
			text.WriteByte('$')
		}
	}
}
