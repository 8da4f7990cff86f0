package items

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// maxSectionedLines is the most lines in a sheet with sections, which is held whole while its table is looked for.
const maxSectionedLines = 100_000

var (
	sectionHeading = regexp.MustCompile(`^ *"?(\[[\w -]+\])"?[,;\t" ]*$`)
	// dataHeading matches the section that holds the samples, which is [Data] or, in newer sheets, [BCLConvert_Data] or the like.
	dataHeading = regexp.MustCompile(`(?i)^\[(\w+_)?data\]$`)
	secondCell  = regexp.MustCompile(`[,;\t][ "]*[^,;\t" ]`)
)

type section struct {
	heading string
	// Its lines are those from start up to end, counted from 0, without the heading.
	start, end int
}

func findSections(lines []string) (sections []section) {
	for i, line := range lines {
		match := sectionHeading.FindStringSubmatch(line)
		if match == nil {
			continue
		}
		if len(sections) > 0 {
			sections[len(sections)-1].end = i
		}
		sections = append(sections, section{heading: match[1], start: i + 1, end: len(lines)})
	}
	return sections
}

// hasSections reports whether a file starts as a sequencer's sample sheet does. A title in brackets does not count, and nor
// does a single column of values in brackets.
func hasSections(head []string) bool {
	sections := findSections(head)
	if len(sections) == 0 || !slices.ContainsFunc(head, secondCell.MatchString) {
		return false
	}
	first := sections[0]
	for _, line := range head[:first.start-1] {
		if strings.Trim(line, ",;\t\" ") != "" && !separatorLine.MatchString(line) && !startsWithHash(line) {
			return false
		}
	}
	return len(sections) > 1 || strings.EqualFold(first.heading, "[Header]") || dataHeading.MatchString(first.heading)
}

// dataSection reads the rest of a sheet with sections, and gives its lines with all but the table of samples blanked.
func dataSection(head []string, lines *scanner) ([]string, error) {
	all := head
	for lines.scan() {
		if len(all) == maxSectionedLines {
			return nil, lines.errorAt(lines.line, "a sheet with sections is over the limit of %d lines; keep only its table", maxSectionedLines)
		}
		all = append(all, lines.Text())
	}
	if lines.err != nil {
		return nil, lines.err
	}
	sections := findSections(all)
	tables := slices.DeleteFunc(slices.Clone(sections), func(s section) bool { return !dataHeading.MatchString(s.heading) })
	if len(tables) > 1 {
		// [Cloud_Data] only repeats the samples of the other section, for an upload.
		tables = slices.DeleteFunc(tables, func(s section) bool { return strings.EqualFold(s.heading, "[Cloud_Data]") })
	}
	if len(tables) != 1 {
		return nil, lines.errorAt(sections[0].start, "the sheet has the sections %s, and not just one is a [Data] section; "+
			"keep only the table to run, or call it alone [Data]", headings(sections))
	}
	clear(all[:tables[0].start])
	return all[:tables[0].end], nil
}

func headings(sections []section) string {
	names := make([]string, len(sections))
	for i, s := range sections {
		names[i] = s.heading
	}
	return fmt.Sprintf("%.200s", strings.Join(names, ", "))
}
