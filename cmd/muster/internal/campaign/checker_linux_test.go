package campaign

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/cluster"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// deed is what one attempt wrote in the diary.
type deed struct {
	worker string
	at     map[string]time.Time
}

type checker struct {
	*testing.T
	ctx    context.Context
	client cluster.Client
	faults []*fault
	stalls map[string][]stall
	// deeds holds them by job and attempt.
	deeds    map[string]map[int32]*deed
	outcomes map[string]int
	seen     *tally
	// excesses holds when a job found its limit's places all taken, and givenUp the limited attempts that may have run on.
	excesses []time.Time
	givenUp  []*messages.Attempt
}

func (c *checker) readDiary(dir string) {
	text, err := os.ReadFile(filepath.Join(dir, "diary"))
	require.NoError(c, err)
	c.deeds = map[string]map[int32]*deed{}
	for line := range strings.Lines(string(text)) {
		var what, step, worker string
		var workflow, index, nanos int64
		var attempt int32
		if _, err := fmt.Sscan(line, &what, &workflow, &step, &index, &attempt, &worker, &nanos); err != nil {
			// TERM can take the date command and leave its shell a moment longer.
			continue
		}
		assert.NotEqual(c, "overfull", what, "a worker ran more than it has room for: %s", line)
		assert.NotEqual(c, "overlap", what, "two attempts of an exclusive job overlapped: %s", line)
		switch what {
		case "last-place":
			c.seen.add("limits reached")
		case "excess":
			c.excesses = append(c.excesses, time.Unix(0, nanos))
		}
		name := jobName(workflow, step, index)
		if c.deeds[name] == nil {
			c.deeds[name] = map[int32]*deed{}
		}
		if c.deeds[name][attempt] == nil {
			c.deeds[name][attempt] = &deed{worker, map[string]time.Time{}}
		}
		d := c.deeds[name][attempt]
		assert.Zero(c, d.at[what], "one attempt ran twice: %s", line)
		d.at[what] = time.Unix(0, nanos)
	}
}

// troubled reports whether a fault struck the worker between two times, or so shortly before that it had yet to recover.
func (c *checker) troubled(worker string, from, to time.Time) bool {
	return slices.ContainsFunc(c.faults, func(f *fault) bool {
		return slices.Contains(f.troubles, worker) && f.start.Before(to) && f.end.Add(heartbeatTimeout).After(from)
	})
}

// stalled reports whether one of the worker's connections stood still for long between two times.
func (c *checker) stalled(worker string, from, to time.Time) bool {
	return slices.ContainsFunc(c.stalls[worker], func(s stall) bool { return s.start.Before(to) && s.end.After(from) })
}

func (c *checker) checkWorkflow(t *told) {
	if !assert.NoError(c, t.err, "workflow %d, with the key %s", t.id, t.key) {
		return
	}
	stored, err := messages.Call(c.ctx, c.client, &messages.GetWorkflowRequest{Workflow: &messages.WorkflowRef{Key: t.key}})
	require.NoError(c, err, "an acknowledged submit is lost")
	assert.True(c, proto.Equal(t.final, stored.Status), "a client was told %v, and the cluster has %v", t.final, stored.Status)
	if state := stored.Status.State; !t.cancelled.IsZero() {
		assert.Equal(c, messages.State_STATE_CANCELLED, state, "an acknowledged cancel of workflow %d is lost", t.id)
	} else if state != messages.State_STATE_SUCCEEDED {
		assert.Contains(c, stored.Status.Reason, "lost its worker", "workflow %d", t.id)
	}
	jobs, err := messages.Call(c.ctx, c.client, &messages.ListJobsRequest{Workflow: &messages.WorkflowRef{Id: t.id}, WithResults: true})
	require.NoError(c, err)
	for _, job := range jobs.Jobs {
		name := jobName(t.id, job.Step, job.Index)
		if seen := t.finished[name]; seen != nil || len(job.Attempts) > 0 {
			assert.True(c, proto.Equal(seen, job), "a client was told %v, and the cluster has %v", seen, job)
		}
		c.checkJob(t, t.spec.Steps[job.Step[0]-'a'], name, job)
		delete(c.deeds, name)
	}
}

