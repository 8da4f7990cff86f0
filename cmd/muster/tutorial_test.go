//go:build unix

package main

import (
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// tutorialFolder is where the tutorial has its reader save files, below the home folder.
const tutorialFolder = "muster-tutorial/"

var (
	// tutorialBlock matches a fenced block, and gives the name under which the reader is to save it, its language and its text.
	tutorialBlock = regexp.MustCompile("(?ms)(?:Save it as `([^`]+)`:\n\n)?^```(\\w*)\n(.*?)^```$")
	// promptedLine matches a command in a console block, and gives the name of its terminal and what is typed.
	promptedLine = regexp.MustCompile(`^(\w*)\$ (.*)\n`)
	// varying matches the durations and addresses that differ from one run to the next.
	varying = regexp.MustCompile(`\b(\d+m)?[\d.]+m?s\b|127\.0\.0\.1:\d+`)
)

// exchange is a command of the tutorial, with the output that the page shows for it.
type exchange struct {
	terminal, command, shown string
}

func TestTheTutorialShowsWhatItsCommandsPrint(t *testing.T) {
	b := newBench(t)
	page, err := os.ReadFile(repository + "/docs/tutorial.md")
	require.NoError(t, err)
	terminals := map[string]*terminal{}
	followed := 0
	for _, block := range tutorialBlock.FindAllStringSubmatch(string(page), -1) {
		file, language, text := block[1], block[2], block[3]
		if file != "" {
			b.write(tutorialFolder+file, text)
		}
		if language != "console" {
			continue
		}
		for _, next := range exchangesIn(t, text) {
			if terminals[next.terminal] == nil {
				terminals[next.terminal] = b.openTerminal(next.terminal)
			}
			terminals[next.terminal].follow(next)
			followed++
		}
	}
	require.Equal(t, strings.Count(string(page), "$ "), followed, "every prompt of the page must be in a console block")
}

func TestShownOutputMatchesOnlyWhatWasPrinted(t *testing.T) {
	shown := shownOutput("…\nNAME  STATE …\n2 jobs in 34ms\n")
	assert.Regexp(t, shown, "NAME STATE JOBS\n2 jobs in 1.5s\n")
	assert.Regexp(t, shown, "one\ntwo\nNAME      STATE JOBS\n2 jobs in 9ms\n")
	assert.NotRegexp(t, shown, "NAME STATE JOBS\n3 jobs in 34ms\n")
	assert.NotRegexp(t, shown, "NAME STATE JOBS\na warning\n2 jobs in 34ms\n")
	assert.NotRegexp(t, shown, "NAME STATE JOBS\n2 jobs in 34ms\nmore\n")
	assert.NotRegexp(t, shownOutput(""), "a warning\n")
}

func exchangesIn(t *testing.T, block string) (found []exchange) {
	for line := range strings.Lines(block) {
		if match := promptedLine.FindStringSubmatch(line); match != nil {
			found = append(found, exchange{terminal: match[1], command: match[2]})
			continue
		}
		require.NotEmpty(t, found, "a console block must start with a command:\n%s", block)
		found[len(found)-1].shown += line
	}
	return found
}

// shownOutput matches the output that a page shows. An ellipsis stands for part of a line or, alone, for any number of lines.
// Spaces may differ, since a table's columns are as wide as their values.
func shownOutput(shown string) *regexp.Regexp {
	var pattern strings.Builder
	for line := range strings.Lines(shown) {
		if line == "…\n" {
			pattern.WriteString(`(.*\n)*`)
			continue
		}
		pieces := varying.Split(strings.Join(strings.Fields(line), " "), -1)
		for i, piece := range pieces {
			pieces[i] = strings.NewReplacer("…", ".*", " ", " +").Replace(regexp.QuoteMeta(piece))
		}
		pattern.WriteString(` *` + strings.Join(pieces, `\S+`) + `\n`)
	}
	return regexp.MustCompile(`\A` + pattern.String() + `\z`)
}

// terminal is a shell that takes one command after another, so that its directory and its background jobs last.
type terminal struct {
	bench
	keyboard io.Writer
	// screen is the file that gets all that the shell and its commands print.
	screen string
	// status is the file that gets the exit status of the last command.
	status string
}

func (b bench) openTerminal(name string) *terminal {
	term := &terminal{bench: b, screen: name + ".screen", status: name + ".status"}
	screen, err := os.Create(b.path(term.screen))
	require.NoError(b, err)
	defer func() { require.NoError(b, screen.Close()) }()

	shell := b.prepare()
	shell.Path, shell.Args = "/usr/bin/env", []string{"env", "bash"}
	shell.Stdout, shell.Stderr = screen, screen
	// The server or the worker that is still running at the end is killed with its shell.
	shell.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	shell.Cancel = func() error { return syscall.Kill(-shell.Process.Pid, syscall.SIGKILL) }
	term.keyboard, err = shell.StdinPipe()
	require.NoError(b, err)
	shell.start()
	return term
}

// follow types a command, and requires the output that the page shows.
func (term *terminal) follow(next exchange) {
	want := shownOutput(next.shown)
	matches := func(c assert.TestingT, printed string) {
		assert.True(c, want.MatchString(printed), "$ %s\nThe page shows:\n%s\nIt printed:\n%s", next.command, next.shown, printed)
	}
	eventually := func(printed func() string) {
		require.EventuallyWithT(term, func(c *assert.CollectT) { matches(c, printed()) }, patience, pollEvery)
	}
	switch verb := strings.Fields(next.command + " -")[1]; verb {
	case "node":
		// The usual port may be taken, and the load of other tests lowers a worker's quality.
		eventually(term.enter(next.command + " --listen 127.0.0.1:0 --min-quality 0"))
	case "worker":
		eventually(term.enter(next.command))
	case "jobs", "workers":
		// These only look, and a reader is too slow to see the moment before the cluster has got there.
		eventually(func() string { return term.run(next) })
	default:
		matches(term, term.run(next))
		if term.Failed() {
			term.FailNow()
		}
	}
}

// enter types a line, and gives a function that reads what has been printed since.
func (term *terminal) enter(line string) (printed func() string) {
	before := len(term.read(term.screen))
	_, err := fmt.Fprintln(term.keyboard, line)
	require.NoError(term, err)
	return func() string { return term.read(term.screen)[before:] }
}

// run waits for a command, which must succeed unless the page shows a failure, and gives what it printed.
func (term *terminal) run(next exchange) string {
	term.write(term.status, "")
	// The command must not read the shell's own input.
	printed := term.enter(fmt.Sprintf("{ %s; } </dev/null; echo $? >~/%s", next.command, term.status))
	term.until(next.command+" has ended", func() bool { return term.read(term.status) != "" })
	succeeded := term.read(term.status) == "0\n"
	assert.Equal(term, !strings.Contains(next.shown, "failed"), succeeded, "$ %s\n%s", next.command, printed())
	return printed()
}
