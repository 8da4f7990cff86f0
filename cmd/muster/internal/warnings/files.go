package warnings

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/muster/muster/cmd/muster/internal/workflowfile"
)

var fileRules = []rule{
	eachList(splittingComma),
	eachList(lostComma),
	eachText(cutByComment),
	eachText(joinedCommands),
	eachText(unjoinedOptions),
	eachText(accidentalEscape),
	eachText(curlyQuotes),
	eachText(noBreakSpace),
	eachText(missingComma),
	unexpandedVariables,
	eachText(unexpandedPath),
	eachList(unexpandedArgument),
	eachList(shellSyntaxInRun),
	eachText(itemThatIsASource),
	placeholderInSetting,
}

// eachList makes a rule that warns about the first list at fault in a workflow file. A value that is not a list counts
// as a list of one.
func eachList(check func([]workflowfile.Text) string) rule {
	return func(subject *Subject) string {
		for _, list := range subject.Texts {
			if warning := check(list); warning != "" {
				return warning
			}
		}
		return ""
	}
}

func eachText(check func(workflowfile.Text) string) rule {
	return eachList(func(list []workflowfile.Text) string {
		for _, text := range list {
			if warning := check(text); warning != "" {
				return warning
			}
		}
		return ""
	})
}

func warnOf(text workflowfile.Text, format string, args ...any) string {
	return fmt.Sprintf("%s:%d: %s", text.File, text.Line, fmt.Sprintf(format, args...))
}

var (
	optionWithValue = regexp.MustCompile(`^(--?[\w-]+=.+|-\pL\d.*|-W[lpa])$`)
	digitsFirst     = regexp.MustCompile(`^\d`)
)

// splittingComma finds a comma that was meant as part of an entry. Some people type no space after any comma, so in
// such a list it warns only if the comma seems to continue an option's value.
func splittingComma(list []workflowfile.Text) string {
	spaced := slices.ContainsFunc(list, func(text workflowfile.Text) bool { return text.AfterSpacedComma })
	for i := 1; i < len(list); i++ {
		left, right := list[i-1].Value, list[i].Value
		if !list[i].AfterBareComma || strings.HasPrefix(right, "-") && !strings.HasPrefix(left, "-W") && !digitsFirst.MatchString(right[1:]) {
			continue
		}
		continuesValue := optionWithValue.MatchString(left) && (digitsFirst.MatchString(right) || strings.Contains(left, "=") && isBareWord(right))
		if !spaced && !continuesValue {
			continue
		}
		whole := left
		for j := i; j < len(list) && list[j].AfterBareComma && (spaced || j == i); j++ {
			whole += "," + list[j].Value
		}
		return warnOf(list[i], "the comma splits %.60s into separate entries of %s; quote it as %.60q, or put a space after the comma", whole, list[i].Key, whole)
	}
	return ""
}

var isBareWord = regexp.MustCompile(`^[\pL\d_=-]+$`).MatchString

// separatorOptions gives the option of each program that takes a separator, which is often a comma.
var separatorOptions = map[string]string{"cut": "-d", "paste": "-d", "sort": "-t", "join": "-t", "column": "-s", "awk": "-F", "gawk": "-F"}

// lostComma finds [cut, -d, -f1], where the comma of "-d," went to YAML.
func lostComma(list []workflowfile.Text) string {
	if len(list) < 3 || list[0].Role != workflowfile.Argument {
		return ""
	}
	option, known := separatorOptions[filepath.Base(list[0].Value)]
	for i := 1; known && i < len(list)-1; i++ {
		next := list[i+1].Value
		if list[i].Value == option && list[i].Style == 0 && len(next) > 1 && (next[0] == '-' || strings.Contains(next, "print")) {
			return warnOf(list[i], "the comma after %s only ends the entry, so %.40q becomes the separator; quote it as %q", option, next, option+",")
		}
	}
	return ""
}

// notARemark matches what follows a # in an issue's number, a colour or a tag.
var notARemark = regexp.MustCompile(`^#(\d|[\pL_][\pL\d_-]*["']?$)`)

func cutByComment(text workflowfile.Text) string {
	if text.Comment == "" || text.Comment == "#TODO" || text.Comment == "#FIXME" {
		return ""
	}
	quote := openQuote(text.Value)
	closesQuote := quote != 0 && strings.ContainsRune(text.Comment, quote)
	if !closesQuote && !notARemark.MatchString(text.Comment) {
		return ""
	}
	advice := "put the whole value in quotes"
	if text.Role == workflowfile.Script {
		advice = "put the script on the lines below a |, and quote the # for the shell"
	}
	return warnOf(text, "YAML takes %.40q for a comment, so the value ends at %.60q; %s", text.Comment, text.Value, advice)
}

// openQuote gives the quote that a shell would still be within at the end of script, or zero.
func openQuote(script string) (open rune) {
	escaped := false
	for _, r := range script {
		switch {
		case escaped:
			escaped = false
		case r == '\\' && open != '\'':
			escaped = true
		case r == open:
			open = 0
		case open == 0 && (r == '"' || r == '\''):
			open = r
		}
	}
	return open
}

