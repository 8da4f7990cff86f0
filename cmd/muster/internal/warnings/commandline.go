package warnings

import (
	"fmt"
	"maps"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/muster/muster/messages"
)

var commandLineRules = []rule{
	firstOf(unreadOperator, unreadVariable),
	mistypedSeparator,
	flagAmongItems,
	eachStep(itemInOwnShell),
	eachStep(bashInOwnShell),
	unexpandedEnvFlag,
}

const addBash = "add --bash, and put the whole command in one pair of quotes"

// typedArguments gives the words of a command line that no shell will read.
func typedArguments(subject *Subject) []string {
	if len(subject.Command) == 0 {
		return nil
	}
	return subject.Workflow.Steps[0].Run
}

// unreadOperator finds a quoted | or >, which GNU parallel would have given to a shell.
func unreadOperator(subject *Subject) string {
	if operator := firstOperator(typedArguments(subject)); operator != "" {
		return fmt.Sprintf("%.60q is an argument like any other, since no shell reads the command; %s", operator, addBash)
	}
	return ""
}

var (
	// wholeVariable is an argument, or an option's value, that is a variable or a path from one.
	wholeVariable = regexp.MustCompile(`^(?:-[\w-]+=|\w+=)?(\$[A-Z_][A-Z0-9_]+|\$\{[A-Z_][A-Z0-9_]+\})(?:/|$)`)
	// jobValue is what people quote because it differs from job to job.
	jobValue = regexp.MustCompile(`\$\{?MUSTER_[A-Z]+\}?|\$\([a-z][^)]*\{[./]*\}[^)]*\)`)
)

// unreadVariable finds a variable that was quoted to keep it for the job, where nothing expands it.
func unreadVariable(subject *Subject) string {
	words := typedArguments(subject)
	for _, word := range words[:countOwnArguments(words)] {
		found := jobValue.FindString(word)
		if match := wholeVariable.FindStringSubmatch(word); match != nil && strings.Trim(match[1], "${}") != "ORIGIN" {
			found = match[1]
		}
		if found != "" {
			return fmt.Sprintf("%.60s stays as typed, since no shell reads the command; to expand it, %s", found, addBash)
		}
	}
	return ""
}

var nearSeparator = regexp.MustCompile(`^(::|:{5,}|:{3,4}\+?[\w./*-]+)$`)

func mistypedSeparator(subject *Subject) string {
	for i, word := range subject.Command {
		// By itself :: is also an address, which follows an option or ends the command.
		isAddress := word == "::" && (i == 0 || i == len(subject.Command)-1 || !strings.Contains(strings.Join(subject.Command[:i], " "), "{}"))
		if nearSeparator.MatchString(word) && !isAddress && subject.Workflow.Steps[0].Each == nil {
			return fmt.Sprintf("%.40q is an argument, so there are no items; write ::: before items, or :::: before a file of them, with a space on each side", word)
		}
	}
	return ""
}

var ownFlag = regexp.MustCompile(`^(-j\d*|-k|--(jobs|dry-run|keep-order|tag|retries|timeout|resume|bash|shell|max-fails|line-buffer|dir|input|output|explain|rerun|cpus|gpus|memory)(=.*)?)$`)

// flagAmongItems finds one of Muster's own flags after :::, where it is taken for an item. It ignores a list that
// starts with an option, since that is a list of options to try.
func flagAmongItems(subject *Subject) string {
	isListOfOptions := false
	for i, word := range subject.Lists {
		if i > 0 && strings.HasPrefix(subject.Lists[i-1], ":::") {
			isListOfOptions = word == "" || strings.HasPrefix(word, "-")
		}
		if !isListOfOptions && ownFlag.MatchString(word) {
			return fmt.Sprintf("%.40s comes after :::, so it is an item; put Muster's flags before the command", word)
		}
	}
	return ""
}

var (
	posixShell    = regexp.MustCompile(`^(ba|da|z|k)?sh$`)
	scriptOption  = regexp.MustCompile(`^-[a-z]*c$`)
	usesName      = regexp.MustCompile(`\$\{?0`)
	usesArguments = regexp.MustCompile(`\$\{?[1-9@*]`)
)

func hasShellMark(value string) bool { return strings.ContainsAny(value, " \t\n$`'\"\\;&|<>()") }

// itemInOwnShell finds the two ways in which sh -c SCRIPT, as it is typed for xargs, mistakes an item.
func itemInOwnShell(step *messages.Step) string {
	words := step.Run
	if step.Each == nil || len(words) < 3 || !posixShell.MatchString(path.Base(words[0])) || !scriptOption.MatchString(words[1]) {
		return ""
	}
	script := words[2]
	isName := len(words) == 3 && !inBraces.MatchString(script) || len(words) == 4 && words[3] == "{}"
	if isName && readsOnlyArguments(script) {
		return inStep(step, fmt.Sprintf("the first argument after the script of %[1]s -c is its $0, so $1 is not the item; write %[1]s -c SCRIPT _ {}", path.Base(words[0])))
	}
	// A script that starts with its item is meant to run it, and one with quotes has taken some care.
	if !strings.Contains(script, " {}") || strings.ContainsAny(script, `'"`) || strings.HasPrefix(script, "{}") {
		return ""
	}
	for _, source := range step.Each.Sources {
		if at := slices.IndexFunc(source.Values, hasShellMark); at >= 0 {
			return inStep(step, fmt.Sprintf("%s -c reads the item %.60q as part of its script, unquoted; give the script to --bash (bash:), which quotes items",
				path.Base(words[0]), source.Values[at]))
		}
	}
	return ""
}

// readsOnlyArguments reports whether a script expands $1 or the like, and never $0.
func readsOnlyArguments(script string) bool {
	file := parseAsBash(script)
	if file == nil || usesName.MatchString(script) || strings.Contains(script, "set --") || strings.Contains(script, "()") {
		return false
	}
	return slices.ContainsFunc(unsetVariables(file), func(name string) bool { return usesArguments.MatchString("$" + name) })
}

func bashInOwnShell(step *messages.Step) string {
	words := step.Run
	if len(words) < 3 || path.Base(words[0]) != "sh" || !scriptOption.MatchString(words[1]) {
		return ""
	}
	file := parseWithValues(words[2])
	if file == nil {
		return ""
	}
	if found := firstBashism(file); found != "" {
		return inStep(step, found+" is bash's, and sh may refuse it or do something else; give the script to --bash (bash:) in place of sh -c")
	}
	return ""
}

// unexpandedEnvFlag finds shell syntax in a value of --env, which nothing expands. It ignores a value that was copied
// from this process's environment, since nobody typed that.
func unexpandedEnvFlag(subject *Subject) string {
	for _, name := range slices.Sorted(maps.Keys(subject.Env)) {
		value := subject.Env[name]
		if found := shellExpansion(value); found != "" && value != os.Getenv(name) && !readLater.MatchString(name) {
			return fmt.Sprintf("%.40s in --env %s stays as typed; have your own shell expand it, in double quotes and with $HOME for ~, "+
				"or export the variable in a script for --bash", found, name)
		}
	}
	return ""
}
