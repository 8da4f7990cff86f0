package testkit

import (
	"runtime/debug"
	"slices"
	"strings"

	"github.com/asynkron/protoactor-go/actor"
)

// injected is the reason of a panic that the test asked for.
const injected = "a panic injected by the testkit"

// mailbox holds an actor's messages until the simulation picks it. A custom dispatcher would not be enough, because
// it cannot stop after one message.
type mailbox struct {
	node     *node
	number   int
	keenness uint32
	// subject is for the trace.
	subject int32
	owner   owner
	system  queue
	user    queue
	// place is its index in sim.ready, or -1.
	place     int
	suspended bool
	// busy says that the actor is in the middle of a message.
	busy bool
	kind mailboxKind
	// stack is that of the actor's last panic.
	stack []byte
}

// mailboxKind says how messages reach an actor.
type mailboxKind int

const (
	// An actor of Muster's or the testkit's never waits, so it runs on the simulation's goroutine.
	ownActor mailboxKind = iota
	// A user's actor may wait, so it gets its messages by courier.
	usersActor
	// The actor inside a router gets system messages at once, because Proto.Actor waits for it to start and to stop.
	routersActor
)

// delivery is a message and the queue that it belongs to.
type delivery struct {
	message  any
	isSystem bool
}

// owner is what Proto.Actor gives a mailbox to deliver to.
type owner interface {
	actor.MessageInvoker
	Self() *actor.PID
}

type queue struct {
	items []any
	head  int
}

func (q *queue) len() int { return len(q.items) - q.head }

func (q *queue) pop() any {
	item := q.items[q.head]
	q.items[q.head] = nil
	q.head++
	if q.head*2 >= len(q.items) {
		q.items, q.head = slices.Delete(q.items, 0, q.head), 0
	}
	return item
}

// mailboxesOf gives the producer of the node's mailboxes of one kind.
func (n *node) mailboxesOf(kind mailboxKind) actor.MailboxProducer {
	return func() actor.Mailbox {
		n.sim.enter()
		return &mailbox{node: n, kind: kind, number: n.sim.nextNumber(), keenness: n.sim.random.Uint32(), place: -1}
	}
}

func (m *mailbox) RegisterHandlers(invoker actor.MessageInvoker, _ actor.Dispatcher) {
	m.owner, m.node.mailboxes[m] = invoker.(owner), struct{}{}
}

func (m *mailbox) Start()                {}
func (m *mailbox) UserMessageCount() int { return m.user.len() }

func (m *mailbox) PostUserMessage(message any) {
	// As Proto.Actor's own mailbox does, a batch's messages go first and the batch after them.
	if batch, is := actor.UnwrapEnvelopeMessage(message).(actor.MessageBatch); is {
		for _, each := range batch.GetMessages() {
			m.PostUserMessage(each)
		}
	}
	m.post(delivery{message: message})
}

func (m *mailbox) PostSystemMessage(message any) { m.post(delivery{message, true}) }

// post may be called from any goroutine.
func (m *mailbox) post(d delivery) {
	s := m.node.sim
	switch {
	case s.hasTurn():
		s.takeStrays()
	case s.bubble == nil:
		s.strays.add(m, d)
		return
	case !s.bubble.awaitTurnToPost(m, d):
		return
	}
	m.add(d)
}

func (m *mailbox) add(d delivery) {
	if d.isSystem {
		m.system.items = append(m.system.items, d.message)
	} else {
		m.user.items = append(m.user.items, d.message)
	}
	if m.kind == routersActor {
		m.deliverSystemMessages()
	}
	m.schedule()
}

func (m *mailbox) deliverSystemMessages() {
	if m.busy || m.node.dead {
		return
	}
	m.busy = true
	for m.system.len() > 0 {
		m.handle(m.take())
	}
	m.busy = false
}

// schedule keeps the mailbox among the ready ones exactly while it has something to deliver.
func (m *mailbox) schedule() {
	s := m.node.sim
	ready := !m.node.dead && !m.node.paused && !m.busy && (m.system.len() > 0 || m.user.len() > 0 && !m.suspended)
	if ready && m.place < 0 {
		m.place, s.ready = len(s.ready), append(s.ready, m)
	} else if !ready && m.place >= 0 {
		last := s.ready[len(s.ready)-1]
		s.ready[m.place], last.place = last, m.place
		s.ready, m.place = s.ready[:len(s.ready)-1], -1
	}
}

// take removes the next message, system messages first.
func (m *mailbox) take() delivery {
	from := &m.user
	if m.system.len() > 0 {
		from = &m.system
	}
	d := delivery{from.pop(), from == &m.system}
	m.node.sim.trace.delivered(m.node.sim.clock.elapsed, m, d.message)
	return d
}

func (m *mailbox) deliver() {
	s, d := m.node.sim, m.take()
	if m.kind != ownActor {
		s.lookForRealTime(d.message)
		s.deliverByCourier(m, d)
		return
	}
	if m.node == s.home {
		// It may send to a process of the user's, such as a future.
		s.expectWakeups()
	}
	m.handle(d)
	m.schedule()
}

func (m *mailbox) handle(d delivery) {
	defer func() {
		if reason := recover(); reason == (stopRun{}) {
			panic(reason)
		} else if reason != nil {
			m.escalate(reason, d.message)
		}
	}()
	switch d.message.(type) {
	case *actor.SuspendMailbox:
		m.suspended = true
	case *actor.ResumeMailbox:
		m.suspended = false
	default:
		if d.isSystem {
			m.invokeSystem(d.message)
		} else {
			m.invokeUser(d.message)
		}
	}
}

func (m *mailbox) invokeSystem(message any) {
	m.owner.InvokeSystemMessage(message)
	m.node.sim.enter()
	switch message.(type) {
	case *actor.Stop, *actor.Terminated:
		if _, alive := m.node.sim.system.ProcessRegistry.GetLocal(m.owner.Self().Id); !alive {
			delete(m.node.mailboxes, m)
		}
	}
}

func (m *mailbox) invokeUser(message any) {
	n := m.node
	if n.triggersBug != nil && n.triggersBug(m, message) {
		panic(injected)
	}
	at := slices.IndexFunc(n.doomed, func(kind ActorKind) bool { return strings.HasPrefix(m.name(), string(kind)) })
	if at < 0 || !n.holds(m) {
		m.owner.InvokeUserMessage(message)
		return
	}
	n.doomed = slices.Delete(n.doomed, at, at+1)
	// Panic either before or after handling the message, so that it is lost or has had its whole effect.
	if n.sim.chance(0.5) {
		m.owner.InvokeUserMessage(message)
	}
	panic(injected)
}

func (m *mailbox) escalate(reason, message any) {
	m.node.sim.enter()
	m.stack = debug.Stack()
	m.node.sim.Logf("%s on %s panicked: %v", m.name(), m.node.name, reason)
	if m.node.onPanic != nil {
		m.node.onPanic(m, reason)
	}
	m.owner.EscalateFailure(reason, message)
}

func (m *mailbox) name() string { return actorName(m.owner.Self().Id) }

// actorName is the last part of an actor's id, without the sequence number.
func actorName(id string) string {
	name, _, _ := strings.Cut(id[strings.LastIndexByte(id, '/')+1:], "$")
	if name == "" {
		return "actor"
	}
	return strings.TrimSuffix(name, "-")
}
