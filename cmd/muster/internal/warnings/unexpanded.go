package warnings

import (
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/muster/muster/cmd/muster/internal/workflowfile"
	"github.com/muster/muster/messages"
)

var (
	// variableUse leaves out a lower-case name within a word, as in a password, and the $1 and $ of other languages.
	variableUse = regexp.MustCompile(`\$\{[A-Za-z_]\w*[^}]*\}|\$[A-Z_][A-Z0-9_]+\b|(?:^|[/:])(\$[A-Za-z_]\w*)(?:[/:]|$)`)
	homeTilde   = regexp.MustCompile(`(^|[:=])~(/|$)`)
	commandUse  = regexp.MustCompile(`\$\([a-z][^)]*\)|` + "^`(pwd|date|hostname|nproc|whoami)[^`]*`")
	// readLater matches the variables whose dollar signs are for the program that reads them.
	readLater = regexp.MustCompile(`^(PS[0-4]|PROMPT_COMMAND|BASH_ENV|ENV)$|(_CMD|_COMMAND|_TEMPLATE|_FORMAT|PASSWORD|SECRET|_HASH)$`)
)

// shellExpansion gives the first thing in text that a shell would replace, or nothing.
func shellExpansion(text string) string {
	if !strings.ContainsAny(text, "$~`") {
		return ""
	}
	if command := commandUse.FindString(text); command != "" {
		return command
	}
	for _, use := range variableUse.FindAllString(text, -1) {
		use = strings.Trim(use, "/:")
		// The dynamic linker replaces this one itself.
		if strings.Trim(use, "${}") != "ORIGIN" {
			return use
		}
	}
	if homeTilde.MatchString(text) {
		return "~"
	}
	return ""
}

// unexpandedVariables finds shell syntax in a workflow file's env that nothing will expand. It ignores a value that
// --env has replaced.
func unexpandedVariables(subject *Subject) string {
	return eachText(func(text workflowfile.Text) string {
		if _, isReplaced := subject.Env[text.Key]; isReplaced {
			return ""
		}
		return unexpandedVariable(text)
	})(subject)
}

func unexpandedVariable(text workflowfile.Text) string {
	isVariable := text.Role == workflowfile.Variable || text.Role == workflowfile.ExpandedVariable
	if !isVariable || readLater.MatchString(text.Key) {
		return ""
	}
	found := shellExpansion(text.Value)
	isCommand := commandUse.MatchString(found)
	if text.Role == workflowfile.ExpandedVariable && !isCommand {
		found = shellExpansion(homeTilde.FindString(text.Value))
	}
	switch {
	case found == "":
		return ""
	case isCommand:
		return warnOf(text, "%.40s in %s stays as typed, since no shell reads env; export the variable in the step's script", found, text.Key)
	}
	return warnOf(text, "%.40s in %s stays as typed; to expand it on the worker, write %[2]s: {expand: %.200q}",
		found, text.Key, homeTilde.ReplaceAllString(text.Value, "${1}$$HOME${2}"))
}

func unexpandedPath(text workflowfile.Text) string {
	found := ""
	// An item may well be a price or a word, so only one that looks like a path counts.
	if text.Role == workflowfile.Path || text.Role == workflowfile.Item && strings.Contains(text.Value, "/") && !strings.Contains(text.Value, " ") {
		found = shellExpansion(text.Value)
	}
	if found == "" || existsIn(filepath.Dir(text.File), text.Value) {
		return ""
	}
	return warnOf(text, "%.40s in %s stays as typed, since only a shell expands it; write the path in full, or from this file's folder", found, text.Key)
}

var (
	// startsShell matches the programs that are shells, or may give their arguments to one.
	startsShell = regexp.MustCompile(`^((ba|da|z|k|c|tc|fi|pw|s)?sh|su|parallel|muster|watch|tmux|--wrap)$`)
	// takesCode matches the other programs and options that give $, ~ or the shell's operators a meaning of their own.
	takesCode = regexp.MustCompile(`^([gmn]?awk|perl|ruby|php|sed|jq|yq|make|envsubst|[ef]?grep|rg|tr|expr|test|\[|find|scp|rsync|` +
		`-[a-z]?c|-e|--command|--eval)$`)
)

// ownArguments gives the arguments of a run list up to the first program that may read the rest as code.
func ownArguments(list []workflowfile.Text) []workflowfile.Text {
	if len(list) == 0 || list[0].Role != workflowfile.Argument {
		return nil
	}
	return list[:countOwnArguments(valuesOf(list))]
}

func countOwnArguments(words []string) int {
	for i, word := range words {
		// A shell that is given a script's file passes the later arguments on untouched.
		runsFile := i+1 < len(words) && filepath.Ext(words[i+1]) == ".sh"
		name := filepath.Base(word)
		if takesCode.MatchString(name) || startsShell.MatchString(name) && !runsFile {
			return i + 1
		}
	}
	return len(words)
}

