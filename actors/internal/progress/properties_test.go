package progress_test

import (
	"flag"
	"log"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"
	"pgregory.net/rapid"

	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// TestMain makes every run try the same cases. To look for new ones, pass -rapid.seed=0 and a large -rapid.checks.
func TestMain(m *testing.M) {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.steps": "40", "rapid.nofailfile": "true"} {
		err := flag.Set(name, value)
		if err != nil {
			log.Fatal(err)
		}
	}
	m.Run()
}

// oneOf draws a place in a list, and skips the event if the list is empty.
func oneOf[T any](t *rapid.T, label string, list []T) int {
	if len(list) == 0 {
		t.Skip("there is no " + label)
	}
	return rapid.IntRange(0, len(list)-1).Draw(t, label)
}

func pick[T any](t *rapid.T, label string, choices ...T) T { return choices[oneOf(t, label, choices)] }

func anyGraph(t *rapid.T) []*messages.Step {
	if rapid.IntRange(0, 7).Draw(t, "kind of graph") == 7 {
		// A workflow of one job has a layout of its own.
		return []*messages.Step{oneJob(pick[int32](t, "retries", 0, 1))}
	}
	steps := make([]*messages.Step, pick(t, "steps", 2, 3, 1, 4))
	for i := range steps {
		step := jobs(pick[int64](t, "jobs", 3, 1, 2, 5, 9))
		step.Retries = pick[int32](t, "retries", 0, 1, 2)
		step.MaxFails = pick[int64](t, "max_fails", 0, 0, 1, 2)
		for parent := range i {
			switch pick(t, "edge", "after", "none", "after_any") {
			case "after":
				step.After = append(step.After, stepName(parent))
			case "after_any":
				step.AfterAny = append(step.AfterAny, stepName(parent))
			}
		}
		steps[i] = step
	}
	return steps
}

func anyResult(t *rapid.T) *wire.Result {
	timedOut := &wire.Result{Outcome: messages.Outcome_OUTCOME_TIMED_OUT}
	permanent := &wire.Result{Outcome: messages.Outcome_OUTCOME_FAILED, Permanent: true}
	unstarted := &wire.Result{Outcome: messages.Outcome_OUTCOME_HANDED_BACK, Unstarted: true}
	measured := printed("z\n")
	measured.ExitCode, measured.PeakMemory, measured.LogBytes = new(int32(0)), rapid.Int64Range(0, 3).Draw(t, "memory"), 7
	measured.RunningNanos, measured.AgeNanos = rapid.Int64Range(0, 3).Draw(t, "ran"), rapid.Int64Range(0, 3).Draw(t, "age")
	untidy := printed("")
	untidy.Leftovers = []string{"daemon"}
	explained := printed("")
	explained.Why, explained.Notices = "in changed", pick(t, "notices", nil, []string{"moved out aside"})
	return pick(t, "result", printed("x\ny\n"), failure("boom"), measured, printed(""), loss(), handBack(), timedOut, permanent, unstarted, untidy,
		reused(1), explained)
}

// checkARetryCanFinish stops the faults, and sees that no job has been left where nothing reaches it.
func checkARetryCanFinish(d *driver) {
	d.commit()
	d.finishAll()
	d.retry(nil)
	d.finishAll()
	require.Equal(d.t, succeeded, d.seen.status.State)
	require.Equal(d.t, d.seen.status.Counts.Total(), d.seen.status.Counts.Succeeded)
}

func TestEveryJobAndStepEndsAsTheModelSays(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		d := newDriver(t, anyGraph(t)...)
		d.oldServer = rapid.Bool().Draw(t, "old server")
		m := newModel(d.workflow.Plan().Steps)
		var ended []attempt
		compare := func() {
			require.Equal(t, m.state(), d.seen.status.State)
			for number, step := range m.steps {
				require.Equal(t, step.state, d.seen.steps[number].State, step.Name)
				for i, job := range step.jobs {
					require.Equal(t, job.state, d.seen.jobs[number][i].State, "job %d of %s", i+1, step.Name)
				}
			}
		}
		place := func() {
			for _, a := range d.place(pick(t, "queued job", d.queue...), "a") {
				job := &m.steps[a.step].jobs[a.index-1]
				require.Equal(t, waiting, job.state, "a job starts that does not wait")
				job.state = running
			}
			compare()
		}
		end := func() {
			a, result := pick(t, "attempt", d.attempts()...), anyResult(t)
			require.True(t, d.report(a, result))
			m.end(a, result)
			ended = append(ended, a)
		}
		commit := func() {
			pick(t, "commit", d.commit, d.changeLeader)()
			compare()
		}
		retry := func() {
			if !d.stopping() {
				require.Equal(t, m.retry(), d.retry(nil))
				compare()
			}
		}
		repeatResult := func() { require.False(t, d.report(pick(t, "ended attempt", ended...), anyResult(t))) }
		cancel := func() { require.Equal(t, m.cancel(), d.cancel()) }
		t.Repeat(map[string]func(*rapid.T){"event": func(t *rapid.T) {
			pick(t, "event", place, end, place, end, commit, retry, repeatResult, cancel, place, end)()
		}})
		commit()
		checkARetryCanFinish(d)
	})
}

