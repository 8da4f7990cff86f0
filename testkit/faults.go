package testkit

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/muster/muster/actors"
)

// ActorKind is one of Muster's kinds of actor on the leader.
type ActorKind string

// The kinds of actor that [Pool.Panic] takes.
const (
	LifecycleManager     ActorKind = "leader"
	Slave                ActorKind = "slave"
	Workflow             ActorKind = "workflow"
	Job                  ActorKind = "job"
	Gang                 ActorKind = "gang"
	CancellationObserver ActorKind = "observer"
	Prorater             ActorKind = "prorater"
	Journal              ActorKind = "journal"
	Admission            ActorKind = "admission"
	Retention            ActorKind = "retention"

	workerKind ActorKind = "worker"
)

// stepDown is how long a deposed leader that is running takes to notice.
const stepDown = time.Second

// StartLeader starts a leader, in a new term, if there is none.
func (p *Pool) StartLeader() {
	if p.leader != nil {
		return
	}
	p.term++
	n := p.newNode(fmt.Sprintf("leader %d", p.term))
	n.triggersBug = p.triggersBug
	l := &leader{node: n, store: p.newStore(n)}
	l.actors = actors.SpawnLeader(n.runtime(), actors.LeaderConfig{
		Store: l.store, Executor: &executor{pool: p, node: n}, Term: p.term, Settings: p.settings,
		ClaimFeature: p.claimFeature, GaveUp: func(error) { l.gaveUp = true },
	})
	l.pid = l.actors.PID()
	p.leader, p.disturbed = l, p.sim.Elapsed()
	p.sim.Logf("%s starts", n.name)
}

// newNode makes a process in which a panic that nobody asked for is a bug in Muster.
func (p *Pool) newNode(name string) *node {
	n := p.sim.newNode(name)
	n.onPanic = func(box *mailbox, reason any) {
		p.disturbed = p.sim.Elapsed()
		p.panics++
		if reason != injected {
			p.sim.Errorf("%s panicked: %v\n%s", box.name(), reason, box.stack)
		}
	}
	return n
}

// CrashLeader kills the leader. There is none until [Pool.StartLeader].
func (p *Pool) CrashLeader() {
	if l := p.leader; l != nil {
		p.sim.Logf("%s crashes", l.node.name)
		l.store.depose()
		l.kill()
		p.leader = nil
	}
}

func (l *leader) kill() {
	l.node.kill()
	for _, e := range l.ends {
		e.Stop(nil)
	}
}

// RestartLeader kills the leader and starts the next.
func (p *Pool) RestartLeader() {
	p.CrashLeader()
	p.StartLeader()
}

// PauseLeader freezes the leader, as SIGSTOP would, until [Pool.ResumeLeader].
func (p *Pool) PauseLeader() {
	if l := p.leader; l != nil {
		p.sim.Logf("%s is paused", l.node.name)
		l.node.pause(true)
	}
}

// ReplaceLeader has another server take over while the leader, paused or not, lives on. For a moment
// after it runs again, the old one believes that it still leads.
func (p *Pool) ReplaceLeader() {
	if l := p.leader; l != nil {
		p.sim.Logf("%s is deposed, and does not know", l.node.name)
		l.store.depose()
		p.leader, p.deposed = nil, append(p.deposed, l)
		p.retireDeposed()
	}
	p.StartLeader()
}

// ResumeLeader lets a paused leader run again, also one that has been replaced.
func (p *Pool) ResumeLeader() {
	for _, l := range append(p.deposed, p.leader) {
		if l != nil && l.node.paused {
			p.sim.Logf("%s resumes", l.node.name)
			p.disturbed = p.sim.Elapsed()
			l.node.pause(false)
		}
	}
	p.retireDeposed()
}

func (p *Pool) retireDeposed() {
	var paused []*leader
	for _, l := range p.deposed {
		if l.node.paused {
			paused = append(paused, l)
		} else {
			p.sim.After(stepDown, l.kill)
		}
	}
	p.deposed = paused
}

// FailCommits makes the next n commits report failure. Each is stored or not, by chance.
func (p *Pool) FailCommits(n int) {
	for range n {
		p.commitFaults = append(p.commitFaults, commitFails)
	}
}

// CrashBeforeCommit restarts the leader just before its next commit is stored.
func (p *Pool) CrashBeforeCommit() { p.commitFaults = append(p.commitFaults, crashBefore) }

// CrashAfterCommit restarts the leader once its next commit is stored, before it hears of that.
func (p *Pool) CrashAfterCommit() { p.commitFaults = append(p.commitFaults, crashAfter) }

// Panic makes the next actor of this kind that gets a message panic, before or after handling it.
func (p *Pool) Panic(kind ActorKind) {
	if l := p.leader; l != nil {
		l.node.doomed = append(l.node.doomed, kind)
	}
}

