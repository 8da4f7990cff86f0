package warnings

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/muster/muster/messages"
)

var placeholderRules = []rule{
	missingItems,
	eachStep(unknownColumn),
	eachStep(nameWithoutColumns),
	eachStep(otherToolsPlaceholder),
	eachStep(parallelStrings),
	eachStep(countTakenForPosition),
	eachStep(joinedItems),
}

// Input is what is known of Muster's own standard input, which no job reads.
type Input int

const (
	// NoInput is a terminal, something empty, or a file that another program has begun to read.
	NoInput Input = iota
	// OpenInput is a pipe with nothing in it yet, or one that a loop around Muster may be reading.
	OpenInput
	// WaitingInput has data that nobody is reading.
	WaitingInput
)

const suffix = `(?:\.|/|//|/\.)?`

var (
	// namedPlaceholder is a name in single braces, with any suffix of a placeholder. It is not a shell's ${name}, curl's
	// %{name} or git's ^{name}.
	namedPlaceholder = regexp.MustCompile(`(?:^|[^${%^])(\{(\pL[\pL\d_]*(?:\.\pL[\pL\d_]*)?)` + suffix + `\})`)
	// otherBraces start a regular expression's \p{name}, and git's @{name}.
	otherBraces = regexp.MustCompile(`\\[pPxN]\{|@\{(u|upstream|push|now|yesterday)\}`)
	// unnamedPlaceholder leaves out a position after other text, which may be a count or git's @{1}.
	unnamedPlaceholder = regexp.MustCompile(`\{(?:#|` + suffix + `)\}|(?:^|[/=_])\{[1-9]` + suffix + `\}`)
)

// missingItems tells of a command that seems to expect items, and has no source of them.
func missingItems(subject *Subject) string {
	if len(subject.Command) == 0 {
		return eachStep(missingEach)(subject)
	}
	step := subject.Workflow.Steps[0]
	if step.Each != nil {
		return ""
	}
	typed := unfilledPlaceholder(step, subject.Input != NoInput)
	switch {
	case typed != "" && step.Gang != nil:
		return fmt.Sprintf(gangHasNoItems, typed)
	case typed != "" && subject.Input != NoInput:
		return fmt.Sprintf("there are no items, so %s stays as it is; to read them from standard input, end the command with :::: -", typed)
	case typed != "":
		return fmt.Sprintf("there are no items, so %s stays as it is; give them after ::: or, in a file, after :::: (- is standard input)", typed)
	case subject.Input == WaitingInput && step.Gang == nil:
		return "there are no items, and no job reads what is on standard input; to take its lines as items, end the command with :::: -"
	}
	return ""
}

const gangHasNoItems = "a gang has no items, so %s stays as it is; each member finds its share by $RANK and $WORLD_SIZE"

func missingEach(step *messages.Step) string {
	if step.Each != nil {
		return ""
	}
	switch typed := unfilledPlaceholder(step, false); {
	case typed == "":
		return ""
	case step.Gang != nil:
		return inStep(step, fmt.Sprintf(gangHasNoItems, typed))
	default:
		return inStep(step, fmt.Sprintf("%s stays as typed, since the step has no each and so no items; add one, as in each: {csv: FILE}", typed))
	}
}

// unfilledPlaceholder gives the first placeholder of a step with no items. A lone {} may be the empty object of JSON,
// so it counts only where a file would stand, unless something is piped in.
func unfilledPlaceholder(step *messages.Step, isPiped bool) string {
	if snakemakesPlaceholder(step) != "" {
		return ""
	}
	for _, words := range callsWithBraces(step) {
		for _, i := range words.fileWords() {
			word := words[i]
			isValue := i > 0 && strings.HasPrefix(words[i-1], "--") || words.runs("echo", "printf", "curl") || strings.HasSuffix(word, "={}")
			if !isPiped && isValue && (word == "{}" || strings.HasSuffix(word, "={}") || strings.HasSuffix(word, ":{}")) {
				continue
			}
			if match := namedPlaceholder.FindStringSubmatch(word); match != nil {
				return match[1]
			}
			if step.Gang != nil && len(step.Inputs)+len(step.Outputs) > 0 {
				// In a gang with files, {#} is filled in.
				word = strings.ReplaceAll(word, "{#}", "1")
			}
			if typed := unnamedPlaceholder.FindString(word); typed != "" {
				return strings.TrimLeft(typed, "/=_")
			}
		}
		if isPiped && !words.runs(substituters...) && slices.ContainsFunc(words, holdsItem) {
			return "{}"
		}
	}
	return ""
}

// holdsItem finds the {} of sh -c 'gzip {}'.
func holdsItem(word string) bool {
	return strings.Contains(word, " {}") && !strings.Contains(word, `": {}`)
}

