package actors_test

import (
	"regexp"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/actors/testdata/seeds"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/testkit"
)

// rightRefusals are what a selection that is drawn from the current counts may still meet.
var rightRefusals = regexp.MustCompile(`retry that one first|retry what they wait for|jobs that it keeps|its indexes may change|has no items yet|has only`)

func (s *scene) randomSelection(target steering) (*messages.JobSelection, *messages.Step) {
	r := s.Rand()
	step := target.spec.Steps[r.IntN(len(target.spec.Steps))]
	jobs := &messages.JobSelection{Step: step.Name}
	total := s.steps(target.id)[step.Name].Counts.Total()
	for step.Gang == nil && total > 0 && r.IntN(4) > len(jobs.Indexes) {
		first := 1 + r.Int64N(total)
		jobs.Indexes = append(jobs.Indexes, &messages.IndexRange{First: first, Last: first + r.Int64N(total-first+1)*r.Int64N(2)})
	}
	return jobs, step
}

func (s *scene) randomCancelJobs(target steering) {
	jobs, _ := s.randomSelection(target)
	request := &messages.CancelJobsRequest{Workflow: ref(target.id), Jobs: jobs, OnlyWaiting: s.Rand().IntN(3) == 0}
	response, err := messages.Call(s.Context(), s.Pool, request)
	if err != nil {
		require.Regexp(s, rightRefusals, err.Error())
	}
	s.seen.noteIf(response.GetCancelled() > 0, sawJobsCancelled)
}

func (s *scene) randomRetryJobs(target steering) {
	jobs, step := s.randomSelection(target)
	request := &messages.RetryJobsRequest{Workflow: ref(target.id), Jobs: jobs}
	switch s.Rand().IntN(8) {
	case 0:
		request.Change = randomChange(s.Rand(), step)
	case 1:
		request.Jobs = nil
		request.Change = &messages.Change{Timeout: dur(time.Hour)}
	}
	target.retried[target.id] = true
	response, err := messages.Call(s.Context(), s.Pool, request)
	if err != nil {
		require.Regexp(s, rightRefusals, err.Error())
	}
	s.seen.noteIf(response.GetRevived() > 0, sawJobsRetried)
}

// Chaos seldom picks the jobs of one workflow more than once or twice, and what one request leaves behind matters to the next.
func TestManyPicksOfOneWorkflowLeaveNoJobBehind(t *testing.T) {
	testkit.Explore(t, seeds.Count(40), func(sim *testkit.Sim) {
		r := sim.Rand()
		site := map[string]string{"SITE": "/site"}
		machines := []testkit.Machine{{CPUs: 4, Memory: 8 << 30, Env: site}, {CPUs: 2, Memory: 8 << 30, Env: site}}
		s := newScene(sim, testkit.Machines(machines...))
		failing := r.Float64() / 2
		s.behave = func(testkit.Command) testkit.Exit {
			exit := testkit.Exit{Stdout: "a\nb\n", IgnoresTerm: r.IntN(4) == 0}
			if r.Float64() < failing {
				exit.Code = 1 + r.IntN(3)
			}
			return exit
		}
		spec := randomWorkflow(r, machines, mix{})
		for flows := r.IntN(3) > 0; flows && !follows(spec); {
			spec = randomWorkflow(r, machines, mix{})
		}
		for _, step := range spec.Steps {
			step.Timeout = nil
		}
		target := steering{id: s.submitWorkflow(spec), spec: spec, machines: machines, retried: map[int64]bool{}}
		for range r.IntN(25) {
			s.Advance(time.Duration(r.Int64N(int64(time.Microsecond << r.IntN(27)))))
			switch action := r.IntN(16); {
			case action < 5:
				s.randomCancelJobs(target)
			case action < 13:
				jobs, _ := s.randomSelection(target)
				if _, err := messages.Call(s.Context(), s.Pool, &messages.RetryJobsRequest{Workflow: ref(target.id), Jobs: jobs}); err != nil {
					require.Regexp(s, rightRefusals, err.Error())
				}
			case action == 13:
				s.cancel(target.id)
			case action == 14:
				s.CrashLeader()
				s.StartLeader()
			default:
				s.checkVerdict(s.wait(target.id))
			}
			s.checkCounts(target.id)
		}
		s.checkVerdict(s.wait(target.id))
		s.checkCounts(target.id)
		failing = 0
		s.retry(target.id)
		status := s.wait(target.id)
		require.Equal(s, status.Counts.Total(), status.Counts.Succeeded, status.Reason)
	})
}

func follows(w *messages.Workflow) bool {
	for _, step := range w.Steps {
		if len(step.Each.GetFollow()) > 0 {
			return true
		}
	}
	return false
}

func (s *scene) checkVerdict(status *messages.WorkflowStatus) {
	if status.State == succeeded {
		require.Equal(s, status.Counts.Total(), status.Counts.Succeeded)
	} else {
		require.NotEmpty(s, status.Reason)
	}
}

// checkCounts holds the steps' counts and groups of failures against their jobs, unless the workflow moves meanwhile.
func (s *scene) checkCounts(id int64) {
	version, steps, jobs := s.status(id).Version, s.steps(id), s.jobs(id)
	ended := call(s, &messages.ListJobsRequest{Workflow: ref(id), States: []messages.State{cancelled, skipped}, PageSize: 10_000}).Jobs
	status := s.status(id)
	if status.Version != version {
		return
	}
	require.Len(s, ended, int(status.Counts.Cancelled+status.Counts.Skipped))
	counted := map[string]*[skipped + 1]int64{}
	for name := range steps {
		counted[name] = &[skipped + 1]int64{}
	}
	for _, job := range jobs {
		counted[job.Step][job.State]++
	}
	for name, step := range steps {
		c := step.Counts
		require.Equal(s, [...]int64{0, c.Waiting, c.Running, c.Succeeded, c.Failed, c.Cancelled, c.Skipped}, *counted[name], name)
		grouped := int64(0)
		for _, group := range step.Failures {
			grouped += group.Count
		}
		require.Equal(s, c.Failed, grouped, name)
	}
}
