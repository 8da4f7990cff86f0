package actors_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/muster/muster/actors/testdata/seeds"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/testkit"
)

const (
	waiting   = messages.State_STATE_WAITING
	running   = messages.State_STATE_RUNNING
	succeeded = messages.State_STATE_SUCCEEDED
	failed    = messages.State_STATE_FAILED
	cancelled = messages.State_STATE_CANCELLED
	skipped   = messages.State_STATE_SKIPPED
)

// ages is how long a job takes that is to outlast all else in its test. Every virtual minute costs its heartbeats and ticks.
const ages = 10 * time.Minute

// scene is a simulated pool with shorthands for the API.
type scene struct {
	*testkit.Sim
	*testkit.Pool
	// ran lists the commands in the order in which they started.
	ran []run
	// behave decides what commands do, if it is set.
	behave func(testkit.Command) testkit.Exit
	// submitter is that of the workflows that are submitted from now on.
	submitter string
	// specs holds the workflows that it has submitted.
	specs map[int64]*messages.Workflow
	seen  seen
}

type run struct {
	testkit.Command
	at time.Duration
}

// explore runs a scenario on a few seeds.
func explore(t *testing.T, scenario func(*scene), options ...testkit.Option) {
	t.Helper()
	exploreSeeds(t, 5, scenario, options...)
}

func exploreSeeds(t *testing.T, n int, scenario func(*scene), options ...testkit.Option) {
	t.Helper()
	exploreAllSeeds(t, seeds.Count(n), scenario, options...)
}

// exploreAllSeeds is for a test that looks at what its seeds did together, and so needs them all even under the race detector.
func exploreAllSeeds(t *testing.T, n int, scenario func(*scene), options ...testkit.Option) {
	t.Helper()
	testkit.Explore(t, n, func(sim *testkit.Sim) { scenario(newScene(sim, options...)) })
}

func newScene(sim *testkit.Sim, options ...testkit.Option) *scene {
	s := &scene{Sim: sim, specs: map[int64]*messages.Workflow{}}
	s.Pool = sim.Cluster(append(options[:len(options):len(options)], testkit.Commands(func(c testkit.Command) testkit.Exit {
		s.ran = append(s.ran, run{c, sim.Elapsed()})
		if s.behave != nil {
			return s.behave(c)
		}
		return testkit.Exit{}
	}))...)
	return s
}

func call[R proto.Message](s *scene, request messages.Request[R]) R {
	response, err := messages.Call(s.Context(), s.Pool, request)
	require.NoError(s, err)
	return response
}

func ref(id int64) *messages.WorkflowRef { return &messages.WorkflowRef{Id: id} }

func dur(d time.Duration) *durationpb.Duration { return durationpb.New(d) }

func cpus(n float64) *messages.Needs { return &messages.Needs{Cpus: &n} }

// batch is a step of n jobs, each taking as long as takes, changed by edits.
func batch(name string, n int64, takes time.Duration, edits ...func(*messages.Step)) *messages.Step {
	step := &messages.Step{Name: name, Run: []string{name}, Estimate: dur(takes)}
	if n != 1 {
		step.Each = &messages.Each{Sources: []*messages.Source{{Range: &messages.Range{First: 1, Last: n}}}}
	}
	for _, edit := range edits {
		edit(step)
	}
	return step
}

func after(names ...string) func(*messages.Step)   { return func(s *messages.Step) { s.After = names } }
func needs(n *messages.Needs) func(*messages.Step) { return func(s *messages.Step) { s.Needs = n } }
func retries(n int32) func(*messages.Step)         { return func(s *messages.Step) { s.Retries = n } }
func exclusive(s *messages.Step)                   { s.Exclusive = true }

func (s *scene) submit(steps ...*messages.Step) int64 {
	return s.submitWorkflow(&messages.Workflow{Steps: steps})
}

func (s *scene) submitWorkflow(w *messages.Workflow) (id int64) {
	if w.Stage && w.StagedFiles == nil {
		id = s.submitStaged(w)
	} else {
		id = call(s, &messages.SubmitRequest{Workflow: w, Submitter: s.submitter}).Id
	}
	s.specs[id] = w
	return id
}

func (s *scene) wait(id int64) *messages.WorkflowStatus {
	return call(s, &messages.WatchRequest{Workflow: ref(id)}).Status
}

func (s *scene) succeeds(id int64) {
	status := s.wait(id)
	require.Equal(s, succeeded, status.State, status.Reason)
}

func (s *scene) status(id int64) *messages.WorkflowStatus {
	return call(s, &messages.GetWorkflowRequest{Workflow: ref(id)}).Status
}

func (s *scene) steps(id int64) map[string]*messages.StepStatus {
	steps := map[string]*messages.StepStatus{}
	for _, step := range call(s, &messages.GetWorkflowRequest{Workflow: ref(id), WithSteps: true}).Steps {
		steps[step.Name] = step
	}
	return steps
}

func (s *scene) jobs(id int64) []*messages.Job {
	return call(s, &messages.ListJobsRequest{Workflow: ref(id), WithResults: true, PageSize: 10_000}).Jobs
}

// outcomes gives each job's attempts as words.
func (s *scene) outcomes(id int64) (all [][]string) {
	for _, job := range s.jobs(id) {
		words := []string{}
		for _, attempt := range job.Attempts {
			words = append(words, attempt.Outcome.Word())
		}
		all = append(all, words)
	}
	return all
}

func (s *scene) cancel(id int64) *messages.WorkflowStatus {
	return call(s, &messages.CancelRequest{Workflow: ref(id), Reason: "enough"}).Status
}

func (s *scene) retry(id int64) int64 {
	return call(s, &messages.RetryRequest{Workflow: ref(id)}).Revived
}

func (s *scene) why(id int64) string {
	return call(s, &messages.WhyRequest{Workflow: ref(id)}).Waits[0].Reason
}

func (s *scene) worker(name string) *messages.WorkerStatus {
	for _, w := range call(s, &messages.ListWorkersRequest{}).Workers {
		if w.Info.Name == name {
			return w
		}
	}
	return nil
}

// started waits for the n-th command to start, and gives it.
func (s *scene) started(n int) run {
	s.Await("a command to start", func() bool { return len(s.ran) >= n })
	return s.ran[n-1]
}

func (s *scene) runsOf(step string) (runs []run) {
	for _, r := range s.ran {
		if r.Step == step {
			runs = append(runs, r)
		}
	}
	return runs
}

func ignore(proto.Message) error { return nil }