func (c *checker) checkJob(t *told, step *messages.Step, name string, job *messages.Job) {
	assert.True(c, job.State.Final(), "job %s never finished", name)
	for number, d := range c.deeds[name] {
		if assert.LessOrEqual(c, int(number), len(job.Attempts), "job %s ran an attempt that is not recorded", name) {
			assert.Equal(c, job.Attempts[number-1].Worker, d.worker, "job %s", name)
		}
		if start := d.at["start"]; t.spec.StartIn != nil && !start.IsZero() {
			assert.GreaterOrEqual(c, start.Sub(t.submitted), t.spec.StartIn.AsDuration(), "job %s started before its delay was over", name)
			c.seen.add("delayed jobs")
		}
		// What was placed before the cancel may be on its way: for a moment, or until a fault ends.
		if start := d.at["start"]; !t.cancelled.IsZero() && start.Sub(t.cancelled) > heartbeatTimeout {
			assert.True(c, c.troubled(d.worker, t.cancelled, start), "job %s started %s after it was cancelled", name, start.Sub(t.cancelled))
		}
	}
	for i, attempt := range job.Attempts {
		c.outcomes[attempt.Outcome.Word()]++
		if len(step.Limits) > 0 && attempt.ExitCode == nil {
			c.givenUp = append(c.givenUp, attempt)
		}
		switch last := i == len(job.Attempts)-1; attempt.Outcome {
		case messages.Outcome_OUTCOME_SUCCEEDED:
			assert.True(c, last || step.Gang != nil, "job %s ran again after it had succeeded", name)
			d := c.deeds[name][attempt.Number]
			assert.True(c, d != nil && !d.at["end"].IsZero(), "job %s has a success that it did not have", name)
			if last && job.State == messages.State_STATE_SUCCEEDED {
				_, printed, _ := wire.UnpackValue(job.Result)
				assert.Equal(c, fmt.Sprintln(name, attempt.Number, attempt.Worker), string(printed), "the result is not that of the accepted attempt")
			}
		case messages.Outcome_OUTCOME_LOST:
			from, to := time.Unix(0, attempt.StartedUnixNano), time.Unix(0, attempt.EndedUnixNano)
			// A stall is far shorter than the heartbeat timeout, so it costs no job that the worker has confirmed.
			stalled := strings.Contains(attempt.Error, "did not confirm it") && c.stalled(attempt.Worker, from, to)
			if stalled && !c.troubled(attempt.Worker, from, to) {
				c.seen.add("assignments lost to a stall")
			}
			assert.True(c, step.Exclusive || stalled || c.troubled(attempt.Worker, from, to),
				"job %s was lost at %s (%s), though only servers had faults", name, to.Format(time.StampMilli), attempt.Error)
		case messages.Outcome_OUTCOME_RUNNING:
			c.Errorf("job %s has finished with an attempt running", name)
		}
	}
}

// checkExcesses allows a limit to be exceeded only by an attempt that the leader had given up, while its worker was out of reach.
func (c *checker) checkExcesses() {
	for _, at := range c.excesses {
		excused := slices.ContainsFunc(c.givenUp, func(a *messages.Attempt) bool {
			ended := time.Unix(0, a.EndedUnixNano)
			return ended.Before(at) && c.troubled(a.Worker, at, ended)
		})
		assert.True(c, excused, "a limit was exceeded at %s", at.Format(time.StampMilli))
	}
}

// leftovers counts the daemons of this campaign's jobs that are still there.
func leftovers(dir string) (count int) {
	processes, _ := filepath.Glob("/proc/[0-9]*")
	for _, process := range processes {
		args, _ := os.ReadFile(process + "/cmdline")
		if cwd, _ := os.Readlink(process + "/cwd"); strings.HasPrefix(cwd, dir) && strings.Contains(string(args), leftover) {
			count++
		}
	}
	return count
}

// checkGuards sees that the cluster, after all that it has been through, still refuses what it should.
func (c *checker) checkGuards(workerToken string) {
	_, err := cluster.Connect(c.ctx, strings.Replace(workerToken, "/worker/", "/client/", 1))
	assert.Equal(c, messages.Refusal_CODE_DENIED, messages.CodeOf(err), "a worker's secret passed for a client's")
	tooMany := &messages.Each{Sources: []*messages.Source{{Range: &messages.Range{Last: messages.MaxJobs}}}}
	_, err = cluster.Submit(c.ctx, c.client, &messages.SubmitRequest{Workflow: &messages.Workflow{Steps: []*messages.Step{{Run: []string{"true"}, Each: tooMany}}}})
	assert.ErrorContains(c, err, "limit")
}
