package link

import (
	"context"
	"net/http"
	"sync"
	"time"

	"connectrpc.com/connect"
	"github.com/asynkron/protoactor-go/actor"
	"github.com/hashicorp/go-hclog"

	"github.com/muster/muster/cluster/internal/inflight"
	"github.com/muster/muster/cluster/internal/protocol"
	"github.com/muster/muster/cluster/internal/rpc"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// Term gives access to the leader's actors, for as long as this server leads.
type Term struct {
	// Life ends with the term.
	Life context.Context
	PID  *actor.PID
	// Serve answers API requests.
	Serve rpc.Serve
	// CatchUp returns once the frames that the named worker has sent so far are handled.
	CatchUp func(ctx context.Context, worker string) error
	// Vouch, unless it is nil, reports whether the staged outputs that a result names are still stored.
	Vouch func(ctx context.Context, result *wire.Result) bool
}

// LeaderView is what a server knows, at one moment, of who leads.
type LeaderView struct {
	Roster *protocol.Roster
	// Term is nil unless the server leads.
	Term *Term
	// Changed closes when there is a newer view.
	Changed <-chan struct{}
}

// Acceptor is the servers' side of the link.
type Acceptor struct {
	System     *actor.ActorSystem
	Logger     hclog.Logger
	LeaderView func() LeaderView
	// StoreLog returns once the chunk can be read.
	StoreLog func(*protocol.LogChunk) error

	packer       rpc.Packer
	makeIntake   sync.Once
	sharedIntake *rpc.Intake
}

// arrivingLimits is generous because a write for which there is no room closes its link.
var arrivingLimits = inflight.Limits{Medium: 256 << 20, Large: 768 << 20}

// intake bounds the writes of all the links together. It is apart from that of the API, so no client can hold up a worker.
func (a *Acceptor) intake() *rpc.Intake {
	a.makeIntake.Do(func() { a.sharedIntake = rpc.NewIntake("workers' reports", maxUplink, maxUplinkMemory, arrivingLimits) })
	return a.sharedIntake
}

// remoteStream is the leader's side of a stream over the network.
type remoteStream struct {
	*connect.BidiStream[protocol.Uplink, protocol.Downlink]
	ctx context.Context
	// room is what the last write takes. The receiver releases it.
	room inflight.Room
}

func (r *remoteStream) Receive() (uplink *protocol.Uplink, err error) {
	uplink = &protocol.Uplink{}
	r.room, err = rpc.SourceOf(r.ctx).Receive(r.ctx, uplink)
	return uplink, err
}

// interrupts make a blocked call on a stream fail.
type interrupts struct {
	receive, send func()
}

type controllerKey struct{}

// Handler serves [rpc.LinkPath].
func (a *Acceptor) Handler() http.Handler {
	open := func(ctx context.Context, stream *connect.BidiStream[protocol.Uplink, protocol.Downlink]) error {
		controller, past := ctx.Value(controllerKey{}).(*http.ResponseController), time.Unix(1, 0)
		return rpc.ToWire(a.accept(ctx, stream.Peer().Addr, &remoteStream{BidiStream: stream, ctx: ctx}, interrupts{
			receive: func() { _ = controller.SetReadDeadline(past) },
			send:    func() { _ = controller.SetWriteDeadline(past) },
		}))
	}
	handler := a.intake().Divert(connect.NewBidiStreamHandler(rpc.LinkPath, open, rpc.HandlerOptions()))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		ctx := context.WithValue(r.Context(), controllerKey{}, http.NewResponseController(w))
		handler.ServeHTTP(w, r.WithContext(ctx))
	})
}

// accept keeps a worker waiting until this server leads, and sends it each change of the roster meanwhile. So whichever
// server wins an election already has the workers connected.
func (a *Acceptor) accept(ctx context.Context, from string, s stream[protocol.Uplink, protocol.Downlink], interrupt interrupts) error {
	patience := time.NewTimer(2 * dialTimeout)
	defer patience.Stop()
	for {
		leaderView := a.LeaderView()
		news := &protocol.Downlink{Roster: leaderView.Roster, Accepted: leaderView.Term != nil}
		if news.Accepted {
			news.Pacing = &protocol.Pacing{}
		}
		if err := s.Send(news); err != nil {
			return err
		}
		if leaderView.Term != nil {
			return newLeaderEnd(ctx, a, leaderView, s, from).run(interrupt)
		}
		select {
		case <-leaderView.Changed:
		case <-patience.C:
			return errNotLeading()
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func errNotLeading() error {
	return messages.Refuse(messages.Refusal_CODE_UNAVAILABLE, "this server does not lead")
}
