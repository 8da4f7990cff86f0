//go:build unix

package main

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestALivePrivateRunCanBeLookedIntoAndCancelled(t *testing.T) {
	b := newBench(t)
	run := b.start("run", "--dir", "state", "-j", "1", "--shell", "exec >&2; echo started {}; trap 'echo stopped; exit 1' TERM; "+lingering, ":::", "a", "b")
	b.pids(2)
	require.Contains(t, b.muster("status", "1", "--dir", "state"), "1 running")
	require.Equal(t, "running", jsonLines[listedJob](t, b.muster("jobs", "last", "--dir", "state", "--json"))[0].State)
	require.Contains(t, b.muster("why", "1", "--dir", "state"), "busy")
	require.Contains(t, b.start("submit", "--dir", "state", "true").exits(2).stderr.String(), "held by a private node")
	require.Contains(t, b.start("schedule", "add", "x", "--cron", "@daily", "--dir", "state", "true").exits(2).stderr.String(), "held by a private node")

	follower := b.startLogged("follow.log", "logs", "-f", "1", "--dir", "state")
	b.until("the follower has the first line", func() bool { return len(b.read("follow.log")) > 0 })
	b.muster("cancel", "1", "--dir", "state")
	run.exits(3)
	follower.exits(0)
	require.Contains(t, b.read("follow.log"), "stopped")
}