var (
	// commandLine matches a line that reads as a command, and not as more arguments.
	commandLine = regexp.MustCompile(`^((\./[\w./-]+|/[\w./-]*bin/[\w.-]+|[a-zA-Z_][\w-]*) +\S|\./[\w./-]+\.(sh|py)$|[A-Z_]+=\S*$|` +
		`(ls|pwd|date|make|wait|true|false|exit|echo|sync|hostname|do|then|done|fi)$|[a-z_]+:\S+$)`)
	// awaitsMore matches the end of a line after which a shell would read on anyway.
	awaitsMore = regexp.MustCompile(`([|&;({<>]|(^|\s)(then|do|else|in|--))$`)
	// takesCommand matches a line whose last arguments are a command of their own, or that only sets variables for one.
	takesCommand = regexp.MustCompile(`(^|[;&|] *)((docker|podman|singularity|apptainer|srun|mpirun|ssh|sudo|env|time|timeout|nice|` +
		`nohup|xargs|conda|mamba|micromamba|uv|poetry|kubectl)( [^;&|]*)?|(\w+=\S* *)+)$`)
	endsInOption = regexp.MustCompile(`\s--?\pL[\w-]*$`)
)

// maxJoins bounds the lines of one script that are looked at, since each is looked at with all those before it.
const maxJoins = 100

// joinedCommands finds a script whose lines YAML has joined. Folding the arguments of one long command is what > is for.
func joinedCommands(text workflowfile.Text) string {
	if text.Role != workflowfile.Script {
		return ""
	}
	lineStart := 0
	for i, at := range text.Joins[:min(len(text.Joins), maxJoins)] {
		end := len(text.Value)
		if i+1 < len(text.Joins) {
			end = text.Joins[i+1]
		}
		before := text.Value[:at]
		previous := strings.TrimSpace(text.Value[lineStart:at])
		next, _, _ := strings.Cut(strings.TrimSpace(text.Value[at:end]), "\n")
		lineStart = at
		if openQuote(before) == 0 && breaksWhenJoined(before, previous, next) {
			return warnOf(text, "YAML joins the lines of this script with spaces, so %.40q continues the line before it; "+
				"write %s: | above the lines to keep them apart", next, text.Key)
		}
	}
	return ""
}

func breaksWhenJoined(before, previous, next string) bool {
	switch {
	case strings.HasSuffix(previous, `\`), strings.HasPrefix(previous, "#"), strings.HasPrefix(next, "#"):
		return true
	case awaitsMore.MatchString(previous), takesCommand.MatchString(before):
		return false
	case strings.HasPrefix(previous, "-") && endsInOption.MatchString(before):
		return false
	}
	return commandLine.MatchString(next)
}

var indentedOption = regexp.MustCompile(`[^\\\n]\n[ \t]+(--?\pL[\w-]*)`)

// unjoinedOptions finds the lines that > does not join, which are those indented further than the first.
func unjoinedOptions(text workflowfile.Text) string {
	if text.Role != workflowfile.Script || text.Style != yaml.FoldedStyle {
		return ""
	}
	match := indentedOption.FindStringSubmatchIndex(text.Value)
	if match == nil || openQuote(text.Value[:match[2]]) != 0 {
		return ""
	}
	return warnOf(text, "> does not join a line that is indented further, so %.40q starts a command of its own; indent all the lines alike",
		text.Value[match[2]:match[3]])
}

// unlikelyControl matches what YAML makes of \b in a regular expression, \alpha in TeX, or C:\temp.
var unlikelyControl = regexp.MustCompile(`[\a\x08\f\v]|\b[A-Z]:[\t\n\r]\pL`)

func accidentalEscape(text workflowfile.Text) string {
	if text.Style != yaml.DoubleQuotedStyle || !unlikelyControl.MatchString(text.Value) {
		return ""
	}
	return warnOf(text, "in double quotes a backslash starts an escape, so %.60q holds a control character; double the backslash, or use single quotes", text.Value)
}

var inCurlyQuotes = regexp.MustCompile(`^[“„‘].*[”“’]$`)

func curlyQuotes(text workflowfile.Text) string {
	if text.Style != 0 || !inCurlyQuotes.MatchString(text.Value) {
		return ""
	}
	return warnOf(text, `curly quotes are part of the value %.60s; type straight ones, as in "text"`, text.Value)
}

func noBreakSpace(text workflowfile.Text) string {
	before, _, found := strings.Cut(text.Value, "\u00a0")
	betweenWords := text.Role == workflowfile.Script && openQuote(before) == 0 && !strings.Contains(before, "#") && !strings.Contains(before, "<<")
	startsValue := text.Style == 0 && before == ""
	if !found || !betweenWords && !startsValue {
		return ""
	}
	return warnOf(text, "%.60q has a no-break space, as text from a web page does, and that parts no words; type a plain one", text.Value)
}

var optionAndValue = regexp.MustCompile(`^--?\pL[\w-]* +\S`)

func missingComma(text workflowfile.Text) string {
	isEntry := text.Role == workflowfile.Argument || text.Role == workflowfile.Item
	switch {
	case !isEntry || text.Style != 0:
		return ""
	case text.Role == workflowfile.Argument && optionAndValue.MatchString(text.Value):
		return warnOf(text, "%.60q is one argument, spaces and all; make an entry of each word, or quote it if it is meant so", text.Value)
	case len(text.Joins) > 0:
		return warnOf(text, "YAML joins these lines into one entry of %s, %.60q; add the comma or dash between them, or quote it if it is meant so", text.Key, text.Value)
	}
	return ""
}

var rangeOfNumbers = regexp.MustCompile(`^\{?\d+\.\.\d+\}?$`)

func itemThatIsASource(text workflowfile.Text) string {
	switch {
	case text.Role != workflowfile.Item:
		return ""
	case rangeOfNumbers.MatchString(text.Value):
		return warnOf(text, "%q is one item, as typed; for a range write each: {array: %s}", text.Value,
			strings.Replace(strings.Trim(text.Value, "{}"), "..", "-", 1))
	case filePattern.MatchString(text.Value):
		return warnOf(text, "%q is one item, as typed; for the files that match write each: {glob: %[1]q}", text.Value)
	}
	return ""
}