// anyWorkflow has what the model leaves out: gangs, and steps whose items another step prints.
func anyWorkflow(t *rapid.T) *messages.Workflow {
	steps := anyGraph(t)
	for i, step := range steps {
		switch kind := pick(t, "kind", "plain", "plain", "gang", "from"); {
		case kind == "gang":
			step.Each, step.MaxFails, step.Gang = nil, 0, &messages.Gang{Size: 2}
		case kind == "from" && i > 0 && steps[0].Gang == nil:
			step.Each, step.After, step.AfterAny = &messages.Each{From: stepName(0)}, nil, nil
		}
	}
	return &messages.Workflow{Steps: steps}
}

// anyRun draws some of the queued jobs that one grant can take.
func anyRun(t *rapid.T, d *driver, fits func(queued) bool) (q queued, count int) {
	unfit := func(q queued) bool { return !fits(q) || q.index != 0 || d.step(q.step).IsGang() }
	fit := slices.DeleteFunc(slices.Clone(d.queue), unfit)
	q = pick(t, "queued job", fit...)
	alike := slices.DeleteFunc(fit, func(other queued) bool { return other != q })
	return q, len(alike) - oneOf(t, "jobs left out", alike)
}

// anyEvent draws something that can happen to d, in a form that can also be done to its twin.
func anyEvent(t *rapid.T, d *driver) func(*driver) {
	switch pick(t, "event", "run", "end", "place", "end", "ahead", "sweep", "move up", "retry", "obstacle", "cancel", "place", "end") {
	case "place":
		q, worker, lastResort := pick(t, "queued job", d.queue...), pick(t, "worker", "a", "b"), rapid.Bool().Draw(t, "last resort")
		return func(d *driver) {
			d.lastResort = lastResort
			d.place(q, worker)
		}
	case "run":
		q, count := anyRun(t, d, func(queued) bool { return true })
		return func(d *driver) { d.placeRun(q, count, inSlotsOfTheirOwn) }
	case "ahead":
		a, shared := pick(t, "attempt", d.attempts()...), rapid.Bool().Draw(t, "shared")
		q, count := anyRun(t, d, func(q queued) bool { return q.step == a.step })
		return func(d *driver) { d.placeRun(q, count, behind(a, shared)) }
	case "move up":
		a := pick(t, "attempt", d.attempts()...)
		return func(d *driver) { d.workflow.MoveUp(a.id, now.Add(-time.Second)) }
	case "sweep":
		// Several attempts end in the same way within one change, in any order.
		attempts, result := rapid.Permutation(d.attempts()).Draw(t, "order"), anyResult(t)
		attempts = attempts[oneOf(t, "spared", attempts):]
		return func(d *driver) {
			for _, a := range attempts {
				d.report(a, proto.CloneOf(result))
			}
		}
	case "end":
		a, result := pick(t, "attempt", d.attempts()...), anyResult(t)
		return func(d *driver) { d.report(a, result) }
	case "obstacle":
		a, kind := pick(t, "attempt", d.attempts()...), pick(t, "obstacle", wire.Result_OBSTACLE_PROGRAM, wire.Result_OBSTACLE_OTHER)
		return func(d *driver) { d.report(a, obstacle(kind)) }
	case "retry":
		if d.stopping() {
			t.Skip("a retry waits for the end")
		}
		needs := pick(t, "needs", nil, &messages.Needs{Memory: new(int64(1 << 30))})
		return func(d *driver) { d.retry(needs) }
	}
	return func(d *driver) { d.cancel() }
}

// The twins live through the same events. One keeps its memory, and the other is loaded afresh from its records again and
// again. Each changes from the first release's layout to runs at a time of its own, or never, which no client may notice.
func TestAWorkflowRebuiltFromItsRecordsCarriesOnAsItWouldHaveInMemory(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		spec := anyWorkflow(t)
		kept, rebuilt := newDriver(t, proto.CloneOf(spec).Steps...), newDriver(t, spec.Steps...)
		upgrades := map[*driver]int{kept: pick(t, "upgrade", 1000, 0, 3, 10), rebuilt: pick(t, "upgrade", 0, 3, 10, 1000)}
		events := 0
		t.Repeat(map[string]func(*rapid.T){"event": func(t *rapid.T) {
			event := anyEvent(t, kept)
			kept.oldServer, rebuilt.oldServer = events < upgrades[kept], events < upgrades[rebuilt]
			events++
			event(kept)
			event(rebuilt)
			if rapid.Bool().Draw(t, "same commit as the next") {
				return
			}
			kept.commit()
			rebuilt.changeLeader()
			requireTwins(t, kept, rebuilt)
		}})
		checkARetryCanFinish(rebuilt)
	})
}

func requireTwins(t require.TestingT, kept, rebuilt *driver) {
	require.Equal(t, kept.attempts(), rebuilt.attempts())
	require.Equal(t, kept.sentAhead(), rebuilt.sentAhead())
	require.True(t, slices.Equal(kept.queue, rebuilt.queue), "the queue was %v, and is rebuilt as %v", kept.queue, rebuilt.queue)
	require.Equal(t, kept.barred, rebuilt.barred)
	requireSame(t, kept.workflow.Plan().Spec, rebuilt.workflow.Plan().Spec, "the plans differ")
	// A version counts commits, and a new leader may make one more.
	status := proto.CloneOf(rebuilt.seen.status)
	status.Version = kept.seen.status.Version
	requireSame(t, kept.seen.status, status, "the statuses differ")
	for number, step := range kept.seen.steps {
		requireSame(t, step, rebuilt.seen.steps[number], "a step differs")
		for i, job := range kept.seen.jobs[number] {
			requireSame(t, job, rebuilt.seen.jobs[number][i], "a job differs")
		}
	}
}
