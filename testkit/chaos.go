package testkit

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"time"
)

// chaos is what a run knows of the faults that [Pool.Chaos] draws. They are numbered from 1 as they are drawn, and each
// has chance of its own, so that leaving one out changes no other.
type chaos struct {
	calls, drawn int
	// only, unless it is nil, lists the numbers of the faults that may strike.
	only   []int
	struck []fault
}

// fault is one that has struck.
type fault struct {
	number int
	at     time.Duration
	story  string
}

func (c *chaos) draw() (number int, kept bool) {
	c.drawn++
	return c.drawn, c.only == nil || slices.Contains(c.only, c.drawn)
}

// Chaos injects faults of every kind at random for d of virtual time, and heals them at the end. It
// returns at once. Each seed draws its own kinds and pace, as a fault can hide what another would show.
// A run that fails is run again with fewer of these faults, to find those that matter.
//
// If no job has been placed yet, the pool may also start out with a server of the first release, which is upgraded at
// some point or never.
//
// Chaos is real: a job that loses its worker too often fails.
func (p *Pool) Chaos(d time.Duration) {
	s := p.sim
	s.enter()
	random := rand.New(rand.NewPCG(s.seed, uint64(firstChaosStream+s.chaos.calls)))
	s.chaos.calls++
	storm := storm{pool: p, healings: p.healings}
	if random.IntN(2) == 0 {
		storm.plan(random, func(st strike) string { return st.keepAServerOld(d) })()
	}

	kinds := slices.Clone(faultKinds)
	random.Shuffle(len(kinds), func(i, j int) { kinds[i], kinds[j] = kinds[j], kinds[i] })
	kinds = kinds[:1+random.IntN(1+random.IntN(len(kinds)))]
	pace := float64(d) / float64(3+random.IntN(15))
	for at := random.Float64() * random.Float64() * pace; at < float64(d); at += 1 + random.ExpFloat64()*pace {
		kind := &kinds[random.IntN(len(kinds))]
		if kind.most > 0 {
			kind.most--
			storm.later(time.Duration(at), storm.plan(random, kind.inflict))
		}
	}
	storm.later(d, p.Heal)
}

// storm is one call of Chaos.
type storm struct {
	pool     *Pool
	healings int
}

// later calls f after d, unless the pool has been healed by then.
func (st storm) later(d time.Duration, f func()) {
	st.pool.sim.after(d, func() {
		if st.pool.healings == st.healings {
			f()
		}
	})
}

// plan draws a fault, and gives the call that inflicts it unless the run is to leave it out.
func (st storm) plan(random *rand.Rand, inflict func(strike) string) func() {
	s := st.pool.sim
	own := rand.New(rand.NewPCG(random.Uint64(), 0))
	number, kept := s.chaos.draw()
	return func() {
		if !kept {
			return
		}
		if story := inflict(strike{st, own}); story != "" {
			s.chaos.struck = append(s.chaos.struck, fault{number, s.clock.elapsed, story})
		}
	}
}

// strike is one fault of a storm. Its methods inflict it and say what they did, or give "" if they could do nothing.
type strike struct {
	storm
	random *rand.Rand
}

type faultKind struct {
	inflict func(strike) string
	// most is how often one storm may draw it.
	most int
}

const anyNumber = 1 << 30

var faultKinds = []faultKind{
	{onWorker("crashes", (*Worker).Crash, "starts again", (*Worker).Start), anyNumber},
	{onWorker("is paused", (*Worker).Pause, "resumes", (*Worker).Resume), anyNumber},
	{onWorker("is cut off", (*Worker).Partition, "can be reached again", (*Worker).Reconnect), anyNumber},
	{strike.shutDownWorker, anyNumber},
	{strike.panicWorker, anyNumber},
	{strike.crashLeader, anyNumber},
	{strike.pauseLeader, anyNumber},
	{strike.replacePausedLeader, anyNumber},
	{strike.pauseNewLeader, anyNumber},
	{onPool("the leader is replaced, and does not know", (*Pool).ReplaceLeader), anyNumber},
	{onPool("the leader restarts just before its next commit", (*Pool).CrashBeforeCommit), anyNumber},
	{onPool("the leader restarts just after its next commit", (*Pool).CrashAfterCommit), anyNumber},
	{strike.failCommits, anyNumber},
	{strike.spoilNetwork, anyNumber},
	// This one always costs a job a restart, of which it has only five.
	{onPool("the next worker on which a function returns restarts, before it has reported that", (*Pool).CrashAfterReturn), 2},
	// A third panic would rightly fail a workflow.
	{strike.panicLeader, 2},
}

