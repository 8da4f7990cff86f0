package replication

import (
	"io"

	"github.com/hashicorp/raft"
)

// Consumer implements [raft.Transport].
func (t *Transport) Consumer() <-chan raft.RPC { return t.requests }

// Refuse rejects every request except heartbeats until resume is called. It is for times when raft is not consuming
// requests, as each would otherwise hold its connection and its memory until then.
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
		// Drain the rest of the snapshot, which would otherwise be read as the next request.
		_, _ = io.Copy(io.Discard, request.Reader)
	}
	t.mu.Lock()
	cause := t.refusal
	t.mu.Unlock()
	request.Respond(nil, cause)
}
