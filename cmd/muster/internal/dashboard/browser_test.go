package dashboard

import (
	"testing"

	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/messages"
)

func TestThePageFollowsAndSteersAWorkflow(t *testing.T) {
	s, g := newSite(t), newGates(t)
	b := s.open("")
	b.sees("main", "No workflows yet")

	const script = awaitGate + `if [ "$MUSTER_INDEX" = 2 ]; then await finish; exit; fi
		printf '%s\n' "$1"; await speak; printf 'and \033[31mmore\n' >&2; await never`
	id := s.submit(hostile,
		&messages.Step{Name: hostile, Run: []string{"sh", "-c", script, "sh"}, Each: each(hostile, "quiet"), Cwd: g.folder},
		&messages.Step{Name: "last", Run: []string{"true"}, After: []string{hostile}})

	b.sees(".tally", "0 of 3")
	g.open("finish")
	b.sees(".tally", "1 of 3")

	b.presses("a.subject", hostile)
	b.sees(".graph", hostile)
	b.sees(".findings", "waits for step")
	b.presses(".tabs a", "Timeline")
	b.sees(".timeline .name", hostile)
	b.presses(".tabs a", "Jobs")
	b.sees("td .mono", hostile)

	b.presses("a.subject", "#1")
	b.sees("#log", hostile+"\n")
	g.open("speak")
	b.sees("#log", hostile+"\n"+`and \x1b[31mmore`)

	b.types("3")
	b.presses("button", "Drain")
	b.sees(".badge", "draining")

	b.types("1")
	b.sees("h1", "Workflows")
	b.presses("a.subject", hostile)
	b.presses("main button", "Cancel…")
	b.sees("dialog[open]", hostile)
	b.types("wrong input" + kb.Enter)
	b.sees(".heading .badge", "cancelled")
	require.Equal(t, "wrong input", s.wait(id).Reason)

	s.Close()
	b.sees("#banner", "The dashboard has stopped")
	b.sees("#banner code", "muster dashboard --dir state")
	b.sees("h1", hostile)
}
