package actors_test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/actors/testdata/seeds"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
	"github.com/muster/muster/testkit"
)

// editAtRandom gives a copy of a workflow in which a few items, commands and settings have changed.
func editAtRandom(r *rand.Rand, spec *messages.Workflow) *messages.Workflow {
	edited := proto.CloneOf(spec)
	for range r.IntN(4) {
		step := edited.Steps[r.IntN(len(edited.Steps))]
		switch r.IntN(8) {
		case 0:
			step.Retries = r.Int32N(3)
		case 1:
			step.Env = map[string]string{"VERSION": fmt.Sprint(r.IntN(2))}
		case 2:
			step.Capture = !step.Capture
		default:
			// Steps that are followed together must go on having the same items.
			if sources := step.Each.GetSources(); len(sources) == 1 && !isFollowedWithAnother(edited) {
				editItems(r, sources[0])
			}
		}
	}
	return edited
}

func hasOutputs(spec *messages.Workflow) bool {
	return slices.ContainsFunc(spec.Steps, func(step *messages.Step) bool { return len(step.Outputs) > 0 })
}

func isFollowedWithAnother(spec *messages.Workflow) bool {
	return slices.ContainsFunc(spec.Steps, func(step *messages.Step) bool { return len(step.Each.GetFollow()) > 1 })
}

func editItems(r *rand.Rand, source *messages.Source) {
	if span := source.Range; span != nil {
		source.Range = nil
		for i := span.First; i <= span.Last; i++ {
			source.Values = append(source.Values, fmt.Sprint(i))
		}
	}
	values := source.Values
	switch at := r.IntN(len(values) + 1); {
	case r.IntN(3) == 0:
		r.Shuffle(len(values), func(i, j int) { values[i], values[j] = values[j], values[i] })
	case r.IntN(2) == 0 && at < len(values):
		source.Values = slices.Delete(values, at, at+1)
	default:
		source.Values = slices.Insert(values, at, fmt.Sprint(r.IntN(8)))
	}
}

// version is a workflow's jobs by step, as a client has listed them.
type version struct {
	spec *messages.Workflow
	jobs map[string][]*messages.Job
	// ranNothing says that it was cancelled before any job was placed, perhaps while it was finding those that it keeps.
	ranNothing bool
	// knobs holds the variable that was set later, as each job really had it. The spec is from before that.
	knobs map[*messages.Job]string
}

func (s *scene) versionOf(id int64) version {
	stored := call(s, &messages.GetWorkflowRequest{Workflow: ref(id), WithSpec: true})
	v := version{spec: cmp.Or(stored.SubmittedSpec, stored.Spec), jobs: map[string][]*messages.Job{}, knobs: map[*messages.Job]string{}, ranNothing: stored.Status.State != succeeded}
	for _, job := range s.jobs(id) {
		v.jobs[job.Step] = append(v.jobs[job.Step], job)
		v.ranNothing = v.ranNothing && len(job.Attempts) == 0
		for _, r := range s.ran {
			if stored.SubmittedSpec != nil && r.Workflow == id && r.Step == job.Step && int64(r.Index) == job.Index {
				v.knobs[job] = knobOf(r)
			}
		}
	}
	return v
}

func (v version) step(name string) *messages.Step {
	return v.spec.Steps[slices.IndexFunc(v.spec.Steps, func(step *messages.Step) bool { return step.Name == name })]
}

// work describes what a job runs. No edit changes a step's command, so its items stand for that.
func (v version) work(step *messages.Step, job *messages.Job) string {
	var stdin []byte
	for _, name := range slices.Concat(step.Gather, step.GatherAny) {
		for _, gathered := range v.jobs[name] {
			if _, text, _ := wire.UnpackValue(gathered.Result); gathered.State == succeeded {
				stdin = append(stdin, text...)
			}
		}
	}
	var values []string
	for _, param := range job.Params {
		values = append(values, param.Value)
	}
	return fmt.Sprintf("%q %v %q", values, step.Env, stdin)
}

// successes counts the jobs of a step that succeeded, by what they ran.
func (v version) successes(name string) map[string]int {
	counts := map[string]int{}
	for _, job := range v.jobs[name] {
		if job.State == succeeded {
			counts[v.work(v.step(name), job)+v.knobs[job]]++
		}
	}
	return counts
}

func (v version) isRead(step *messages.Step) bool {
	return step.Capture || step.Resident || slices.ContainsFunc(v.spec.Steps, func(other *messages.Step) bool {
		return other.Each.GetFrom() == step.Name || slices.Contains(slices.Concat(other.Gather, other.GatherAny), step.Name)
	})
}

func isKept(job *messages.Job) bool { return job.Reused && len(job.Attempts) == 0 }

func parentsByStep(step *messages.Step) []string {
	parents := slices.Concat(step.After, step.AfterAny, step.Gather, step.GatherAny)
	if from := step.Each.GetFrom(); from != "" {
		parents = append(parents, from)
	}
	return parents
}

// keptWhole reports whether all jobs of these steps, and of all above them, were kept.
func (v version) keptWhole(names []string) bool {
	return !slices.ContainsFunc(names, func(name string) bool {
		step := v.step(name)
		anyRan := slices.ContainsFunc(v.jobs[name], func(job *messages.Job) bool { return !isKept(job) })
		return anyRan || !v.keptWhole(slices.Concat(parentsByStep(step), step.Each.GetFollow()))
	})
}

