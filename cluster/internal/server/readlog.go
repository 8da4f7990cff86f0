package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/cluster/internal/logs"
	"github.com/muster/muster/cluster/internal/protocol"
	"github.com/muster/muster/cluster/internal/rpc"
	"github.com/muster/muster/messages"
)

// logSource visits, in order, the pieces of a log that one server holds.
type logSource func(ctx context.Context, request *protocol.ReadPiecesRequest, visit func(*protocol.LogPiece) error) error

func localPieces(store *logs.Store) logSource {
	return func(ctx context.Context, request *protocol.ReadPiecesRequest, visit func(*protocol.LogPiece) error) error {
		err := store.Read(request.GetWorkflow(), request.GetAttempt(), request.GetOffset(), func(piece logs.Piece) error {
			if err := ctx.Err(); err != nil {
				return err
			}
			return visit(&protocol.LogPiece{Offset: piece.Offset, Stderr: piece.Stderr, Data: piece.Data, Cut: piece.Cut})
		})
		return cmp.Or(err, store.Refused(request.GetAttempt()))
	}
}

// logSources lists this server and then the leader first, as most logs lie whole on one of them.
func (s *Server) logSources() []logSource {
	sources, roster := []logSource{localPieces(s.logs)}, s.standing.Load().Roster
	for _, member := range roster.GetMembers() {
		if member.GetId() == s.store.ID() {
			continue
		}
		sources = append(sources, s.remotePieces(member.GetAddress()))
		if last := len(sources) - 1; member.GetAddress() == roster.GetLeader() {
			sources[1], sources[last] = sources[last], sources[1]
		}
	}
	return sources
}

func (s *Server) remotePieces(address string) logSource {
	return func(ctx context.Context, request *protocol.ReadPiecesRequest, visit func(*protocol.LogPiece) error) error {
		err := s.peers.call(ctx, address, request, func(piece proto.Message) error { return visit(piece.(*protocol.LogPiece)) })
		if errors.Is(err, rpc.ErrUnreachable) {
			return fmt.Errorf("the server at %s is down", address)
		} else if err != nil {
			return fmt.Errorf("on the server at %s, %w", address, err)
		}
		return nil
	}
}

// ReadStoredLog answers from one store alone.
func ReadStoredLog(ctx context.Context, store *logs.Store, request *messages.ReadLogRequest, send func(proto.Message) error) error {
	return readLog(ctx, []logSource{localPieces(store)}, request, send)
}

// errStop ends the reading of a source that has no more that is of use now.
var errStop = errors.New("stop")

const noGap = math.MaxInt64

// logReader puts a log together from the pieces that successive leaders stored.
type logReader struct {
	request *messages.ReadLogRequest
	send    func(proto.Message) error
	// next is the offset of the first byte that has not been sent or given up.
	next    int64
	missing int64
	cut     bool
	sendErr error
}

// readLog sends what there is, and then says what is missing. Without a size only a gap can be seen to be missing, so
// a server that is down is an error only if the request says to ask all.
func readLog(ctx context.Context, sources []logSource, request *messages.ReadLogRequest, send func(proto.Message) error) error {
	if request.GetOffset() < 0 || request.GetSize() < 0 {
		return messages.Refuse(messages.Refusal_CODE_INVALID, "the offset and the size of a log cannot be negative")
	}
	r := &logReader{request: request, send: send, next: request.GetOffset()}
	var troubles []string
	for len(sources) > 0 && !r.complete() {
		start, nearest := r.next, int64(noGap)
		var unfinished []logSource
		for _, source := range sources {
			resumesAt, err := r.drain(ctx, source)
			switch {
			case r.sendErr != nil:
				return r.sendErr
			case ctx.Err() != nil:
				return ctx.Err()
			case err != nil:
				troubles = append(troubles, err.Error())
			case resumesAt != noGap:
				nearest, unfinished = min(nearest, resumesAt), append(unfinished, source)
			}
		}
		if sources = unfinished; r.next == start && nearest != noGap {
			r.missing, r.next = r.missing+nearest-r.next, nearest
		}
	}
	if !r.cut {
		r.missing += max(0, request.GetSize()-r.next)
	}
	switch {
	case r.missing == 0 && request.GetAskAll() && len(troubles) > 0 && !r.complete():
		return messages.Refuse(messages.Refusal_CODE_DATA_LOSS, "the log may go on after %d bytes: %s", r.next, strings.Join(troubles, "; "))
	case r.missing == 0:
		return nil
	case len(troubles) > 0:
		return messages.Refuse(messages.Refusal_CODE_DATA_LOSS, "%d bytes of the log cannot be read: %s", r.missing, strings.Join(troubles, "; "))
	}
	return messages.Refuse(messages.Refusal_CODE_DATA_LOSS, "%d bytes of the log were lost: no server that was asked holds them", r.missing)
}

func (r *logReader) complete() bool {
	return r.cut || r.request.GetSize() > 0 && r.next >= r.request.GetSize()
}

// drain sends what a source holds up to its first gap, and gives the offset at which it has more.
func (r *logReader) drain(ctx context.Context, source logSource) (resumesAt int64, err error) {
	resumesAt = noGap
	if r.complete() {
		return resumesAt, nil
	}
	// The byte before tells whether the log was cut there.
	from := &protocol.ReadPiecesRequest{Workflow: r.request.GetWorkflow(), Attempt: r.request.GetAttempt(), Offset: max(r.next-1, 0)}
	err = source(ctx, from, func(piece *protocol.LogPiece) error {
		if piece.GetOffset() > r.next {
			resumesAt = piece.GetOffset()
			return errStop
		}
		r.cut = piece.GetCut()
		if end := piece.GetOffset() + int64(len(piece.GetData())); end > r.next {
			data := piece.GetData()[r.next-piece.GetOffset():]
			r.next = end
			r.sendErr = r.send(&messages.ReadLogResponse{Stderr: piece.GetStderr(), Data: data, NextOffset: end})
		}
		return r.sendErr
	})
	if errors.Is(err, errStop) {
		err = nil
	}
	return resumesAt, err
}
