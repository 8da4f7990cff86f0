package seam

import (
	"slices"
	"sync"

	"github.com/asynkron/protoactor-go/actor"
)

// Inline makes an actor handle each message on the goroutine that sends it, unless another is already doing so. It is
// for an actor that is spawned very often and does very little: its mailbox takes one allocation, where Proto.Actor's
// takes five and two more for each message. It does not unpack an [actor.MessageBatch]. A simulation keeps its own mailbox.
func Inline(rt Runtime) actor.PropsOption {
	if rt.Mailbox != nil {
		return actor.WithMailbox(rt.Mailbox)
	}
	return actor.WithMailbox(newInlineMailbox)
}

type inlineMailbox struct {
	invoker actor.MessageInvoker

	mu sync.Mutex
	// delivering says that some goroutine is in deliver, and will find whatever is added.
	delivering, suspended bool
	system, user          []any
	// room is where system and user start, so that they allocate only if messages pile up.
	room [2]any
}

func newInlineMailbox() actor.Mailbox {
	m := &inlineMailbox{}
	m.system = m.room[0:0:1]
	m.user = m.room[1:1:2]
	return m
}

func (m *inlineMailbox) RegisterHandlers(invoker actor.MessageInvoker, _ actor.Dispatcher) {
	m.invoker = invoker
}

func (m *inlineMailbox) Start() {}

func (m *inlineMailbox) UserMessageCount() int {
	m.mu.Lock()
	defer m.mu.Unlock()
	return len(m.user)
}

func (m *inlineMailbox) PostUserMessage(message any) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.user = append(m.user, message)
	m.deliver()
}

func (m *inlineMailbox) PostSystemMessage(message any) {
	m.mu.Lock()
	defer m.mu.Unlock()
	switch message.(type) {
	case *actor.SuspendMailbox:
		m.suspended = true
	case *actor.ResumeMailbox:
		m.suspended = false
	default:
		m.system = append(m.system, message)
	}
	m.deliver()
}

// deliver empties the mailbox, taking system messages first. It is called with mu held.
func (m *inlineMailbox) deliver() {
	if m.delivering {
		return
	}
	m.delivering = true
	for len(m.system) > 0 || len(m.user) > 0 && !m.suspended {
		queue := &m.user
		if len(m.system) > 0 {
			queue = &m.system
		}
		message := (*queue)[0]
		*queue = slices.Delete(*queue, 0, 1)
		m.invoke(message, queue == &m.system)
	}
	m.delivering = false
}

// invoke runs the actor with mu released. A panic goes to the actor's supervisor, and not to the sender.
func (m *inlineMailbox) invoke(message any, isSystem bool) {
	m.mu.Unlock()
	defer m.mu.Lock()
	defer func() {
		if reason := recover(); reason != nil {
			m.invoker.EscalateFailure(reason, message)
		}
	}()
	if isSystem {
		m.invoker.InvokeSystemMessage(message)
	} else {
		m.invoker.InvokeUserMessage(message)
	}
}