// PanicWhen makes actors of this kind panic at every message for which when returns true, under every
// leader, until [Pool.Heal]. The messages are Muster's own, and their types may change.
func (p *Pool) PanicWhen(kind ActorKind, when func(message any) bool) {
	p.bugs = append(p.bugs, bug{kind, when})
}

// bug is a panic that repeats.
type bug struct {
	kind ActorKind
	when func(message any) bool
}

func (p *Pool) triggersBug(box *mailbox, message any) bool {
	return slices.ContainsFunc(p.bugs, func(b bug) bool { return strings.HasPrefix(box.name(), string(b.kind)) && b.when(message) })
}

// SetNetwork sets what goes wrong with frames from now on.
func (p *Pool) SetNetwork(network Network) {
	p.sim.Logf("the network: %+v", network)
	if p.network.Drop > 0 {
		for _, w := range p.workers {
			w.disturb(p.sim.Elapsed())
		}
	}
	p.network = network
}

// Heal ends every fault and all chaos: what crashed starts again, and what was paused or cut off goes on.
func (p *Pool) Heal() {
	p.healings, p.commitFaults = p.healings+1, nil
	p.bugs = nil
	p.SetNetwork(Network{})
	if p.leader != nil && p.leader.gaveUp {
		p.CrashLeader()
	}
	p.StartLeader()
	p.ResumeLeader()
	p.leader.node.doomed = nil
	for _, w := range p.workers {
		w.Reconnect()
		w.Resume()
		w.Start()
	}
}

// Chaos injects faults of every kind at random for d of virtual time, and heals them at the end. It
// returns at once. Each seed draws its own kinds and pace, as a fault can hide what another would show.
//
// If no job has been placed yet, the pool may also start out with a server of the first release, which is upgraded at
// some point or never.
//
// Chaos is real: a job that loses its worker more than five times fails.
func (p *Pool) Chaos(d time.Duration) {
	s, healings := p.sim, p.healings
	later := func(d time.Duration, f func()) {
		s.After(d, func() {
			if p.healings == healings {
				f()
			}
		})
	}
	// Outages run from much shorter than a heartbeat to much longer than its timeout.
	awhile := func(then func()) { later(s.jitter(20*time.Millisecond<<s.random.IntN(13)), then) }
	worker := func(start, end func(*Worker)) func() {
		return func() {
			if len(p.workers) > 0 {
				w := p.workers[s.random.IntN(len(p.workers))]
				start(w)
				awhile(func() { end(w) })
			}
		}
	}
	panics := 0
	all := []func(){
		worker((*Worker).Crash, (*Worker).Start),
		worker((*Worker).Pause, (*Worker).Resume),
		worker((*Worker).Partition, (*Worker).Reconnect),
		worker((*Worker).Shutdown, (*Worker).Start),
		worker((*Worker).Panic, func(*Worker) {}),
		func() { p.CrashLeader(); awhile(p.StartLeader) },
		func() { p.PauseLeader(); awhile(p.ResumeLeader) },
		func() { p.PauseLeader(); later(s.jitter(2*time.Second), p.ReplaceLeader); awhile(p.ResumeLeader) },
		func() {
			// Pause the new leader before any worker has connected, so that when it wakes no heartbeats are waiting to
			// show that the workers are alive.
			p.RestartLeader()
			later(s.jitter(p.latency+p.disk)<<s.random.IntN(4), p.PauseLeader)
			later(s.jitter(2*p.promises.timeout()), p.ResumeLeader)
		},
		p.ReplaceLeader,
		p.CrashBeforeCommit,
		p.CrashAfterCommit,
		func() { p.FailCommits(1 + s.random.IntN(3)) },
		func() {
			p.SetNetwork(Network{Drop: s.random.Float64() / 4, Repeat: s.random.Float64() / 4, Delay: s.jitter(3 * time.Second)})
			awhile(func() { p.SetNetwork(Network{}) })
		},
		func() {
			// Inject at most two panics, because a third would rightly fail a workflow.
			kinds := []ActorKind{LifecycleManager, Slave, Workflow, Job, Gang, CancellationObserver, Prorater, Journal, Admission, Retention}
			panics++
			if panics <= 2 {
				p.Panic(kinds[s.random.IntN(len(kinds))])
			}
		},
	}
	s.random.Shuffle(len(all), func(i, j int) { all[i], all[j] = all[j], all[i] })
	chosen, pace := all[:1+s.random.IntN(1+s.random.IntN(len(all)))], d/time.Duration(3+s.random.IntN(15))
	var strike func()
	strike = func() {
		chosen[s.random.IntN(len(chosen))]()
		later(1+time.Duration(s.random.ExpFloat64()*float64(pace)), strike)
	}
	later(time.Duration(s.random.Float64()*s.random.Float64()*float64(pace)), strike)
	later(d, p.Heal)
	p.upgradeAtRandom(d)
}
