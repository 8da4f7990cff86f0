package testkit

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/hashicorp/go-hclog"

	"github.com/muster/muster/actors"
)

// node is a simulated process: actors that are paused together and die together.
type node struct {
	sim          *Sim
	name         string
	paused, dead bool
	mailboxes    map[*mailbox]struct{}
	// processes holds the PIDs that the node has registered and that are not actors.
	processes map[*actor.PID]struct{}
	// frozen holds the calls that came due while the node was paused.
	frozen []func()
	// doomed holds the kinds of actor that are to panic at their next message.
	doomed []ActorKind
	// triggersBug, if set, says whether an actor is to panic at a message instead of handling it.
	triggersBug func(box *mailbox, message any) bool
	// onPanic hears of each panic.
	onPanic func(box *mailbox, reason any)
}

func (s *Sim) newNode(name string) *node {
	n := &node{sim: s, name: name, mailboxes: map[*mailbox]struct{}{}, processes: map[*actor.PID]struct{}{}}
	s.nodes = append(s.nodes, n)
	return n
}

func (n *node) runtime() actors.Runtime {
	return actors.Runtime{
		System: n.sim.ownSystem, Clock: n, Seed: n.sim.random.Uint64(), Logger: n.logger(), Mailbox: n.mailboxesOf(ownActor),
	}
}

// logger writes into the trace.
func (n *node) logger() hclog.Logger {
	return hclog.New(&hclog.LoggerOptions{Name: n.name, Level: hclog.Info, DisableTime: true, Output: traceWriter{n.sim}})
}

func (n *node) Now() time.Time { return n.sim.Now() }

// After need not check whether the node is paused or dead. An actor's timer only posts a message, and the mailbox
// handles both cases.
func (n *node) After(d time.Duration, fire func()) (stop func()) {
	if n == n.sim.home {
		n.sim.enter()
		return n.sim.entering(n.sim.clock.after(d, d > n.sim.routine, fire))
	}
	return n.sim.clock.after(d, d > n.sim.routine, fire)
}

func (n *node) holds(box *mailbox) bool {
	_, held := n.mailboxes[box]
	return held
}

// do runs f as the process would: now, when it is resumed, or never.
func (n *node) do(f func()) {
	switch {
	case n.dead:
	case n.paused:
		n.frozen = append(n.frozen, f)
	default:
		f()
	}
}

func (n *node) pause(paused bool) {
	n.paused = paused
	for _, box := range slices.SortedFunc(maps.Keys(n.mailboxes), func(a, b *mailbox) int { return cmp.Compare(a.number, b.number) }) {
		box.schedule()
	}
	frozen := n.frozen
	n.frozen = nil
	for _, f := range frozen {
		n.do(f)
	}
}

// kill ends the process as SIGKILL does: no actor hears of it.
func (n *node) kill() {
	n.dead, n.frozen = true, nil
	n.pause(false)
	for box := range n.mailboxes {
		n.sim.system.ProcessRegistry.Remove(box.owner.Self())
	}
	for pid := range n.processes {
		n.sim.system.ProcessRegistry.Remove(pid)
	}
	clear(n.mailboxes)
	clear(n.processes)
}

func (n *node) register(process actor.Process) *actor.PID {
	pid, _ := n.sim.system.ProcessRegistry.Add(process, fmt.Sprintf("testkit-%012d", n.sim.nextNumber()))
	n.processes[pid] = struct{}{}
	return pid
}

func (n *node) unregister(pid *actor.PID) {
	n.sim.system.ProcessRegistry.Remove(pid)
	delete(n.processes, pid)
}
