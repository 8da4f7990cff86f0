package actors_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/cluster"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/testkit"
)

func randomMachines(r *rand.Rand) (machines []testkit.Machine) {
	for range 1 + r.IntN(4) {
		machines = append(machines, testkit.Machine{
			CPUs: float64(int(1) << r.IntN(4)), Memory: int64(1+r.IntN(8)) << 30, GPUs: r.IntN(3), Labels: map[string]string{"rack": fmt.Sprint(r.IntN(2))},
		})
		m := &machines[len(machines)-1]
		if len(machines) > 1 && r.IntN(6) == 0 {
			m.CPUs = 0.5
		}
		m.MIGInstances = r.IntN(2) * r.IntN(m.GPUs+1)
		if r.IntN(4) == 0 {
			m.Lacks = []string{"runs"}
		}
		if r.IntN(3) > 0 {
			m.Env = map[string]string{"SITE": "/site"}
		}
	}
	return machines
}

// randomNeeds gives needs that one of the machines can meet.
func randomNeeds(r *rand.Rand, machines []testkit.Machine) *messages.Needs {
	m := machines[r.IntN(len(machines))]
	n := cpus([]float64{0, 0.5, 1, 1, 1, m.CPUs}[r.IntN(6)])
	if n.GetCpus() == 1 && (m.CPUs < 1 || r.IntN(2) == 0) {
		n.Cpus = nil
	}
	if r.IntN(3) == 0 {
		n.Memory = proto.Int64(r.Int64N(m.Memory + 1))
	}
	if m.GPUs > 0 && r.IntN(3) == 0 {
		n.Gpus = proto.Float64([]float64{0.25, 0.5, 1, float64(max(1, m.GPUs-m.MIGInstances))}[r.IntN(4)])
	}
	if r.IntN(5) == 0 {
		n.Where = m.Labels
	}
	return n
}

func randomWorkflow(r *rand.Rand, machines []testkit.Machine) *messages.Workflow {
	w := &messages.Workflow{}
	// Most workflows follow nothing, because one that does rules out a server of the first release.
	flows := r.IntN(3) == 0
	delays := r.IntN(3) == 0
	for i := range 1 + r.IntN(6) {
		takes := []time.Duration{time.Millisecond, 5 * time.Millisecond, time.Second, 8 * time.Second, 30 * time.Second}[r.IntN(5)]
		jobs := int64(1 + r.IntN(6))
		if takes < time.Second && r.IntN(2) == 0 {
			jobs = 80
		}
		step := batch(fmt.Sprint("s", i), jobs, takes, needs(randomNeeds(r, machines)), retries(r.Int32N(3)))
		step.Priority, step.Exclusive, step.MaxParallel = r.Int32N(3), r.IntN(8) == 0, r.Int32N(4)*r.Int32N(2)
		if delays && r.IntN(2) == 0 {
			step.RetryDelay = &messages.RetryDelay{First: dur(time.Millisecond << r.IntN(15)), Max: dur(time.Minute)}
		}
		if r.IntN(8) == 0 {
			step.MaxFails = 1 + r.Int64N(2)
		}
		if jobs > 1 && r.IntN(6) == 0 {
			step.Run = []string{"./{}"}
		}
		if r.IntN(8) == 0 {
			step.Timeout = dur(5 * time.Second)
		}
		if r.IntN(4) == 0 {
			step.Linger = dur(time.Second)
		}
		if r.IntN(6) == 0 {
			step.Candidates = []*messages.Candidate{{Needs: cpus(99)}, {}}
		}
		for j := range i {
			switch parent := fmt.Sprint("s", j); r.IntN(10) {
			case 0, 1:
				step.After = append(step.After, parent)
			case 2:
				step.AfterAny = append(step.AfterAny, parent)
			case 3:
				step.Gather = append(step.Gather, parent)
			case 4:
				if takes < time.Second {
					step.Each = &messages.Each{From: parent}
				}
			}
		}
		if r.IntN(5) == 0 {
			step.Each, step.Candidates, step.MaxFails, step.MaxParallel, step.Needs = nil, nil, 0, 0, cpus(0.5)
			step.Run = []string{step.Name}
			step.Gang = &messages.Gang{Size: 1 + r.Int32N(int32(len(machines))), Spread: r.IntN(2) == 0, Torchrun: r.IntN(2) == 0}
			if !slices.ContainsFunc(machines, func(m testkit.Machine) bool { return m.GPUs == 0 }) {
				step.Needs.Gpus = proto.Float64([]float64{0, 0.5, 1}[r.IntN(3)])
			}
			if r.IntN(2) == 0 {
				step.Gang.AllowedFailures = proto.Int32(r.Int32N(2))
			}
		}
		if flows {
			addRandomFlow(r, w, step)
		}
		if step.Each != nil && r.IntN(5) == 0 {
			step.ItemsPerJob = 2 + r.Int32N(2)
		}
		if r.IntN(8) == 0 {
			step.Bash, step.Run = step.Run[0], nil
		}
		if r.IntN(8) == 0 {
			step.ExpandedEnv = map[string]string{"OUT": "$SITE/$MUSTER_SLOT"}
		}
		w.Steps = append(w.Steps, step)
	}
	return w
}

