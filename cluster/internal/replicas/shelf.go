package replicas

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync/atomic"

	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/cluster/internal/filestore"
	"github.com/muster/muster/cluster/internal/protocol"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// notCompared is the problem of a server about which nothing is known yet.
const notCompared = "the server's staged files have yet to be compared with those that are needed"

// Request is one of the requests that a [Shelf] answers.
type Request interface {
	proto.Message
	GetFence() *protocol.Fence
}

// Shelf answers a leader's requests about the files of one server. It is safe for concurrent use.
type Shelf struct {
	id          string
	depot       *filestore.Depot
	incarnation uint64
	losses      atomic.Uint64
	problem     atomic.Pointer[string]

	// fencing is a lock. It is held for all of a removal, so that no request with a later fence sees the files before that.
	fencing chan struct{}
	fence   *protocol.Fence
}

// NewShelf is for the server with this id. If its state has had staged workflows, it is not ready until a leader says so.
func NewShelf(id string, depot *filestore.Depot, stages bool) *Shelf {
	s := &Shelf{id: id, depot: depot, incarnation: rand.Uint64(), fencing: make(chan struct{}, 1)}
	if stages {
		s.problem.Store(new(notCompared))
	}
	return s
}

// NoteLoss must be told of each damaged copy that the depot removes. The leader then replaces it.
func (s *Shelf) NoteLoss() { s.losses.Add(1) }

// Ready says why the server cannot be counted on for staged files, as its leader last judged, or is nil.
func (s *Shelf) Ready() error {
	if problem := s.problem.Load(); problem != nil && *problem != "" {
		return errors.New(*problem)
	}
	return nil
}

// Serve answers a request.
func (s *Shelf) Serve(ctx context.Context, request Request, send func(proto.Message) error) error {
	if request.GetFence().GetServer() != s.id {
		return unavailable("another server has taken the address of the one that was asked")
	}
	if err := s.pass(ctx, request); err != nil {
		return err
	}
	var response proto.Message
	var err error
	switch request := request.(type) {
	case *protocol.CheckCopiesRequest:
		response = s.check(request)
	case *protocol.FindCopiesRequest:
		response, err = s.find(ctx, request)
	case *protocol.SendCopiesRequest:
		response, err = s.receive(ctx, request.GetSend())
	case *protocol.ReadCopiesRequest:
		response, err = s.depot.Read(ctx, request.GetRead())
	case *protocol.RemoveCopiesRequest:
		response = &protocol.RemoveCopiesResponse{}
	case *protocol.ListCopiesRequest:
		return s.list(ctx, send)
	}
	if err != nil {
		return err
	}
	return send(response)
}

// pass raises the fence to that of the request, and carries the request out if it is an order to remove files.
func (s *Shelf) pass(ctx context.Context, request Request) error {
	select {
	case s.fencing <- struct{}{}:
		defer func() { <-s.fencing }()
	case <-ctx.Done():
		return ctx.Err()
	}
	fence := request.GetFence()
	if fence.GetTerm() < s.fence.GetTerm() {
		return unavailable("the server that asks no longer leads")
	}
	late := fence.GetTerm() == s.fence.GetTerm() && fence.GetOrders() < s.fence.GetOrders()
	if !late {
		s.fence = fence
	}
	order, removes := request.(*protocol.RemoveCopiesRequest)
	if !removes {
		return nil
	}
	if late || order.GetIncarnation() != s.incarnation {
		return unavailable("the order to remove files is out of date")
	}
	hashes, err := parseHashes(order.GetHashes())
	if err != nil {
		return err
	}
	return s.depot.Store().Remove(ctx, hashes)
}

func (s *Shelf) check(request *protocol.CheckCopiesRequest) *protocol.CheckCopiesResponse {
	if request.Problem != nil {
		s.problem.Store(request.Problem)
	}
	return &protocol.CheckCopiesResponse{Incarnation: s.incarnation, Losses: s.losses.Load()}
}

func (s *Shelf) find(ctx context.Context, request *protocol.FindCopiesRequest) (*protocol.FindCopiesResponse, error) {
	hashes, err := parseHashes(request.GetHashes())
	if err != nil {
		return nil, err
	}
	sizes, err := s.depot.Store().Sizes(ctx, hashes)
	if err != nil {
		return nil, err
	}
	if disk, ok := s.depot.Store().(*filestore.Disk); ok && request.GetUse() {
		// A later leader orders spare files by this time. A failure spoils no more than that order.
		_ = disk.Touch(hashes)
	}
	return &protocol.FindCopiesResponse{Sizes: sizes}, nil
}

func (s *Shelf) receive(ctx context.Context, request *messages.SendFilesRequest) (*protocol.SendCopiesResponse, error) {
	sent, err := s.depot.Send(ctx, request)
	if errors.Is(err, filestore.ErrFull) {
		return &protocol.SendCopiesResponse{Full: err.Error()}, nil
	}
	return &protocol.SendCopiesResponse{Sent: sent}, err
}

func (s *Shelf) list(ctx context.Context, send func(proto.Message) error) error {
	page := &protocol.ListCopiesResponse{}
	for info, err := range s.depot.Store().List(ctx) {
		if err != nil {
			return err
		}
		page.Hashes = append(page.Hashes, info.Hash[:])
		page.Sizes = append(page.Sizes, info.Size)
		page.StoredUnixSeconds = append(page.StoredUnixSeconds, info.Stored.Unix())
		if len(page.Hashes) == messages.MaxFilePieces {
			if err := send(page); err != nil {
				return err
			}
			page = &protocol.ListCopiesResponse{}
		}
	}
	return send(page)
}

func parseHashes(raw [][]byte) ([]wire.Hash, error) {
	hashes := make([]wire.Hash, len(raw))
	for i := range raw {
		var err error
		if hashes[i], err = wire.ParseHash(raw[i]); err != nil {
			return nil, err
		}
	}
	return hashes, nil
}

func rawHashes(hashes []wire.Hash) [][]byte {
	raw := make([][]byte, len(hashes))
	for i := range hashes {
		raw[i] = hashes[i][:]
	}
	return raw
}

func unavailable(format string, args ...any) error {
	return messages.Refuse(messages.Refusal_CODE_UNAVAILABLE, format, args...)
}

func isAbsent(err error) bool { return messages.CodeOf(err) == messages.Refusal_CODE_DATA_LOSS }
