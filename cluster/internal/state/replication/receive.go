package replication

import (
	"io"

	"github.com/hashicorp/raft"
)

// Consumer implements [raft.Transport].
func (t *Transport) Consumer() <-chan raft.RPC { return t.requests }

// Refuse turns away every request but heartbeats until resume is called. It is for while raft takes none, as each would
// otherwise hold its connection and its memory for as long as that lasts.
func (t *Transport) Refuse(cause error) (resume func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.refusal = cause
	close(t.refusing)
	return func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.refusing = make(chan struct{})
	}
}

func (t *Transport) receive() {
	for {
		select {
		case request := <-t.Carrier.Consumer():
			t.pass(request)
		case <-t.closed:
			return
		}
	}
}

func (t *Transport) pass(request raft.RPC) {
	if entries, ok := request.Command.(*raft.AppendEntriesRequest); ok {
		// The leader may be of a release that does not do this itself.
		limitCommit(entries)
	}
	t.mu.Lock()
	refusing := t.refusing
	t.mu.Unlock()
	select {
	case t.requests <- request:
	case <-refusing:
		go t.refuse(request)
	case <-t.closed:
	}
}

func (t *Transport) refuse(request raft.RPC) {
	if request.Reader != nil {
		// What is left of a snapshot would be read as the next request.
		_, _ = io.Copy(io.Discard, request.Reader)
	}
	t.mu.Lock()
	cause := t.refusal
	t.mu.Unlock()
	request.Respond(nil, cause)
}
