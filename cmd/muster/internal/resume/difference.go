package resume

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/muster/muster/cmd/muster/internal/terminal"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// longestQuote is how much of a command or an item a difference shows.
const longestQuote = 200

// difference names the first way in which two workflows run different jobs, or is empty.
func difference(was, now *messages.Workflow) string {
	if was.Stage != now.Stage {
		return changed("the workflow", staging(was), staging(now))
	}
	if len(was.Steps) != len(now.Steps) {
		return fmt.Sprintf("it had %s, and now has %d", terminal.Count(int64(len(was.Steps)), "step"), len(now.Steps))
	}
	for i, step := range was.Steps {
		if found := stepDifference(step, now.Steps[i]); found != "" && len(was.Steps) > 1 {
			return fmt.Sprintf("in step %q, %s", step.Name, found)
		} else if found != "" {
			return found
		}
	}
	return filesDifference(was.StagedFiles, now.StagedFiles)
}

func staging(workflow *messages.Workflow) string {
	if workflow.Stage {
		return "staged"
	}
	return "not staged"
}

// filesDifference compares two snapshots. Of a large one only the digest is at hand.
func filesDifference(was, now *messages.Source) string {
	before, after := was.GetValues(), now.GetValues()
	if was.GetUpload().GetDigest() == now.GetUpload().GetDigest() && slices.Equal(before, after) {
		return ""
	}
	width := len(wire.StagedColumns())
	for at := 0; at+width <= min(len(before), len(after)) && before[at] == after[at]; at += width {
		if !slices.Equal(before[at:at+width], after[at:at+width]) {
			return fmt.Sprintf("the file %s has changed since it was submitted", terminal.Text(before[at]))
		}
	}
	return "its files have changed since it was submitted"
}

func stepDifference(was, now *messages.Step) string {
	switch {
	case was.Name != now.Name:
		return changed("the step's name", strconv.Quote(was.Name), strconv.Quote(now.Name))
	case was.Gang.GetSize() != now.Gang.GetSize():
		return changed("the step", formation(was), formation(now))
	case commands(was) != commands(now):
		return changed("the command", commands(was), commands(now))
	case was.Resident != now.Resident:
		return changed("the command", residence(was), residence(now))
	case was.Resident && was.ItemsPerJob != now.ItemsPerJob:
		return changed("-n (items_per_job)", fmt.Sprint(was.ItemsPerJob), fmt.Sprint(now.ItemsPerJob))
	case max(1, was.ItemsPerJob) != max(1, now.ItemsPerJob):
		return changed("the number of items a job", fmt.Sprint(max(1, was.ItemsPerJob)), fmt.Sprint(max(1, now.ItemsPerJob)))
	case !sameDirectory(was.Cwd, now.Cwd):
		return changed("the working directory", was.Cwd, now.Cwd)
	case parents(was) != parents(now):
		return changed("what it waits for", parents(was), parents(now))
	case !slices.Equal(was.Inputs, now.Inputs):
		return changed("the list of inputs", fmt.Sprintf("%q", was.Inputs), fmt.Sprintf("%q", now.Inputs))
	case outputs(was) != outputs(now):
		return changed("the list of outputs", outputs(was), outputs(now))
	case len(was.Each.GetSources()) != len(now.Each.GetSources()):
		return changed("the number of lists of items", strconv.Itoa(len(was.Each.GetSources())), strconv.Itoa(len(now.Each.GetSources())))
	}
	for i, source := range was.Each.GetSources() {
		if found := sourceDifference(source, now.Each.Sources[i]); found != "" && len(was.Each.Sources) > 1 {
			return fmt.Sprintf("the items differ in list %d: %s", i+1, found)
		} else if found != "" {
			return "the items differ: " + found
		}
	}
	return ""
}

func residence(step *messages.Step) string {
	if step.Resident {
		return "resident"
	}
	return "not resident"
}

// sameDirectory reports whether two paths name one directory. That matters because relative commands and items refer to
// other files in another directory.
func sameDirectory(a, b string) bool {
	if a == b {
		return true
	}
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}

func commands(step *messages.Step) string {
	spell := func(run []string, shell, bash string) string {
		if bash != "" {
			return "--bash " + terminal.ShellWord(bash)
		}
		if shell != "" {
			return "--shell " + terminal.ShellWord(shell)
		}
		return terminal.ShellLine(run...)
	}
	all := []string{step.Function + spell(step.Run, step.Shell, step.Bash)}
	for _, candidate := range step.Candidates {
		all = append(all, spell(candidate.Run, candidate.Shell, candidate.Bash))
	}
	if master := spell(step.Gang.GetMaster().GetRun(), step.Gang.GetMaster().GetShell(), step.Gang.GetMaster().GetBash()); master != "" {
		all = append(all, master+" for the master")
	}
	return strings.Join(slices.DeleteFunc(all, func(command string) bool { return command == "" }), " or ")
}

func formation(step *messages.Step) string {
	if step.Gang == nil {
		return "no gang"
	}
	return fmt.Sprintf("a gang of %d", step.Gang.Size)
}

func parents(step *messages.Step) string {
	return fmt.Sprintf("{after: %q, after_any: %q, gather: %q, gather_any: %q, from: %q, follow: %q}",
		step.After, step.AfterAny, step.Gather, step.GatherAny, step.Each.GetFrom(), step.Each.GetFollow())
}

func outputs(step *messages.Step) string {
	var all []string
	for _, output := range step.Outputs {
		text := strconv.Quote(output.Path)
		if output.Name != "" {
			text = output.Name + ": " + text
		}
		all = append(all, text)
	}
	return "[" + strings.Join(all, ", ") + "]"
}

func sourceDifference(was, now *messages.Source) string {
	switch {
	case was.Zip != now.Zip:
		return "only one is paired with the list before it"
	case !slices.Equal(was.Columns, now.Columns):
		return changed("the header", fmt.Sprintf("%q", was.Columns), fmt.Sprintf("%q", now.Columns))
	case outline(was) != outline(now):
		return changed("the list", outline(was), outline(now))
	case was.Upload.GetDigest() != now.Upload.GetDigest():
		return fmt.Sprintf("both lists have %s, but not the same ones in the same order", outline(was))
	}
	for i := range min(len(was.Values), len(now.Values)) {
		if was.Values[i] != now.Values[i] {
			return changed(fmt.Sprintf("item %d", i/max(1, len(was.Columns))+1), strconv.Quote(was.Values[i]), strconv.Quote(now.Values[i]))
		}
	}
	return ""
}

// outline is a whole range, or the length of a table.
func outline(source *messages.Source) string {
	if r := source.Range; r != nil {
		text := fmt.Sprintf("%0*d-%0*d", r.Width, r.First, r.Width, r.Last)
		if r.Stride > 1 {
			text += fmt.Sprintf(":%d", r.Stride)
		}
		return text
	}
	return terminal.Count(source.Upload.GetRows()+int64(len(source.Values)/max(1, len(source.Columns))), "item")
}

// changed says how a value has changed. Long texts are shown from a little before the point where they differ.
func changed(what, was, now string) string {
	common := 0
	for common < min(len(was), len(now)) && was[common] == now[common] {
		common++
	}
	if cut := common - longestQuote/4; common > longestQuote/2 {
		was, now = "..."+was[cut:], "..."+now[cut:]
	}
	show := func(text string) string { return terminal.Text(terminal.Shorten(text, longestQuote)) }
	return fmt.Sprintf("%s was %s, and is now %s", what, show(was), show(now))
}
