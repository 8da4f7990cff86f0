package template

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// MaxPath is the most bytes in a path, which is Linux's limit.
const MaxPath = 4096

// Path is a compiled input or output. It is immutable, and safe for concurrent use.
type Path struct {
	Typed string
	// IsPattern says that the path as typed has wildcards. Those in a value are only text.
	IsPattern bool
	word      word
	// width is the number of values in an item.
	width int
}

var (
	wildcards    = regexp.MustCompile(`[*?\[]|\{[^{}]*,`)
	patternMarks = regexp.MustCompile(`[\\*?\[\]{},]`)
)

// Input compiles the path or pattern of an input.
func Input(typed string, items Items) (*Path, error) {
	p, err := compilePath(typed, items)
	if err != nil {
		return nil, err
	}
	literals := strings.Join(p.word.literal, "x")
	p.IsPattern = wildcards.MatchString(literals)
	if p.IsPattern && !doublestar.ValidatePattern(literals) {
		return nil, errors.New(`it is not a valid pattern; write \[ or \{ for the character itself`)
	}
	// Each file of a gathered name gives one path, so there is no telling which value of another list would go with it.
	for _, gathered := range p.word.holes {
		isOtherList := func(hole placeholder) bool {
			return hole.gathered && hole.name != gathered.name || !hole.gathered && items.PerJob > 1
		}
		if gathered.gathered && slices.ContainsFunc(p.word.holes, isOtherList) {
			return nil, fmt.Errorf("%s stands for many files, and so does another of its placeholders; keep only one", gathered.typed)
		}
	}
	return p, nil
}

// Output compiles the path of an output.
func Output(typed string, items Items) (*Path, error) {
	p, err := compilePath(typed, items)
	if err != nil {
		return nil, err
	}
	if strings.Contains(strings.Join(p.word.literal, ""), "*") {
		return nil, errors.New("an output cannot be a pattern; name each file, or give the job a folder of its own, such as out/")
	}
	for _, hole := range p.word.holes {
		if hole.gathered {
			return nil, fmt.Errorf("%s stands for the files of all of another step's jobs; follow that step to have one for each job", hole.typed)
		}
	}
	return p, nil
}

func compilePath(typed string, items Items) (*Path, error) {
	switch {
	case typed == "":
		return nil, errors.New("the path is empty")
	case len(typed) > MaxPath:
		return nil, fmt.Errorf("the path is over the limit of %d bytes", MaxPath)
	case strings.Contains(typed, "\x00"):
		return nil, errors.New("the path has a NUL byte, which no file's name can hold")
	}
	scanner := newScanner(items)
	scanner.inPath = true
	w, err := scanner.scan(typed)
	if err != nil {
		return nil, err
	}
	for _, hole := range w.holes {
		if hole.value == namedList {
			return nil, fmt.Errorf("%s belongs in the command", hole.typed)
		}
	}
	return &Path{Typed: typed, word: w, width: len(items.Columns)}, nil
}

// mistakeInPath gives an error for braces in a path that look like a placeholder, though they are none of this step's.
func (s scanner) mistakeInPath(typed string) error {
	if !s.inPath {
		return nil
	}
	name, _ := cutSuffix(typed[1 : len(typed)-1])
	switch {
	case name != "" && name != "#" && !IsName(name) && !position.MatchString(name):
		return nil
	case s.values == 0:
		return fmt.Errorf("%s stands for nothing, because the step has no items", typed)
	}
	return fmt.Errorf("%s names no column and no output", typed)
}

// Uses lists the mentions of names in the path.
func (p *Path) Uses() []Use { return p.word.uses() }

// Fixed gives the path if it has no placeholders, and so is the same for every job.
func (p *Path) Fixed() (path string, is bool) { return p.word.literal[0], len(p.word.holes) == 0 }

// IsName reports whether the path is a named output and nothing else.
func (p *Path) IsName() bool {
	return p.word.alone() && p.word.holes[0].value == namedPaths && p.word.holes[0].part == wholePath
}