func unknownColumn(step *messages.Step) string {
	columns := columnsOf(step)
	if len(columns) == 0 || snakemakesPlaceholder(step) != "" {
		return ""
	}
	for _, variant := range variantsOf(step) {
		for _, match := range namedPlaceholder.FindAllStringSubmatch(otherBraces.ReplaceAllString(textOf(variant), ""), -1) {
			isName := func(column string) bool { return strings.EqualFold(strings.TrimSpace(column), match[2]) }
			// These are whole awk programs.
			if !slices.Contains([]string{"print", "next", "exit", "getline"}, match[2]) && !slices.ContainsFunc(columns, isName) {
				return fmt.Sprintf("%s stays as typed, since no column has that name; the columns are %.200q", match[1], columns)
			}
		}
	}
	return ""
}

// columnsOf gives the names of those of a step's columns that have one.
func columnsOf(step *messages.Step) (columns []string) {
	for _, source := range step.Each.GetSources() {
		columns = append(columns, source.Columns...)
	}
	return slices.DeleteFunc(columns, func(column string) bool { return column == "" })
}

func nameWithoutColumns(step *messages.Step) string {
	isEmpty := func(source *messages.Source) bool { return source.Range == nil && len(source.Values) == 0 }
	if step.Each == nil || len(columnsOf(step)) > 0 || slices.ContainsFunc(step.Each.Sources, isEmpty) || snakemakesPlaceholder(step) != "" {
		return ""
	}
	for _, words := range callsWithBraces(step) {
		for _, i := range words.fileWords() {
			if match := namedPlaceholder.FindStringSubmatch(words[i]); match != nil {
				return inStep(step, match[1]+" stays as typed, since only the header of a CSV file gives names; write {} for the item, or {1} and {2}")
			}
		}
	}
	return ""
}

var (
	// editedName is a name with what Python, Snakemake or GNU parallel would read as a format, an index or an edit.
	editedName = regexp.MustCompile(`(?:^|[^${])(\{(\pL[\pL\d_]*)(?::[\d.<>]*[a-z]?|![rs]|\[\w+\]|/?\.{2,3}|[%#][\w./*%#-]+)\})`)
	// jinjaItem is Ansible's and Argo's.
	jinjaItem = regexp.MustCompile(`\{\{ ?item(\.\w+)? ?\}\}`)
)

func otherToolsPlaceholder(step *messages.Step) string {
	names := append(columnsOf(step), "input", "output", "config")
	for _, words := range callsWithBraces(step) {
		if words.runs(regexPrograms...) || words.runs(otherLanguages...) || words.runs(substituters...) || words.runs("ansible") {
			continue
		}
		for _, word := range words {
			if typed := jinjaItem.FindString(word); typed != "" && step.Each != nil && !slices.Contains(names, "item") {
				return inStep(step, typed+" stays as typed; write {} for the item, or {NAME} for a column of a CSV file")
			}
			match := editedName.FindStringSubmatch(word)
			if match != nil && slices.Contains(names, match[2]) && pathLike.MatchString(word) {
				return inStep(step, match[1]+" stays as typed, since a placeholder is only a column's name and one of . / // /. after it; "+
					"edit a value with --bash (bash:), as in v={NAME}; echo \"${v%.*.*}\"")
			}
		}
	}
	return ""
}

var (
	// parallelString matches the replacement strings of GNU parallel, with --plus, that are nothing else's syntax.
	parallelString = regexp.MustCompile(`(?:^|[^${])(\{-?\d*(?:%|0[%#]|##|/?\.{2,3}|\+/|\+\.{1,3})\}|\{-?\d*=.*?=\})`)
	// parallelEdit matches those in the style of bash's ${name%suffix}, which could also be sed's or Python's.
	parallelEdit = regexp.MustCompile(`\{\d*(?:(?:%%?|##?|:-|\^\^?)[^{}%#]+|\^\^|:\d+(?::\d+)?|//?[^{}/]+/[^{}]*)\}`)
)

func parallelStrings(step *messages.Step) string {
	var found []string
	for _, variant := range variantsOf(step) {
		// The matches of {%}{..} would overlap by the character before the second.
		text := strings.ReplaceAll(textOf(variant), "}{", "} {")
		for _, match := range parallelString.FindAllStringSubmatch(text, -1) {
			found = append(found, match[1])
		}
	}
	for _, words := range callsWithBraces(step) {
		if words.runs("parallel", "sem") {
			return ""
		}
		for _, i := range words.fileWords() {
			if step.Each != nil {
				found = append(found, parallelEdit.FindAllString(words[i], -1)...)
			}
		}
	}
	if len(found) == 0 {
		return ""
	}
	slices.Sort(found)
	found = slices.Compact(found)
	var advice []string
	isSlot := func(typed string) bool { return typed == "{%}" || typed == "{0%}" }
	if slices.ContainsFunc(found, isSlot) {
		advice = append(advice, "$MUSTER_SLOT for the slot")
	}
	if slices.Contains(found, "{0#}") {
		advice = append(advice, "$(printf %03d {#}) for a padded number")
	}
	if slices.Contains(found, "{##}") {
		advice = append(advice, "the number of jobs yourself")
	}
	if slices.ContainsFunc(found, func(typed string) bool { return !isSlot(typed) && typed != "{0#}" && typed != "{##}" }) {
		advice = append(advice, `v={}; and then "${v%.*.*}" or the like to edit an item`)
	}
	return inStep(step, fmt.Sprintf("GNU parallel's %.120s will reach the command as typed; with --bash (bash:), write %s",
		strings.Join(found, " and "), strings.Join(advice, ", and ")))
}

