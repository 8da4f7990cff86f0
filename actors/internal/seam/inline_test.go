package seam

import (
	"sync"
	"testing"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/stretchr/testify/require"
)

// invoker notes each message, and runs it if it is a function.
type invoker struct {
	mailbox actor.Mailbox
	seen    []any
}

func newInvoker() *invoker {
	i := &invoker{mailbox: newInlineMailbox()}
	i.mailbox.RegisterHandlers(i, nil)
	return i
}

func (i *invoker) InvokeSystemMessage(message any) { i.seen = append(i.seen, message) }

func (i *invoker) InvokeUserMessage(message any) {
	if run, is := message.(func()); is {
		run()
	} else {
		i.seen = append(i.seen, message)
	}
}

func (i *invoker) EscalateFailure(reason, _ any) {
	i.seen = append(i.seen, reason)
	i.mailbox.PostSystemMessage(&actor.SuspendMailbox{})
}

func TestWhatArrivesDuringAMessageWaitsWithSystemMessagesFirst(t *testing.T) {
	i := newInvoker()
	i.mailbox.PostUserMessage(func() {
		i.mailbox.PostUserMessage("user 1")
		i.mailbox.PostSystemMessage("system 1")
		i.mailbox.PostUserMessage("user 2")
		i.mailbox.PostSystemMessage("system 2")
		require.Empty(t, i.seen)
	})
	require.Equal(t, []any{"system 1", "system 2", "user 1", "user 2"}, i.seen)
}

func TestAPanicSparesTheSenderAndHoldsUserMessagesUntilResumed(t *testing.T) {
	i := newInvoker()
	i.mailbox.PostUserMessage(func() { panic("bug") })
	i.mailbox.PostUserMessage("user")
	i.mailbox.PostSystemMessage("system")
	require.Equal(t, []any{"bug", "system"}, i.seen)
	require.Equal(t, 1, i.mailbox.UserMessageCount())
	i.mailbox.PostSystemMessage(&actor.ResumeMailbox{})
	require.Equal(t, []any{"bug", "system", "user"}, i.seen)
}

func TestConcurrentSendersLoseNothing(t *testing.T) {
	i := newInvoker()
	var senders sync.WaitGroup
	for range 4 {
		senders.Go(func() {
			for n := range 2000 {
				i.mailbox.PostUserMessage(n)
			}
		})
	}
	senders.Wait()
	require.Len(t, i.seen, 8000)
}