// addRandomFlow may make the next step of a workflow follow earlier ones, or gather their survivors.
func addRandomFlow(r *rand.Rand, w *messages.Workflow, step *messages.Step) {
	if len(w.Steps) == 0 {
		return
	}
	pick := func() *messages.Step { return w.Steps[r.IntN(len(w.Steps))] }
	for r.IntN(3) == 0 {
		step.GatherAny = append(step.GatherAny, pick().Name)
	}
	var itemsOf func(*messages.Step) *messages.Each
	itemsOf = func(s *messages.Step) *messages.Each {
		if followed := s.Each.GetFollow(); len(followed) > 0 {
			return itemsOf(w.Steps[slices.IndexFunc(w.Steps, func(other *messages.Step) bool { return other.Name == followed[0] })])
		}
		return s.Each
	}
	first := pick()
	if first.Each == nil || step.Gang != nil || r.IntN(4) == 0 {
		return
	}
	step.Each = &messages.Each{Follow: []string{first.Name}}
	for _, other := range w.Steps {
		if proto.Equal(itemsOf(other), itemsOf(first)) && r.IntN(2) == 0 {
			step.Each.Follow = append(step.Each.Follow, other.Name)
		}
	}
}

// randomMap maps nap over inputs that all differ, so that no job can get another's input or result unnoticed. It
// returns a function that waits for the results and checks them.
func (s *scene) randomMap() (check func()) {
	r := s.Rand()
	inputs := make([]time.Duration, 2+r.IntN(60))
	for i := range inputs {
		inputs[i] = []time.Duration{blink, time.Millisecond}[r.IntN(2)] + time.Duration(i)
	}
	naps, err := nap.Map(s.Context(), s.Pool, inputs, cluster.CPUs([]float64{0, 0.5, 1}[r.IntN(3)]))
	require.NoError(s, err)
	return func() {
		seen := 0
		err := naps.Each(s.Context(), func(i int, result time.Duration, err error) error {
			if err == nil {
				require.Equal(s, inputs[i], result, "job %d of workflow %d has the result of another input", i+1, naps.ID())
				seen++
			}
			return nil
		})
		if err == nil {
			require.Equal(s, len(inputs), seen)
		} else {
			// Chaos may rightly fail a job.
			require.ErrorAs(s, err, new(*cluster.Failure))
		}
	}
}

// longJobs submits jobs that outlast the chaos, and returns a function that cancels them after a random while and
// perhaps a pause of the leader. Most other jobs have ended before a fault or a cancellation could show that they were
// wrongly given up, or never told to stop.
func (s *scene) longJobs() (cancel func()) {
	r := s.Rand()
	id := s.submit(batch("long", 1+r.Int64N(4), chaosLasts+time.Minute, needs(cpus(0))))
	return func() {
		if r.IntN(4) == 0 {
			s.pauseANewLeader()
		}
		s.Advance(time.Duration(r.Int64N(int64(chaosLasts))))
		s.cancel(id)
	}
}

// pauseANewLeader pauses a leader for longer than the workers' timeout, before they have found it. It then wakes with no
// heartbeats waiting to show that they are alive, which chaos seldom brings about.
func (s *scene) pauseANewLeader() {
	s.CrashLeader()
	// Meanwhile the workers come to dial less often.
	s.Advance(time.Second)
	s.StartLeader()
	s.Advance(10 * time.Millisecond)
	s.PauseLeader()
	s.Advance(20 * time.Second)
	s.ResumeLeader()
}

const chaosLasts = 2 * time.Minute

