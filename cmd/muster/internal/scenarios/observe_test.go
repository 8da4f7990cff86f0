//go:build unix

package scenarios

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/cmd/muster/internal/report"
)

// holdScript is `hold GATE`, a job that notes its start and runs until the file GATE exists.
const holdScript = `#!/bin/sh
echo "$1 $MUSTER_INDEX $MUSTER_ATTEMPT $MUSTER_WORKER $$" >> "$HOME/started"
until [ -e "$HOME/$1" ] || ! [ -d "$HOME" ]; do sleep 0.1; done
`

// start is a run of hold, as the job itself saw it.
type start struct {
	index, attempt int
	worker         string
	pid            int
}

func (l lab) starts(gate string) (starts []start) {
	for line := range strings.Lines(l.read("started")) {
		var s start
		if _, err := fmt.Sscanf(line, gate+" %d %d %s %d\n", &s.index, &s.attempt, &s.worker, &s.pid); err == nil {
			starts = append(starts, s)
		}
	}
	return starts
}

func (l lab) awaitStarts(gate string, count int) []start {
	l.Helper()
	l.until(fmt.Sprint(count, " jobs have come to ", gate), func() bool { return len(l.starts(gate)) >= count })
	return l.starts(gate)
}

func (l lab) open(gate string) { l.write(gate, "") }

// ended counts a zombie, which in a container may never be reaped.
func (s start) ended() bool {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", s.pid))
	return syscall.Kill(s.pid, 0) != nil || bytes.Contains(stat, []byte(") Z "))
}

// list runs a command with --json. It asks again while there is no leader.
func list[T any](l lab, args ...string) (values []T) {
	l.Helper()
	var p *process
	l.until("the cluster answers "+args[0], func() bool {
		p = l.start(append(args, "--json")...)
		return p.status() == 0
	})
	for line := range strings.Lines(p.stdout()) {
		var value T
		require.NoError(l, json.Unmarshal([]byte(line), &value))
		values = append(values, value)
	}
	return values
}

func (l lab) jobs(workflow string, flags ...string) []report.JobJSON {
	return list[report.JobJSON](l, append([]string{"jobs", workflow}, flags...)...)
}

func (l lab) workflows() []report.WorkflowJSON { return list[report.WorkflowJSON](l, "status") }

// worker gives the zero value for one that has not joined.
func (l lab) worker(name string) report.WorkerJSON {
	for _, worker := range list[report.WorkerJSON](l, "workers") {
		if worker.Name == name {
			return worker
		}
	}
	return report.WorkerJSON{}
}

func (l lab) leaderOf(servers []*server) *server {
	at := -1
	l.until("one of the servers leads", func() bool {
		listed := list[report.ServerJSON](l, "servers")
		at = slices.IndexFunc(servers, func(s *server) bool {
			return slices.ContainsFunc(listed, func(entry report.ServerJSON) bool {
				return entry.Address == s.address && entry.Leader && entry.Voter && entry.Reachable
			})
		})
		return at >= 0
	})
	return servers[at]
}

func outcomes(job report.JobJSON) (words []string) {
	for _, attempt := range job.Attempts {
		words = append(words, attempt.Outcome)
	}
	return words
}

// requireOneOutcomeEach allows a job any number of lost attempts before the one that succeeded.
func (l lab) requireOneOutcomeEach(jobs []report.JobJSON) {
	l.Helper()
	require.NotEmpty(l, jobs)
	for _, job := range jobs {
		require.Regexp(l, `^(lost )*succeeded$`, strings.Join(outcomes(job), " "), "job %d of %s", job.Index, job.Step)
	}
}
