package actors_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/actors/testdata/seeds"
	"github.com/muster/muster/cluster"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/testkit"
)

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

// randomWork is one seed's work: random graphs on a random pool, with the features of its mix, under chaos. The testkit checks
// the promises. This adds that no job starts before what it is after has ended, that each job of a map gives the result of
// its own input, and that an update keeps exactly what it may.
type randomWork struct {
	*scene
	mix
	machines []testkit.Machine
	settings *messages.Settings
	disk     *testkit.Disk
	// ids lists the random workflows, and retried those of which jobs may have run again.
	ids     []int64
	retried map[int64]bool
	// checks are called when all has been submitted, and reruns when all has ended.
	checks, reruns []func()
}

func mixedScenario(sim *testkit.Sim) { newRandomWork(sim).play() }

func newRandomWork(sim *testkit.Sim) *randomWork {
	r := sim.Rand()
	w := &randomWork{mix: randomMix(r), machines: randomMachines(r), disk: sim.NewDisk(), retried: map[int64]bool{}}
	if w.lifetimes {
		addRandomLifetimes(r, w.machines)
	}
	w.settings = &messages.Settings{Share: messages.Share(r.IntN(4)), MaxTransfers: []int32{0, 0, 1, 5}[r.IntN(4)]}
	w.scene = newScene(sim, testkit.Machines(w.machines...), testkit.Settings(w.settings), testkit.Funcs(nap, parentOfNaps),
		testkit.SharedDisk(w.disk), testkit.FileRate([]int64{100 << 10, 100 << 20}[r.IntN(2)]),
		testkit.OnAttempt(func(event *messages.JobEvent) { w.seen.noteAttempt(event, w.specs[event.Workflow]) }))
	if r.IntN(3) == 0 {
		w.AddWorker(oldMachine)
	}
	w.addLastingTwins(w.machines)
	exitOf := w.randomExits()
	w.behave = func(c testkit.Command) testkit.Exit {
		w.seen.noteCommand(c, w.specs[c.Workflow])
		number := slices.Index(w.Workers(), c.Worker)
		w.seen.noteIf(number < len(w.machines) && w.machines[number].TimeLimit > 0, sawTimeLimit)
		return exitOf(c)
	}
	return w
}

// randomExits draws how the commands of a seed behave.
func (w *randomWork) randomExits() func(testkit.Command) testkit.Exit {
	r := w.Rand()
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
	return func(c testkit.Command) testkit.Exit {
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
		if w.staging && r.IntN(2) == 0 {
			exit.Writes = writesOfItsOwn(r, c)
		}
		exit.NoDirectory = machineLacks(c, "the directory of "+c.Step)
		exit.NoProgram = machineLacks(c, c.Args[0])
		return exit
	}
}

func (w *randomWork) play() {
	r := w.Rand()
	if r.IntN(8) > 0 {
		w.Chaos(chaosLasts)
	}
	if r.IntN(3) == 0 {
		w.checks = append(w.checks, w.longJobs())
	}
	if w.steers && r.IntN(2) == 0 {
		w.steerUnevenJobs()
	}
	for range 1 + r.IntN(8) {
		w.addSideWork()
		w.act()
		for w.steers && r.IntN(4) > 0 {
			id := w.recentWorkflow()
			w.steerAtRandom(steering{id: id, spec: w.specs[id], machines: w.machines, retried: w.retried})
		}
		w.letTimePass()
	}
	if w.steers {
		w.unpauseAll(w.ids)
	}
	w.checkAll()
}

// recentWorkflow gives the latest in most cases, since that is the most likely to be live.
func (w *randomWork) recentWorkflow() int64 {
	r := w.Rand()
	return w.ids[len(w.ids)-1-r.IntN(len(w.ids))*r.IntN(2)]
}

// addSideWork may start work that is not a random graph.
func (w *randomWork) addSideWork() {
	r := w.Rand()
	if w.schedules {
		w.randomScheduleChange(w.mix, w.disk)
	}
	if r.IntN(10) == 0 {
		w.randomNaps(30)
	}
	if r.IntN(8) == 0 {
		w.checks = append(w.checks, w.randomMap())
	}
	if w.residents && r.IntN(4) == 0 {
		w.checks = append(w.checks, w.randomResidentMap())
	}
	if w.children && r.IntN(3) == 0 {
		w.checks = append(w.checks, w.randomParents(w.mix))
	}
}