func onPool(story string, inflict func(*Pool)) func(strike) string {
	return func(st strike) string {
		inflict(st.pool)
		return story
	}
}

func onWorker(begins string, begin func(*Worker), ends string, end func(*Worker)) func(strike) string {
	return func(st strike) string {
		w := st.anyWorker()
		if w == nil {
			return ""
		}
		begin(w)
		return fmt.Sprintf("%s %s, and %s at %s", w.Name(), begins, ends, st.afterOutage(func() { end(w) }))
	}
}

// shutDownWorker lets the worker's jobs finish in half of the cases, for a time that may or may not be enough.
func (st strike) shutDownWorker() string {
	if st.random.IntN(2) == 0 {
		return onWorker("shuts down", (*Worker).Shutdown, "starts again", (*Worker).Start)(st)
	}
	patience := 20 * time.Millisecond << st.random.IntN(12)
	shutDown := func(w *Worker) { w.ShutdownWithin(patience) }
	return onWorker(fmt.Sprint("shuts down within ", patience), shutDown, "starts again", (*Worker).Start)(st)
}

func (st strike) anyWorker() *Worker {
	if len(st.pool.workers) == 0 {
		return nil
	}
	return st.pool.workers[st.random.IntN(len(st.pool.workers))]
}

// after calls f about d from now, and gives that time in words.
func (st strike) after(d time.Duration, f func()) string {
	d = jitter(st.random, d)
	st.later(d, f)
	return inSeconds(st.pool.sim.clock.elapsed + d)
}

// afterOutage is after for a time from much shorter than a heartbeat to much longer than its timeout.
func (st strike) afterOutage(f func()) string {
	return st.after(20*time.Millisecond<<st.random.IntN(13), f)
}

func inSeconds(at time.Duration) string { return fmt.Sprintf("%.3fs", at.Seconds()) }

func (st strike) panicWorker() string {
	w := st.anyWorker()
	if w == nil {
		return ""
	}
	w.Panic()
	return w.Name() + " panics at its next message"
}

func (st strike) panicLeader() string {
	kinds := []ActorKind{LifecycleManager, Slave, Workflow, Job, Gang, CancellationObserver, Prorater, Journal, Admission, Retention, Timetable}
	kind := kinds[st.random.IntN(len(kinds))]
	st.pool.Panic(kind)
	return fmt.Sprintf("the next %s actor to get a message panics", kind)
}

func (st strike) crashLeader() string {
	st.pool.CrashLeader()
	return "the leader crashes, and another starts at " + st.afterOutage(st.pool.StartLeader)
}

func (st strike) pauseLeader() string {
	st.pool.PauseLeader()
	return "the leader is paused until " + st.afterOutage(st.pool.ResumeLeader)
}

func (st strike) replacePausedLeader() string {
	return st.pauseLeader() + ", and replaced at " + st.after(2*time.Second, st.pool.ReplaceLeader)
}

// pauseNewLeader pauses it before any worker has connected, so that when it wakes no heartbeats are waiting to show that
// the workers are alive.
func (st strike) pauseNewLeader() string {
	p := st.pool
	p.RestartLeader()
	from := st.after((p.latency+p.disk)<<st.random.IntN(4), p.PauseLeader)
	until := st.after(2*p.promises.timeout(), p.ResumeLeader)
	return fmt.Sprintf("the leader restarts, and is paused from %s to %s", from, until)
}

func (st strike) failCommits() string {
	n := 1 + st.random.IntN(3)
	st.pool.FailCommits(n)
	return fmt.Sprintf("%d of the next commits fail", n)
}

func (st strike) spoilNetwork() string {
	network := Network{Drop: st.random.Float64() / 4, Repeat: st.random.Float64() / 4, Delay: jitter(st.random, 3*time.Second)}
	st.pool.SetNetwork(network)
	until := st.afterOutage(func() { st.pool.SetNetwork(Network{}) })
	return fmt.Sprintf("the network drops %.0f%% of frames, repeats %.0f%% and delays them by up to %s, until %s",
		100*network.Drop, 100*network.Repeat, inSeconds(network.Delay), until)
}

// keepAServerOld usually upgrades it within d, so that work goes on across the change of the stored layout.
func (st strike) keepAServerOld(d time.Duration) string {
	p := st.pool
	if p.claimed {
		return ""
	}
	const story = "one server is of the first release"
	p.sim.Logf(story)
	p.oldServer = true
	if st.random.Float64() < 0.3 {
		return story
	}
	wait := d >> st.random.IntN(14)
	p.sim.after(wait, p.upgradeServers)
	return story + " until " + inSeconds(p.sim.clock.elapsed+wait)
}