// lacksResultsOf reports whether a step is read for the first time, or is behind an empty one that is. Such a step counts as
// having run, though it has no job to show for that.
func (v version) lacksResultsOf(last version, step *messages.Step) bool {
	isReadAnew := func(step *messages.Step) bool { return v.isRead(step) && !last.isRead(last.step(step.Name)) }
	var isBehindOne func(step *messages.Step) bool
	isBehindOne = func(step *messages.Step) bool {
		return slices.ContainsFunc(slices.Concat(parentsByStep(step), step.Each.GetFollow()), func(name string) bool {
			return len(v.jobs[name]) == 0 && isReadAnew(v.step(name)) || isBehindOne(v.step(name))
		})
	}
	return isReadAnew(step) || isBehindOne(step)
}

// followsOnlyKept reports whether the jobs that a job follows were kept.
func (v version) followsOnlyKept(step *messages.Step, index int64) bool {
	perJob := int64(max(1, step.ItemsPerJob))
	for _, name := range step.Each.GetFollow() {
		jobs, parentPerJob := v.jobs[name], int64(max(1, v.step(name).ItemsPerJob))
		for item := (index - 1) * perJob; item < index*perJob && item/parentPerJob < int64(len(jobs)); item++ {
			if !isKept(jobs[item/parentPerJob]) {
				return false
			}
		}
	}
	return true
}

// update is a workflow that has been submitted as a random edit of another.
type update struct {
	id   int64
	spec *messages.Workflow
	// earlier holds the workflow that it updates and, while that may be an update that was cut short, those before it.
	earlier []version
}

// randomUpdate ends a workflow, and submits an edit of it as its update.
func (s *scene) randomUpdate(id int64, spec *messages.Workflow) *update {
	s.cancel(id)
	s.wait(id)
	u := &update{spec: editAtRandom(s.Rand(), spec)}
	u.spec.Updates = id
	for before := id; before != 0; {
		v := s.versionOf(before)
		u.earlier = append(u.earlier, v)
		before = 0
		if v.ranNothing {
			before = v.spec.Updates
		}
	}
	u.id = s.submitWorkflow(u.spec)
	return u
}

// check demands that every kept job stands for an earlier success of the same work, with nothing run above it. Unless the
// update was disturbed, it also demands that no such job ran.
func (u *update) check(s *scene) {
	status := s.wait(u.id)
	now, last := s.versionOf(u.id), u.earlier[0]
	undisturbed := !now.ranNothing && status.Notices == nil && status.RetriedAt == nil && s.status(u.spec.Updates).RetriedAt == nil
	for _, step := range u.spec.Steps {
		kept, hindered, ran := map[string]int{}, map[string]int{}, map[string]int{}
		nothingRanAbove := now.keptWhole(parentsByStep(step))
		for _, job := range now.jobs[step.Name] {
			work := now.work(step, job)
			switch free := nothingRanAbove && now.followsOnlyKept(step, job.Index); {
			case isKept(job):
				require.True(s, free, "job %d of %s was kept, though something ran above it", job.Index, step.Name)
				require.Equal(s, now.isRead(step), len(job.Result) > 0, "the result of job %d of %s", job.Index, step.Name)
				kept[work]++
				s.seen.note(sawKeptByUpdate)
			case free:
				ran[work]++
			default:
				hindered[work]++
			}
		}
		for work, count := range kept {
			enough := func(v version) bool { return v.successes(step.Name)[work] >= count }
			require.True(s, slices.ContainsFunc(u.earlier, enough), "%s kept %d jobs with %s, and fewer had succeeded", step.Name, count, work)
		}
		if !undisturbed || now.lacksResultsOf(last, step) || step.Gang != nil {
			continue
		}
		before := last.successes(step.Name)
		for work := range ran {
			require.LessOrEqual(s, before[work], kept[work]+hindered[work], "%s did not keep a job with %s", step.Name, work)
		}
	}
}

func randomPipelineWithoutFiles(r *rand.Rand) *messages.Workflow {
	w := &messages.Workflow{}
	for i := range 1 + r.IntN(6) {
		step := batch(fmt.Sprint("s", i), 1+r.Int64N(6), time.Millisecond)
		for _, parent := range w.Steps {
			switch r.IntN(12) {
			case 0:
				step.After = append(step.After, parent.Name)
			case 1:
				step.AfterAny = append(step.AfterAny, parent.Name)
			case 2:
				step.Gather = append(step.Gather, parent.Name)
			case 3:
				step.GatherAny = append(step.GatherAny, parent.Name)
			case 4:
				step.Each = &messages.Each{From: parent.Name}
			case 5, 6, 7, 8:
				if parent.Each != nil {
					step.Each = &messages.Each{Follow: []string{parent.Name}}
				}
			}
		}
		if step.Each != nil && r.IntN(6) == 0 {
			step.ItemsPerJob = 2
		}
		w.Steps = append(w.Steps, step)
	}
	return w
}

func TestChainsOfRandomUpdatesKeepExactlyWhatTheyMay(t *testing.T) {
	testkit.Explore(t, seeds.Count(150), func(sim *testkit.Sim) {
		r, s := sim.Rand(), newScene(sim, testkit.Workers(2))
		failing := r.Float64() / 6
		s.behave = func(testkit.Command) testkit.Exit {
			if r.Float64() < failing {
				return testkit.Exit{Code: 1}
			}
			return testkit.Exit{Stdout: fmt.Sprintln(r.IntN(4))}
		}
		spec := randomPipelineWithoutFiles(r)
		id := s.submitWorkflow(spec)
		s.wait(id)
		for range 4 {
			u := s.randomUpdate(id, spec)
			s.Advance(time.Duration(r.Int64N(int64(5 * time.Millisecond))))
			switch r.IntN(8) {
			case 0:
				s.RestartLeader()
			case 1:
				s.cancel(u.id)
			case 2:
				s.cancel(u.id)
				s.wait(u.id)
				s.retry(u.id)
			}
			u.check(s)
			id, spec = u.id, u.spec
		}
	})
}
