package replicas

import (
	"context"
	"errors"
	"fmt"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/cluster/internal/filestore"
	"github.com/muster/muster/cluster/internal/protocol"
	"github.com/muster/muster/cluster/internal/sweep"
	"github.com/muster/muster/cluster/internal/transfer"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// allowedDelay is how long a server may take over a copy before it counts as lacking the file.
const allowedDelay = 5 * time.Second

// replica is a server as its leader sees it. The Leader's lock guards the fields that change.
type replica struct {
	leader *Leader
	id     string
	life   context.Context
	end    context.CancelFunc
	pace   transfer.Pace

	address string
	voter   bool

	// checking says that a check is on its way. said is the answer to the last, or nil if there was none.
	checking bool
	said     *protocol.CheckCopiesResponse
	// tried is what the server had said when the last round listed its files, or failed to.
	tried *protocol.CheckCopiesResponse
	// fault is why it has missed that listing, or a copy since then.
	fault error
	// faults counts them, and cleared is that count as of the start of the latest listing.
	faults, cleared int

	// wants is the files that are being asked about or copied, and the lanes are the queues in which they wait.
	wants               map[wire.Hash]*want
	asks, small, larges lane
	// backlog is what the last round found it to lack, less what has been copied or is being.
	backlog   []sweep.File
	repairing int

	removalRefusedAt time.Time
}

func newReplica(leader *Leader, id string) *replica {
	r := &replica{leader: leader, id: id, wants: map[wire.Hash]*want{}}
	r.life, r.end = context.WithCancel(leader.life)
	r.asks = lane{work: r.ask, width: 2, files: messages.MaxFilePieces}
	r.small = lane{work: r.copy, width: 2, files: messages.MaxFilePieces, bytes: batchBytes}
	r.larges = lane{work: r.copy, width: 4, files: 1}
	return r
}

// blame needs the lock.
func (r *replica) blame(err error) {
	r.fault = err
	r.faults++
}

func (r *replica) isOwn() bool { return r.id == r.leader.Shelf.id }

// call sends the request that build makes of the current fence.
func (r *replica) call(ctx context.Context, build func(*protocol.Fence) Request, receive func(proto.Message) error) error {
	l := r.leader
	l.mu.Lock()
	address, fence := r.address, &protocol.Fence{Server: r.id, Term: l.Term, Orders: l.orders}
	l.mu.Unlock()
	if r.isOwn() {
		return l.Shelf.Serve(ctx, build(fence), receive)
	}
	return l.Cluster.Call(ctx, address, build(fence), receive)
}

func callOnce[R proto.Message](ctx context.Context, r *replica, build func(*protocol.Fence) Request) (response R, err error) {
	err = r.call(ctx, build, func(message proto.Message) error {
		response = message.(R)
		return nil
	})
	return response, err
}

// find gives the sizes of the server's copies. With use, it also has the server note the time.
func (r *replica) find(ctx context.Context, hashes []wire.Hash, use bool) ([]int64, error) {
	response, err := callOnce[*protocol.FindCopiesResponse](ctx, r, func(fence *protocol.Fence) Request {
		return &protocol.FindCopiesRequest{Fence: fence, Hashes: rawHashes(hashes), Use: use}
	})
	if err == nil && len(response.GetSizes()) != len(hashes) {
		return nil, errors.New("the answer about files has the wrong length")
	}
	return response.GetSizes(), err
}

func (r *replica) send(ctx context.Context, request *messages.SendFilesRequest) (*messages.SendFilesResponse, error) {
	response, err := callOnce[*protocol.SendCopiesResponse](ctx, r, func(fence *protocol.Fence) Request {
		return &protocol.SendCopiesRequest{Fence: fence, Send: request}
	})
	if response.GetFull() != "" {
		return nil, fullError{errors.New(response.GetFull())}
	}
	return response.GetSent(), err
}

func (r *replica) read(ctx context.Context, request *messages.ReadFilesRequest) (*messages.ReadFilesResponse, error) {
	return callOnce[*messages.ReadFilesResponse](ctx, r, func(fence *protocol.Fence) Request {
		return &protocol.ReadCopiesRequest{Fence: fence, Read: request}
	})
}

// status tells the server its problem, and gives its answer.
func (r *replica) status(ctx context.Context) (*protocol.CheckCopiesResponse, error) {
	l := r.leader
	var problem *string
	l.mu.Lock()
	// A new leader leaves its predecessor's verdict standing until it has one of its own.
	if r.tried != nil || r.fault != nil {
		problem = new(r.problem())
	}
	l.mu.Unlock()
	said, err := callOnce[*protocol.CheckCopiesResponse](ctx, r, func(fence *protocol.Fence) Request {
		return &protocol.CheckCopiesRequest{Fence: fence, Problem: problem}
	})
	l.mu.Lock()
	defer l.mu.Unlock()
	r.said = said
	return said, err
}

func (r *replica) check() {
	_, _ = r.status(r.life) // A server that does not answer is shown as such by others.
	r.leader.mu.Lock()
	defer r.leader.mu.Unlock()
	r.checking = false
}

// hasChanged reports whether the server has started or lost a copy since a round last tried to list it. It needs the lock.
func (r *replica) hasChanged() bool { return r.said != nil && !proto.Equal(r.said, r.tried) }

// needsRetry reports whether the server answers, and has missed something. It needs the lock.
func (r *replica) needsRetry() bool { return r.said != nil && r.fault != nil }

// lacking counts the files that the server is known to be waiting for. It needs the lock.
func (r *replica) lacking() int {
	late := 0
	for _, w := range r.wants {
		if time.Since(w.since) > allowedDelay {
			late++
		}
	}
	return len(r.backlog) + max(r.repairing, late)
}

// problem needs the lock.
func (r *replica) problem() string {
	switch lacking := r.lacking(); {
	case errors.Is(r.fault, filestore.ErrFull):
		return fmt.Sprintf("the server lacks staged files, and has no room for them: %v", r.fault)
	case r.fault != nil:
		return fmt.Sprintf("the server may lack staged files: %v", r.fault)
	case r.tried == nil || r.hasChanged():
		return notCompared
	case lacking > 0:
		return fmt.Sprintf("the server lacks %s, and is being sent them", countFiles(lacking))
	}
	return ""
}

func countFiles(count int) string {
	if count == 1 {
		return "1 staged file"
	}
	return fmt.Sprintf("%d staged files", count)
}
