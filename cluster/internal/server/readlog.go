package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/cluster/internal/descriptors"
	"github.com/muster/muster/cluster/internal/logread"
	"github.com/muster/muster/cluster/internal/logs"
	"github.com/muster/muster/cluster/internal/protocol"
	"github.com/muster/muster/cluster/internal/rpc"
	"github.com/muster/muster/messages"
)

// restartGrace is how long a server waits for another that may hold a part of a log. It is longer than a quick restart
// takes, so that even a caller that does not wait for itself is unaffected by one.
const restartGrace = 5 * time.Second

// outOfReach is the failure of a source that may answer later.
type outOfReach struct{ address, why string }

func (o *outOfReach) Error() string { return fmt.Sprintf("the server at %s %s", o.address, o.why) }

// serveLog answers ReadLog.
func (s *Server) serveLog(ctx context.Context, request *messages.ReadLogRequest, send func(proto.Message) error) error {
	if err := RefuseForgotten(s.store.View, request.GetWorkflow()); err != nil {
		return err
	}
	try := func(ctx context.Context, request *messages.ReadLogRequest, receive func(*messages.ReadLogResponse) error) error {
		roster := s.leaderView.Load().Roster
		if s.port != nil && len(roster.GetMembers()) == 0 {
			// This server knows of no others to ask, and would report every log as lost.
			return unavailable("the server at %s has yet to join its cluster", s.Address())
		}
		return readLog(ctx, s.logSources(roster), request, func(piece proto.Message) error { return receive(piece.(*messages.ReadLogResponse)) })
	}
	reader := logread.Reader{Patience: restartGrace, Outages: &s.outages}
	return reader.Read(ctx, try, request, func(piece *messages.ReadLogResponse) error { return send(piece) })
}

// servePieces answers ReadPieces.
func (s *Server) servePieces(ctx context.Context, request *protocol.ReadPiecesRequest, send func(proto.Message) error) error {
	err := localPieces(s.logs)(ctx, request, func(piece *protocol.LogPiece) error { return send(piece) })
	if descriptors.Short(err) {
		return unavailable("file descriptors are short")
	}
	return err
}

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
func (s *Server) logSources(roster *protocol.Roster) []logSource {
	sources := []logSource{s.ownPieces}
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

func (s *Server) ownPieces(ctx context.Context, request *protocol.ReadPiecesRequest, visit func(*protocol.LogPiece) error) error {
	err := localPieces(s.logs)(ctx, request, visit)
	switch {
	case descriptors.Short(err):
		return &outOfReach{cmp.Or(s.Address(), s.config.Dir), "is short of file descriptors"}
	case errors.Is(err, logs.ErrClosed):
		return &outOfReach{cmp.Or(s.Address(), s.config.Dir), "is shutting down"}
	}
	return err
}

func (s *Server) remotePieces(address string) logSource {
	return func(ctx context.Context, request *protocol.ReadPiecesRequest, visit func(*protocol.LogPiece) error) error {
		err := s.peers.call(ctx, address, request, func(piece proto.Message) error { return visit(piece.(*protocol.LogPiece)) })
		switch {
		case errors.Is(err, rpc.ErrUnreachable):
			return &outOfReach{address, "is down"}
		case messages.CodeOf(err) == messages.Refusal_CODE_UNAVAILABLE:
			return &outOfReach{address, fmt.Sprintf("cannot answer now (%v)", err)}
		case err != nil:
			return fmt.Errorf("on the server at %s, %w", address, err)
		}
		s.outages.End(address)
		return nil
	}
}

// ReadStoredLog answers from one store alone.
func ReadStoredLog(ctx context.Context, store *logs.Store, request *messages.ReadLogRequest, send func(proto.Message) error) error {
	return readLog(ctx, []logSource{localPieces(store)}, request, send)
}

// errStop ends the reading of a source that has reached a gap.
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

// readLog sends the parts of a log that the sources hold, and then returns an error for what is missing. If the request
// has no size, only a gap shows that something is missing. A server that is down is then an error only if the request
// has AskAll set.
func readLog(ctx context.Context, sources []logSource, request *messages.ReadLogRequest, send func(proto.Message) error) error {
	if request.GetOffset() < 0 || request.GetSize() < 0 {
		return messages.Refuse(messages.Refusal_CODE_INVALID, "the offset and the size of a log cannot be negative")
	}
	r := &logReader{request: request, send: send, next: request.GetOffset()}
	var troubles []error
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
				troubles = append(troubles, err)
			case resumesAt != noGap:
				nearest, unfinished = min(nearest, resumesAt), append(unfinished, source)
			}
		}
		sources = unfinished
		if r.next == start && nearest != noGap {
			r.missing, r.next = r.missing+nearest-r.next, nearest
		}
	}
	if r.missing > 0 {
		troubles = append(troubles, r.askWhy(ctx, sources)...)
	}
	if !r.cut {
		r.missing += max(0, request.GetSize()-r.next)
	}
	switch {
	case r.missing == 0 && request.GetAskAll() && len(troubles) > 0 && !r.complete():
		return refuseLog(fmt.Sprintf("the log may go on after %d bytes", r.next), troubles)
	case r.missing == 0:
		return nil
	case len(troubles) > 0:
		return refuseLog(fmt.Sprintf("%d bytes of the log cannot be read", r.missing), troubles)
	}
	return messages.Refuse(messages.Refusal_CODE_DATA_LOSS, "%d bytes of the log were lost: no server that was asked holds them", r.missing)
}

// refuseLog says what is missing and why, and lists the servers that are worth waiting for.
func refuseLog(what string, troubles []error) error {
	var causes, unreached []string
	for _, trouble := range troubles {
		causes = append(causes, trouble.Error())
		if absent, ok := errors.AsType[*outOfReach](trouble); ok {
			unreached = append(unreached, absent.address)
		}
	}
	refusal := messages.Refuse(messages.Refusal_CODE_DATA_LOSS, "%s: %s", what, strings.Join(causes, "; "))
	refusal.Unreached = unreached
	return refusal
}

func (r *logReader) complete() bool {
	return r.cut || r.request.GetSize() > 0 && r.next >= r.request.GetSize()
}

// askWhy collects the causes from sources that were not read to their end. A source says only there why it could not
// store a part, and a read that ends with a gap stops before that.
func (r *logReader) askWhy(ctx context.Context, unfinished []logSource) (causes []error) {
	pastTheEnd := &protocol.ReadPiecesRequest{Workflow: r.request.GetWorkflow(), Attempt: r.request.GetAttempt(), Offset: noGap}
	for _, source := range unfinished {
		if err := source(ctx, pastTheEnd, func(*protocol.LogPiece) error { return nil }); err != nil {
			causes = append(causes, err)
		}
	}
	return causes
}

// drain sends what a source holds up to its first gap, and gives the offset at which it has more.
func (r *logReader) drain(ctx context.Context, source logSource) (resumesAt int64, err error) {
	resumesAt = noGap
	if r.complete() {
		return resumesAt, nil
	}
	// Start one byte early, because the piece that holds that byte shows whether the log was cut there.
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
