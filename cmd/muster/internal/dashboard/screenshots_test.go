package dashboard

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/messages"
	"github.com/muster/muster/testkit"
)

// TestEveryViewFitsAPhone also photographs every view of a pool with some history. A new view belongs in its list.
func TestEveryViewFitsAPhone(t *testing.T) {
	b := busyPool(t).open("")
	for _, view := range []struct{ name, address string }{
		{"workflows", "workflows"},
		{"overview", "workflows/2"},
		{"jobs", "workflows/2/jobs"},
		{"job", "workflows/2/job?step=align&index=3"},
		{"grid", "workflows/2/grid"},
		{"usage", "workflows/2/usage"},
		{"schedules", "schedules"},
		{"workflow-timeline", "workflows/2/timeline"},
		{"timeline", "timeline"},
		{"timeline-of-worker", "timeline?worker=lab4&span=120"},
		{"workers", "workers"},
		{"worker-jobs", "workers/jobs?worker=lab4"},
	} {
		b.setWidth(phone)
		b.goesTo(view.address)
		b.lacks("main", "This cannot be shown")
		require.Zero(t, evaluate[int](b, "document.documentElement.scrollWidth - document.documentElement.clientWidth"), view.name)
		require.False(t, evaluate[bool](b, "[...document.querySelectorAll('.scroll:not(.canvas)')].some((e) => e.scrollWidth > e.clientWidth)"), view.name)
		b.photograph(view.name)
	}
}

// busyPool has a workflow that succeeded, a pipeline in progress with a failure and a lost worker, and one that is stuck.
func busyPool(t *testing.T) *simulated {
	var machines []testkit.Machine
	for i := range 4 {
		machines = append(machines, testkit.Machine{Name: fmt.Sprint("lab", i+1), CPUs: 2, Labels: map[string]string{"site": "basement"}})
	}
	s := newSimulated(t, testkit.Machines(machines...), testkit.Commands(func(c testkit.Command) testkit.Exit {
		exit := testkit.Exit{After: time.Duration(20+c.Index*7%30) * time.Second, Stdout: strings.Join(c.Args, " ") + "\nreading 48,210 records\n"}
		if c.Step == "align" && slices.Contains(c.Args, "sample-03") {
			exit.Code, exit.Stderr = 1, "sample-03 is truncated\n"
		}
		return exit
	}))
	s.wait(s.submit("index", &messages.Step{Name: "index", Run: []string{"index"}, Each: upTo(6)}))
	var samples []string
	for i := range 24 {
		samples = append(samples, fmt.Sprintf("sample-%02d", i+1))
	}
	s.submit("variants",
		&messages.Step{Name: "trim", Run: []string{"trim"}, Each: each(samples...)},
		&messages.Step{Name: "align", Run: []string{"align", "{}"}, Each: &messages.Each{Follow: []string{"trim"}}},
		&messages.Step{Name: "report", Run: []string{"report"}, GatherAny: []string{"align"}})
	s.submit("train", &messages.Step{Name: "fit", Run: []string{"fit"}, Needs: &messages.Needs{Gpus: new(1.0)}})
	s.advance(100 * time.Second)
	s.onWorker(3, (*testkit.Worker).Crash)
	s.advance(80 * time.Second)
	return s
}