// AppendFor appends one job's paths. A job with several items has one for each, unless the path is the same for all.
// A path that is over [MaxPath] is cut short, though not to within that limit.
func (p *Path) AppendFor(paths []string, job Job) []string {
	holes := p.word.holes
	if len(holes) == 0 {
		return append(paths, p.word.literal[0])
	}
	const usualHoles = 4
	choices := make([][]string, 0, usualHoles)
	count := 1
	for _, hole := range holes {
		values := p.choices(hole, job)
		if len(values) == 0 && (p.word.alone() || hole.value == namedPaths) {
			return paths
		}
		choices = append(choices, values)
		count = max(count, len(values))
	}
	text := make([]byte, 0, 256)
	for row := range count {
		text = append(text[:0], p.word.literal[0]...)
		for i := 0; i < len(holes) && len(text) <= MaxPath; i++ {
			if values := choices[i]; len(values) > 0 {
				text = append(text, p.escape(values[row%len(values)])...)
			}
			text = append(text, p.word.literal[i+1]...)
		}
		paths = append(paths, string(text[:min(len(text), MaxPath+1)]))
	}
	return paths
}

// choices gives the texts that a hole takes in a job's paths, in turn.
func (p *Path) choices(hole placeholder, job Job) []string {
	if hole.value == jobIndex {
		return []string{strconv.FormatInt(job.Index, 10)}
	}
	values := hole.pick(job)
	if hole.part != wholePath {
		values = slices.Clone(values)
		for i, value := range values {
			values[i] = hole.part.of(value)
		}
	}
	if hole.value != everyValue || p.width == 1 || p.word.alone() {
		return values
	}
	// A command joins the values of an item in the same way, so out/{} is one file in both.
	var items []string
	for item := range slices.Chunk(values, p.width) {
		items = append(items, strings.Join(item, " "))
	}
	return items
}

func (p *Path) escape(value string) string {
	if !p.IsPattern {
		return value
	}
	return patternMarks.ReplaceAllString(value, `\$0`)
}

// Takes reports whether one of the job's values that the path is made from passes the test.
func (p *Path) Takes(job Job, test func(value string) bool) bool {
	return slices.ContainsFunc(p.word.holes, func(hole placeholder) bool {
		return hole.value != namedPaths && slices.ContainsFunc(hole.pick(job), test)
	})
}

// CheckValues refuses a value that would move an output out of the place that its path gives it.
func (p *Path) CheckValues(job Job) error {
	for i, hole := range p.word.holes {
		if hole.value == jobIndex || hole.value == namedPaths {
			continue
		}
		values := hole.pick(job)
		if len(values) == 0 && !p.word.alone() {
			return fmt.Errorf("%s is empty", hole.typed)
		}
		startsPath := i == 0 && p.word.literal[0] == ""
		for _, value := range values {
			switch piece := hole.part.of(value); {
			case value == "" || piece == "":
				return fmt.Errorf("%s is empty", hole.typed)
			case value == "." || value == ".." || piece == "." && hole.part != folder:
				return fmt.Errorf("%s comes from the value %q", hole.typed, value)
			case climbs(piece) && (!startsPath || !isPathAbove(value)):
				return fmt.Errorf("%s is %q, which has .. in it", hole.typed, piece)
			}
		}
	}
	return nil
}

// CheckStart refuses an empty value that would make a path start at the root, as in {folder}/.
func (p *Path) CheckStart(job Job) error {
	w := p.word
	if len(w.holes) == 0 || w.literal[0] != "" || !strings.HasPrefix(w.literal[1], "/") {
		return nil
	}
	if values := p.choices(w.holes[0], job); slices.Contains(values, "") || len(values) == 0 && !w.holes[0].gathered {
		return fmt.Errorf("%s is empty", w.holes[0].typed)
	}
	return nil
}

func climbs(path string) bool {
	return strings.Contains(path, "..") && strings.Contains("/"+path+"/", "/../")
}

// isPathAbove reports whether a value is like ../music/a.wav. An output may lie beside such a file, as with {.}.mp3.
func isPathAbove(value string) bool {
	for strings.HasPrefix(value, "../") {
		value = value[len("../"):]
	}
	return strings.Trim(value, "./") != "" && !climbs(value)
}