// act submits a random workflow, or updates, cancels or retries an earlier one.
func (w *randomWork) act() {
	r := w.Rand()
	if len(w.ids) == 0 || r.IntN(2) == 0 {
		w.submitAtRandom()
		return
	}
	switch id := w.ids[r.IntN(len(w.ids))]; {
	case r.IntN(3) == 0 && !hasOutputs(w.specs[id]) && !w.specs[id].Stage:
		update := w.randomUpdate(id, w.specs[id])
		w.ids = append(w.ids, update.id)
		w.checks = append(w.checks, func() { update.check(w.scene) })
	case r.IntN(2) == 0:
		w.cancel(id)
	default:
		w.retried[id] = true
		if _, err := messages.Call(w.Context(), w.Pool, &messages.RetryRequest{Workflow: ref(id)}); err != nil {
			require.ErrorContains(w, err, "retry that one first")
		}
	}
}

func (w *randomWork) submitAtRandom() {
	r := w.Rand()
	spec := randomWorkflow(r, w.machines, w.mix)
	if w.limits {
		addRandomLimits(r, spec)
	}
	if w.ladders {
		addRandomLadders(r, spec)
	}
	if w.weights {
		spec.Weight = []float64{0, 0.001, 0.5, 3, 1000}[r.IntN(5)]
	}
	if len(w.ids) > 0 && r.IntN(5) == 0 {
		spec.After = []int64{w.ids[r.IntN(len(w.ids))]}
	}
	if r.IntN(5) == 0 {
		w.addRandomDelay(spec)
	}
	// Some workflows of a seed that stages are not staged, so that staged jobs also meet reuse in place and updates.
	staged := w.staging && r.IntN(4) > 0
	if staged || r.IntN(4) == 0 {
		project := fmt.Sprint("/project", len(w.ids))
		addRandomFiles(r, spec, w.disk, project)
		if staged {
			stageAtRandom(r, spec, w.disk, project)
		}
		w.reruns = append(w.reruns, func() { w.runAgain(spec, w.disk, project) })
	}
	if w.residents {
		addRandomResidents(r, spec)
	}
	if w.settings.Share == messages.Share_SHARE_USER {
		w.submitter = []string{"", "ann@lab1", "ann@lab2", "bo"}[r.IntN(4)]
	}
	w.ids = append(w.ids, w.submitWorkflow(spec))
}

// letTimePass may read in the meantime, after a while that is often short enough for quick jobs to be waiting still.
func (w *randomWork) letTimePass() {
	r := w.Rand()
	if r.IntN(2) == 0 {
		w.Advance(time.Duration(r.Int64N(int64(time.Microsecond << r.IntN(22)))))
		w.readAtRandom(w.recentWorkflow())
	}
	w.Advance(time.Duration(r.ExpFloat64() * r.Float64() * float64(15*time.Second)))
}

func (w *randomWork) checkAll() {
	for _, check := range w.checks {
		check()
	}
	for _, id := range w.ids {
		w.wait(id)
		if !w.retried[id] {
			checkOrder(w.scene, id, w.specs[id])
		}
		checkSharing(w.scene, id, w.specs[id])
	}
	if w.Rand().IntN(8) == 0 {
		// Reuse must outlast the workflow that it is from.
		call(w.scene, &messages.ForgetRequest{Id: w.recentWorkflow()})
	}
	for _, rerun := range w.reruns {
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

// With -v this also says how often each feature occurred. Each must, if no seed of the usual ones was left out.
func TestRandomWorkKeepsThePromisesUnderChaos(t *testing.T) {
	const usual = 300
	var counted census
	seeds.Spread(t, usual, func(sim *testkit.Sim) {
		work := newRandomWork(sim)
		work.play()
		counted.add(work.seen)
	})
	if t.Failed() {
		return
	}
	t.Log(&counted)
	if counted.seeds >= usual {
		counted.demandAll(t)
	}
}

func TestRandomWorkKeepsThePromisesWithAllTimeVirtual(t *testing.T) {
	testkit.Check(t, seeds.Count(50), mixedScenario)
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
	for range seeds.Count(100) {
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
		testkit.Explore(t, seeds.Count(30), func(sim *testkit.Sim) {
			mixedScenario(sim)
			hashes[i] = append(hashes[i], sim.TraceHash())
		})
	}
	require.Equal(t, hashes[0], hashes[1])
}
