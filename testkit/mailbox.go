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
	owner    owner
	system   queue
	user     queue
	// place is its index in sim.ready, or -1.
	place              int
	suspended, blocked bool
	// stack is that of the actor's last panic.
	stack []byte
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

func (n *node) newMailbox() *mailbox {
	n.sim.mailboxes++
	return &mailbox{node: n, number: n.sim.mailboxes, keenness: n.sim.random.Uint32(), place: -1}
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
	m.user.items = append(m.user.items, message)
	m.schedule()
}

func (m *mailbox) PostSystemMessage(message any) {
	m.system.items = append(m.system.items, message)
	m.schedule()
}

// schedule keeps the mailbox among the ready ones exactly while it has something to deliver.
func (m *mailbox) schedule() {
	s := m.node.sim
	ready := !m.node.dead && !m.node.paused && !m.blocked && (m.system.len() > 0 || m.user.len() > 0 && !m.suspended)
	if ready && m.place < 0 {
		m.place, s.ready = len(s.ready), append(s.ready, m)
	} else if !ready && m.place >= 0 {
		last := s.ready[len(s.ready)-1]
		s.ready[m.place], last.place = last, m.place
		s.ready, m.place = s.ready[:len(s.ready)-1], -1
	}
}

// block stops the delivery of messages to an actor that is waiting in a call.
func (m *mailbox) block() (unblock func()) {
	m.blocked, m.node.sim.delivering = true, nil
	m.schedule()
	return func() { m.blocked, m.node.sim.delivering = false, m }
}

func (m *mailbox) deliver() {
	s, from := m.node.sim, &m.user
	if m.system.len() > 0 {
		from = &m.system
	}
	message := from.pop()
	s.delivering = m
	defer func() {
		s.delivering = nil
		if reason := recover(); reason == (stopRun{}) {
			panic(reason)
		} else if reason != nil {
			m.escalate(reason, message)
		}
		m.schedule()
	}()
	s.trace.step(s.clock.elapsed, m, message)
	switch message.(type) {
	case *actor.SuspendMailbox:
		m.suspended = true
	case *actor.ResumeMailbox:
		m.suspended = false
	default:
		if from == &m.system {
			m.invokeSystem(message)
		} else {
			m.invokeUser(message)
		}
	}
}

func (m *mailbox) invokeSystem(message any) {
	m.owner.InvokeSystemMessage(message)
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
	m.stack = debug.Stack()
	m.node.sim.Logf("%s on %s panicked: %v", m.name(), m.node.name, reason)
	if m.node.onPanic != nil {
		m.node.onPanic(m, reason)
	}
	m.owner.EscalateFailure(reason, message)
}

// name is the last part of the actor's id, without the sequence number, which depends on what ran before.
func (m *mailbox) name() string {
	id := m.owner.Self().Id
	name, _, _ := strings.Cut(id[strings.LastIndexByte(id, '/')+1:], "$")
	if name == "" {
		return "actor"
	}
	return strings.TrimSuffix(name, "-")
}