var (
	// countAfterClass follows what is a regular expression in any command: [0-9], [[:digit:]], [ACGT] or \d.
	countAfterClass = regexp.MustCompile(`(?:\[(?:\^[^\]]+|[^\]{]*(?:0-9|1-9|a-z|A-Z|a-f|A-F)[^\]]*|[ACGTN]{2,})\]|:\]\]|\\[dDwWsS])(\{\d+\})`)
	// countAfterAtom is one only for a program that takes regular expressions.
	countAfterAtom = regexp.MustCompile(`(?:[\])]|(?:^|[\^(/|])\.|^\^?[ACGTN]|[(/][ACGTN])(\{\d+\})`)
	pythonField    = regexp.MustCompile(`(\{\d*\})[^'"]*['"]\.format\(`)
	gitRevision    = regexp.MustCompile(`(?:(?:HEAD|stash)@|^@)(\{-?\d+\})|\w\^(\{\})`)
)

const takenForPlaceholder = "%s in %.60q is a placeholder, so a value of the item takes its place; " +
	"to keep it as typed, double its braces: {%[1]s}"

// countTakenForPosition tells of a number in braces that belongs to the command. One that is no position has been refused.
func countTakenForPosition(step *messages.Step) string {
	if step.Each == nil {
		return ""
	}
	for _, words := range callsWithBraces(step) {
		for _, word := range words {
			if typed := cmp.Or(commandsOwnBraces(words, word), countAmongNames(step, words, word)); typed != "" {
				return inStep(step, fmt.Sprintf(takenForPlaceholder, typed, word))
			}
		}
	}
	// What follows =~ in [[ ]] is no program's argument.
	for _, variant := range variantsOf(step) {
		if match := countAfterClass.FindStringSubmatch(variant.GetBash()); match != nil {
			return inStep(step, fmt.Sprintf(takenForPlaceholder, match[1], match[0]))
		}
	}
	return ""
}

func commandsOwnBraces(words call, word string) string {
	match := countAfterClass.FindStringSubmatch(word)
	if match == nil && words.runs(regexPrograms...) {
		match = countAfterAtom.FindStringSubmatch(word)
	}
	if match == nil && words.runs("git") {
		match = gitRevision.FindStringSubmatch(word)
	}
	if match == nil {
		match = pythonField.FindStringSubmatch(word)
	}
	if match == nil {
		return findsOwnBraces(words, word)
	}
	return strings.Join(match[1:], "")
}

// findsOwnBraces finds the second {} of find {} -exec rm {} +, which is then the whole folder and not what was found in it.
func findsOwnBraces(words call, word string) string {
	action := slices.IndexFunc(words, func(word string) bool { return word == "-exec" || word == "-execdir" })
	if word != "{}" || action < 0 || !words[:action].runs("find") || slices.Contains(words, "{{}}") {
		return ""
	}
	return named(slices.Contains(words[:action], word) && slices.Contains(words[action:], word), word)
}

var countAfterText = regexp.MustCompile(`([^\s{}$/]|[/|] )\{([1-9]\d?)\}`)

// countAmongNames finds the x{4} of a command that calls its columns by name, and so would not call a named one by its place.
func countAmongNames(step *messages.Step, words call, word string) string {
	match := countAfterText.FindStringSubmatch(word)
	if match == nil || !words.runs(regexPrograms...) && !strings.Contains("ACGTN", match[1]) {
		return ""
	}
	sources := step.Each.Sources
	position, _ := strconv.Atoi(match[2])
	if len(sources) == 0 || position > len(sources[0].Columns) || sources[0].Columns[position-1] == "" {
		return ""
	}
	text := strings.Join(commandTexts(step), " ")
	usesNames := slices.ContainsFunc(columnsOf(step), func(name string) bool { return identifier.MatchString(name) && strings.Contains(text, "{"+name+"}") })
	return named(usesNames, "{"+match[2]+"}")
}

var allItems = regexp.MustCompile(`\{(\pL[\pL\d_]*)?` + suffix + `\}`)

// joinedItems tells of {}.out with several items a job, which gives the one word "a b.out".
func joinedItems(step *messages.Step) string {
	if step.ItemsPerJob < 2 {
		return ""
	}
	columns := columnsOf(step)
	for _, words := range callsWithBraces(step) {
		for _, i := range words.fileWords() {
			match := allItems.FindStringSubmatch(words[i])
			if match == nil || words[0] == "echo" || match[0] == words[i] {
				continue
			}
			isName := func(column string) bool { return strings.EqualFold(strings.TrimSpace(column), match[1]) }
			if match[1] == "" || slices.ContainsFunc(columns, isName) {
				return inStep(step, fmt.Sprintf("with several items a job, %.60q is one argument with all of them in it, joined by spaces; "+
					`write {1} or {#} for one name a job, or loop with --bash: for v in %s; do ... "$v"; done`, words[i], match[0]))
			}
		}
	}
	return ""
}
