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
	Timetable            ActorKind = "timetable"

	workerKind ActorKind = "worker"
)

// stepDown is how long a deposed leader that is running takes to notice.
const stepDown = time.Second

// StartLeader starts a leader, in a new term, if there is none.
func (p *Pool) StartLeader() {
	p.sim.enter()
	if p.leader != nil {
		return
	}
	p.term++
	n := p.newNode(fmt.Sprintf("leader %d", p.term))
	n.triggersBug = p.triggersBug
	l := &leader{node: n, store: p.newStore(n), arriving: arrivals{}}
	l.actors = actors.SpawnLeader(n.runtime(), actors.LeaderConfig{
		KeepsRequests: true,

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
	p.sim.enter()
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
	p.sim.enter()
	p.CrashLeader()
	p.StartLeader()
}

// PauseLeader freezes the leader, as SIGSTOP would, until [Pool.ResumeLeader].
func (p *Pool) PauseLeader() {
	p.sim.enter()
	if l := p.leader; l != nil {
		p.sim.Logf("%s is paused", l.node.name)
		l.node.pause(true)
	}
}

// ReplaceLeader has another server take over while the leader, paused or not, lives on. For a moment
// after it runs again, the old one believes that it still leads.
func (p *Pool) ReplaceLeader() {
	p.sim.enter()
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
	p.sim.enter()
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
			p.sim.after(stepDown, l.kill)
		}
	}
	p.deposed = paused
}

// FailCommits makes the next n commits report failure. Each is stored or not, by chance.
func (p *Pool) FailCommits(n int) {
	p.sim.enter()
	for range n {
		p.commitFaults = append(p.commitFaults, commitFails)
	}
}

// CrashBeforeCommit restarts the leader just before its next commit is stored.
func (p *Pool) CrashBeforeCommit() {
	p.sim.enter()
	p.commitFaults = append(p.commitFaults, crashBefore)
}

// CrashAfterCommit restarts the leader once its next commit is stored, before it hears of that.
func (p *Pool) CrashAfterCommit() {
	p.sim.enter()
	p.commitFaults = append(p.commitFaults, crashAfter)
}

// CrashAfterReturn restarts the worker on which a function next returns, before it has reported the result. The function
// has then had its whole effect, and runs again.
func (p *Pool) CrashAfterReturn() {
	p.sim.enter()
	p.crashAfterReturn = true
}

func (p *Pool) functionReturned(w *Worker) {
	if p.crashAfterReturn {
		p.crashAfterReturn = false
		p.sim.Logf("a function has returned on %s, which has yet to report that", w.Name())
		w.Restart()
	}
}

// Panic makes the next actor of this kind that gets a message panic, before or after handling it.
func (p *Pool) Panic(kind ActorKind) {
	p.sim.enter()
	if l := p.leader; l != nil {
		l.node.doomed = append(l.node.doomed, kind)
	}
}

// PanicWhen makes actors of this kind panic at every message for which when returns true, under every
// leader, until [Pool.Heal]. The messages are Muster's own, and their types may change.
func (p *Pool) PanicWhen(kind ActorKind, when func(message any) bool) {
	p.sim.enter()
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
	p.sim.enter()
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
	p.sim.enter()
	p.healings, p.commitFaults = p.healings+1, nil
	p.bugs = nil
	p.crashAfterReturn = false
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
