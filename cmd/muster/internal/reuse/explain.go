package reuse

import (
	"bufio"
	"context"
	"fmt"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/muster/muster/cmd/muster/internal/terminal"
	"github.com/muster/muster/messages"
)

const (
	// mostInputsShown keeps a step that merges thousands of files from filling a terminal. A pipe gets them all.
	mostInputsShown = 20
	longestItem     = 120
)

var phrases = [fates]string{Runs: "will run:", MayRun: "may run, if", Fails: "will fail:", Unknown: "known once"}

// Explain prints each job that a run would not simply reuse, with the reason and its inputs, and then sums up.
func Explain(ctx context.Context, workflow *messages.Workflow, console *terminal.Console) error {
	out := bufio.NewWriter(console.Stdout)
	var counts [fates]int64
	err := Forecast(ctx, workflow, func(v Verdict) error {
		counts[v.Fate]++
		if v.Fate == Reused {
			return nil
		}
		_, err := out.WriteString(describe(v, console.StdoutIsTerminal))
		return err
	})
	if flushErr := out.Flush(); err == nil {
		err = flushErr
	}
	if err == nil {
		console.Say("%s", sumUp(counts))
	}
	return err
}

func describe(v Verdict, brief bool) string {
	title := v.Job.Step
	if len(v.Job.Params) > 0 {
		title += fmt.Sprintf(" %d (%s)", v.Job.Index, terminal.Shorten(joinWords(v.Job.Params), longestItem))
	}
	text := terminal.Text(fmt.Sprintf("%s: %s %s", title, phrases[v.Fate], v.Why)) + "\n"
	if len(v.Inputs) == 0 {
		return text
	}
	shown := len(v.Inputs)
	if brief {
		shown = mostInputsShown
	}
	return text + "  inputs: " + listFirst(v.Inputs, shown) + "\n"
}

func joinWords(words []string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = terminal.ShellWord(word)
	}
	return strings.Join(quoted, " ")
}

// listFirst names the first few paths, and counts the rest.
func listFirst(paths []string, few int) string {
	text := terminal.Text(joinWords(paths[:min(len(paths), few)]))
	if more := len(paths) - few; more > 0 {
		text += " and " + humanize.Comma(int64(more)) + " more"
	}
	return text
}

func sumUp(counts [fates]int64) string {
	parts := []string{terminal.Count(counts[Runs], "job") + " will run"}
	if counts[MayRun] > 0 {
		parts = append(parts, humanize.Comma(counts[MayRun])+" may run")
	}
	if counts[Fails] > 0 {
		parts = append(parts, humanize.Comma(counts[Fails])+" will fail")
	}
	parts = append(parts, humanize.Comma(counts[Reused])+" will be reused")
	text := strings.Join(parts, ", ")
	if counts[Unknown] > 0 {
		text += "; the jobs of " + terminal.Count(counts[Unknown], "step") + " are not known yet"
	}
	return text
}