func valuesOf(list []workflowfile.Text) []string {
	values := make([]string, len(list))
	for i, text := range list {
		values[i] = text.Value
	}
	return values
}

// pathFromVariable matches an argument that is a path, and so no code, even if its program takes some.
var pathFromVariable = regexp.MustCompile(`^(~|\$\{?[A-Z_]+\}?)/[\w./-]*$`)

func unexpandedArgument(list []workflowfile.Text) string {
	own := len(ownArguments(list))
	if own == 0 {
		return ""
	}
	passesToShell := slices.ContainsFunc(list, func(argument workflowfile.Text) bool { return startsShell.MatchString(filepath.Base(argument.Value)) })
	for i, argument := range list {
		if i >= own && (passesToShell || !pathFromVariable.MatchString(argument.Value)) {
			continue
		}
		if found := shellExpansion(argument.Value); found != "" {
			return warnOf(argument, "%.40s in run stays as typed, since no shell reads the list to expand it; write the command after bash: instead", found)
		}
	}
	return ""
}

var (
	shellOperators = []string{"|", "||", "&&", ">", ">>", "<", "2>", "2>&1", "&>", ";"}
	// fileTools are programs that take names of files and never patterns.
	fileTools = []string{"cat", "ls", "rm", "cp", "mv", "wc", "gzip", "gunzip", "head", "tail", "sort", "chmod", "touch", "du", "md5sum", "sha256sum"}
)

func shellSyntaxInRun(list []workflowfile.Text) string {
	if len(list) == 0 || list[0].Role != workflowfile.Argument {
		return ""
	}
	words := valuesOf(list)
	found := firstOperator(words)
	if found == "" {
		return ""
	}
	return warnOf(list[slices.Index(words, found)], "%.60q in run is an argument like any other, since no shell reads the list; write the command after bash: instead", found)
}

var (
	// operatorAndMore is an operator in one argument with the file or the command after it, as in '> {.}.out' or '| wc -l'.
	operatorAndMore = regexp.MustCompile(`^([12&]?>>? ?(/dev/null|[\w./-]*\{[\w./#]*\}[\w./{}-]*\.\w+)|(\|\|?|&&) [a-z][^|]*)$`)
	// takesOperators are the programs whose own syntax has the shell's operators.
	takesOperators = []string{"expr", "test", "[", "find", "tr"}
)

// firstOperator gives the first argument that only a shell would make sense of, or nothing.
func firstOperator(words []string) string {
	for i := 1; i < len(words); i++ {
		word, before := words[i], words[i-1]
		name := filepath.Base(before)
		if slices.Contains(takesOperators, name) || startsShell.MatchString(name) && filepath.Ext(word) != ".sh" {
			return ""
		}
		// An operator may be the value of an option, or the pattern that comes first.
		isValue := strings.HasPrefix(before, "-") || takesCode.MatchString(name)
		isOperator := slices.Contains(shellOperators, word) && (i+1 < len(words) || word == "2>&1") || operatorAndMore.MatchString(word)
		isPattern := slices.Contains(fileTools, filepath.Base(words[0])) && filePattern.MatchString(word)
		if isOperator && !isValue || isPattern {
			return word
		}
	}
	return ""
}

// placeholderInSetting finds a placeholder in env or cwd, where none is filled in.
func placeholderInSetting(subject *Subject) string {
	return eachStep(func(step *messages.Step) string {
		if step.Each == nil {
			return ""
		}
		placeholders := []string{"{}", "{.}", "{/}", "{//}", "{/.}", "{#}", "{1}", "{2}"}
		for _, source := range step.Each.Sources {
			for _, column := range source.Columns {
				placeholders = append(placeholders, "{"+strings.ToLower(column)+"}")
			}
		}
		settings := map[string]string{"cwd": step.Cwd}
		maps.Copy(settings, step.Env)
		maps.Copy(settings, step.ExpandedEnv)
		for _, name := range slices.Sorted(maps.Keys(settings)) {
			value := strings.ToLower(settings[name])
			// In JSON, {} is an empty object.
			if !strings.Contains(value, "{") || strings.Contains(value, `":`) {
				continue
			}
			if strings.Contains(value, "{%}") {
				return fmt.Sprintf("GNU parallel's {%%} in %s stays as typed; start a script with export %[1]s=$MUSTER_SLOT, which counts from 1, "+
					"or for a GPU each use --gpus 1 (gpus: 1)", name)
			}
			for _, placeholder := range placeholders {
				if strings.Contains(value, placeholder) && !strings.Contains(value, "$"+placeholder) && !countAfterClass.MatchString(value) {
					return fmt.Sprintf("%s in %s stays as typed, since only a command has placeholders; start a script with cd %[1]s or export NAME=%[1]s", placeholder, name)
				}
			}
		}
		return ""
	})(subject)
}