// mixedScenario runs random graphs on a random pool, with cancels, retries, long jobs, maps and bursts of quick functions,
// under chaos. The testkit checks the promises; this adds that no job starts before what it is after has ended, and
// that each job of a map gives the result of its own input.
func mixedScenario(sim *testkit.Sim) {
	r := sim.Rand()
	machines := randomMachines(r)
	if r.IntN(4) == 0 {
		addRandomLifetimes(r, machines)
	}
	settings := &messages.Settings{Share: messages.Share(r.IntN(4)), MaxTransfers: []int32{0, 0, 1, 5}[r.IntN(4)]}
	specs, retried := map[int64]*messages.Workflow{}, map[int64]bool{}
	disk := sim.NewDisk()
	s := newScene(sim, testkit.Machines(machines...), testkit.Settings(settings), testkit.Funcs(nap), testkit.SharedDisk(disk),
		testkit.FileRate([]int64{100 << 10, 100 << 20}[r.IntN(2)]))
	if r.IntN(3) == 0 {
		s.AddWorker(oldMachine)
	}
	s.addLastingTwins(machines)
	failing := r.Float64() * r.Float64() / 2
	// A machine that lacks a step's directory or a program does so for the whole run, or until it is mended.
	lacking, lacks := []float64{0, 0, 0.2, 0.7}[r.IntN(4)], map[string]bool{}
	machineLacks := func(c testkit.Command, what string) bool {
		key := c.Worker.Name() + " " + what
		if _, known := lacks[key]; !known || r.IntN(50) == 0 {
			lacks[key] = r.Float64() < lacking/2
		}
		return lacks[key]
	}
	// Only the results of jobs that print nothing travel in runs.
	quiet := r.IntN(4) == 0
	// Most runs stage nothing, because that rules out a server of the first release.
	staging := r.IntN(4) == 0
	s.behave = func(c testkit.Command) testkit.Exit {
		exit := testkit.Exit{Stdout: []string{"", "a\n", "a\nb\n"}[r.IntN(3)], IgnoresTerm: r.IntN(4) == 0}
		if quiet {
			exit.Stdout = ""
		}
		if r.Float64() < failing {
			exit.Code = 1
		}
		if r.IntN(10) == 0 {
			exit.Leftover = &testkit.Leftover{Program: "daemon", After: []time.Duration{time.Millisecond, testkit.Forever}[r.IntN(2)]}
		}
		exit.Memory = randomMemoryUse(r)
		if c.Program > 0 {
			behaveAsResident(r, c, &exit)
		}
		if staging && r.IntN(2) == 0 {
			exit.Writes = writesOfItsOwn(r, c)
		}
		exit.NoDirectory = machineLacks(c, "the directory of "+c.Step)
		exit.NoProgram = machineLacks(c, c.Args[0])
		return exit
	}
	if r.IntN(8) > 0 {
		s.Chaos(chaosLasts)
	}
	var afterwards, reruns []func()
	if r.IntN(3) == 0 {
		afterwards = append(afterwards, s.longJobs())
	}
	// Most runs have no schedule, because one rules out a server of the first release.
	scheduling := r.IntN(5) == 0
	limited := r.IntN(3) == 0
	// Most runs steer nothing, because that too rules out a server of the first release.
	steered := r.IntN(3) == 0
	climbing, weighed := r.IntN(4) == 0, r.IntN(4) == 0
	residing := r.IntN(4) == 0
	if steered && r.IntN(2) == 0 {
		s.steerUnevenJobs()
	}
	var ids []int64
	for range 1 + r.IntN(8) {
		if scheduling {
			s.randomScheduleChange()
		}
		if r.IntN(10) == 0 {
			s.randomNaps(30)
		}
		if r.IntN(8) == 0 {
			afterwards = append(afterwards, s.randomMap())
		}
		if residing && r.IntN(4) == 0 {
			afterwards = append(afterwards, s.randomResidentMap())
		}
		var id int64
		if len(ids) > 0 {
			id = ids[r.IntN(len(ids))]
		}
		switch {
		case len(specs) == 0 || r.IntN(2) == 0:
			w := randomWorkflow(r, machines)
			if limited {
				addRandomLimits(r, w)
			}
			if climbing {
				addRandomLadders(r, w)
			}
			if weighed {
				w.Weight = []float64{0, 0.001, 0.5, 3, 1000}[r.IntN(5)]
			}
			if len(specs) > 0 && r.IntN(5) == 0 {
				w.After = []int64{id}
			}
			if r.IntN(5) == 0 {
				s.addRandomDelay(w)
			}
			if project := fmt.Sprint("/project", len(ids)); staging || r.IntN(4) == 0 {
				addRandomFiles(r, w, disk, project)
				if staging {
					stageAtRandom(r, w, disk, project)
				}
				reruns = append(reruns, func() { s.runAgain(w, disk, project) })
			}
			if residing {
				addRandomResidents(r, w)
			}
			if settings.Share == messages.Share_SHARE_USER {
				s.submitter = []string{"", "ann@lab1", "ann@lab2", "bo"}[r.IntN(4)]
			}
			id = s.submitWorkflow(w)
			ids = append(ids, id)
			specs[id] = w
		case r.IntN(3) == 0 && !hasOutputs(specs[id]) && !specs[id].Stage:
			update := s.randomUpdate(id, specs[id])
			ids = append(ids, update.id)
			specs[update.id] = update.spec
			afterwards = append(afterwards, func() { update.check(s) })
		case r.IntN(2) == 0:
			s.cancel(id)
		default:
			retried[id] = true
			if _, err := messages.Call(s.Context(), s.Pool, &messages.RetryRequest{Workflow: ref(id)}); err != nil {
				require.ErrorContains(s, err, "retry that one first")
			}
		}
		for steered && r.IntN(4) > 0 {
			id := ids[len(ids)-1-r.IntN(len(ids))*r.IntN(2)]
			s.steerAtRandom(steering{id: id, spec: specs[id], machines: machines, retried: retried})
		}
		s.Advance(time.Duration(r.ExpFloat64() * r.Float64() * float64(15*time.Second)))
	}
	if steered {
		s.unpauseAll(ids)
	}
	for _, finish := range afterwards {
		finish()
	}
	for _, id := range ids {
		s.wait(id)
		if !retried[id] {
			checkOrder(s, id, specs[id])
		}
		checkSharing(s, id, specs[id])
	}
	for _, rerun := range reruns {
		rerun()
	}
}

func checkOrder(s *scene, id int64, spec *messages.Workflow) {
	ended, steps := map[string]int64{}, s.steps(id)
	for _, job := range s.jobs(id) {
		for _, attempt := range job.Attempts {
			ended[job.Step] = max(ended[job.Step], attempt.EndedUnixNano)
		}
	}
	start := s.Now().Add(-s.Elapsed())
	for _, step := range spec.Steps {
		required := append(append([]string{step.Each.GetFrom()}, step.After...), step.Gather...)
		for _, run := range s.runsOf(step.Name) {
			for i, parent := range slices.Concat(required, step.AfterAny, step.GatherAny) {
				if run.Workflow == id && parent != "" {
					require.GreaterOrEqual(s, start.Add(run.at).UnixNano(), ended[parent], "%s started before %s ended", step.Name, parent)
					require.True(s, i >= len(required) || steps[parent].State == succeeded, "%s ran though %s did not succeed", step.Name, parent)
				}
			}
		}
	}
}

func TestRandomWorkKeepsThePromisesUnderChaos(t *testing.T) {
	testkit.Explore(t, 300, mixedScenario)
}

func TestRandomWorkKeepsThePromisesWithAllTimeVirtual(t *testing.T) {
	testkit.Check(t, 50, mixedScenario)
}

func TestOneSeedGivesOneTrace(t *testing.T) {
	trace := func(seed uint64) (hash string) {
		require.NoError(t, testkit.Run(seed, func(sim *testkit.Sim) {
			s := newScene(sim, testkit.Workers(3))
			s.Chaos(20 * time.Second)
			doomed := s.submit(batch("doomed", 9, 4*time.Second))
			id := s.submit(batch("first", 12, time.Second), batch("second", 40, time.Millisecond, after("first")))
			s.Advance(5 * time.Second)
			s.cancel(doomed)
			s.wait(id)
			hash = s.TraceHash()
		}))
		return hash
	}
	first, others := trace(1), map[string]bool{}
	for range 100 {
		require.Equal(t, first, trace(1))
	}
	for seed := range uint64(10) {
		others[trace(seed+1)] = true
	}
	require.Len(t, others, 10)
}

func TestRandomWorkReplaysFromItsSeed(t *testing.T) {
	var hashes [2][]string
	for i := range hashes {
		testkit.Explore(t, 30, func(sim *testkit.Sim) {
			mixedScenario(sim)
			hashes[i] = append(hashes[i], sim.TraceHash())
		})
	}
	require.Equal(t, hashes[0], hashes[1])
}
