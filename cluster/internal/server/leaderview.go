package server

import (
	"context"

	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/actors"
	"github.com/muster/muster/cluster/internal/link"
	"github.com/muster/muster/cluster/internal/protocol"
	"github.com/muster/muster/cluster/internal/replicas"
	"github.com/muster/muster/cluster/internal/rpc"
	"github.com/muster/muster/cluster/internal/state"
	"github.com/muster/muster/messages/wire"
)

// leaderView is what the server knows, at one moment, of who leads. Only followTerms makes a new one.
type leaderView struct {
	link.LeaderView
	// leader and files are nil unless this server leads.
	leader   *actors.Leader
	files    *replicas.Leader
	replaced chan struct{}
	// leaderContext ends when the roster names another leader, or none.
	leaderContext    context.Context
	endLeaderContext context.CancelFunc
}

// followTerms runs the leader's actors for each term that this server leads, and keeps its view current.
func (s *Server) followTerms() {
	defer func() { s.leaderView.Load().endLeaderContext() }()
	for s.life.Err() == nil {
		changed := s.store.Changed()
		s.announce(nil, nil, nil)
		select {
		case term := <-s.store.Terms():
			s.lead(term)
		case <-changed:
		case <-s.life.Done():
		}
	}
}

// lead returns when the term is over and its actors have stopped.
func (s *Server) lead(term state.Term) {
	config := s.config.Leader
	config.Store, config.Term, config.Private = s.store, term.Number, s.port == nil
	config.GaveUp = func(cause error) { s.gaveUp.Store(&cause) }
	if s.metrics != nil {
		config.Store = s.metrics.Timed(s.store)
	}
	s.term.Store(term.Number)
	s.readRotations()
	s.agreement.beginTerm()
	s.agree(nil)
	config.KeepsRequests = true
	config.ClaimFeature = s.agreement.claim
	leader := actors.SpawnLeader(s.config.Runtime, config)
	life, end := context.WithCancel(term.Context)
	defer context.AfterFunc(s.life, end)()
	if s.port != nil {
		s.logger.Info("this server leads", "term", term.Number)
		s.background.Go(func() { s.followAnnouncements(life) })
	}
	files := s.leadFiles(life, term.Number)

	current := &link.Term{Life: life, PID: leader.PID(), Serve: s.serveWith(leader)}
	current.CatchUp = func(ctx context.Context, worker string) error { return leader.CatchUp(worker, s.waitIn(ctx)) }
	current.Vouch = func(ctx context.Context, result *wire.Result) bool {
		return files.Vouch(ctx, result.GetAttempt(), hashesOf(result.GetOutputs()))
	}
	for life.Err() == nil {
		changed := s.store.Changed()
		s.announce(leader, files, current)
		select {
		case <-changed:
		case <-life.Done():
		}
	}
	end()
	s.announce(nil, nil, nil)
	<-leader.Stop()
}

func (s *Server) serveWith(leader *actors.Leader) func(context.Context, proto.Message, func(proto.Message) error) error {
	return func(ctx context.Context, request proto.Message, send func(proto.Message) error) error {
		return leader.Serve(request, s.waitIn(ctx), func(response proto.Message) error {
			// Check the context here too, because a watch that always has more to send never calls wait.
			if err := ctx.Err(); err != nil {
				return err
			}
			return send(response)
		})
	}
}

// waitIn is how the leader's methods wait for a caller with this context.
func (s *Server) waitIn(ctx context.Context) func(done <-chan struct{}) error {
	return func(done <-chan struct{}) error { return s.awaitCommit(ctx, done) }
}

// awaitCommit waits for something that may need a commit. It gives up when too few servers have the disk space to
// commit.
func (s *Server) awaitCommit(ctx context.Context, done <-chan struct{}) error {
	disks := s.disks.Load().waits
	for {
		select {
		case <-done:
			return nil
		case <-s.store.CommitMoving():
			rpc.NoteMovement(ctx)
		case <-disks.Done():
			return context.Cause(disks)
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// announce replaces the view, if anything in it has changed.
func (s *Server) announce(leader *actors.Leader, files *replicas.Leader, term *link.Term) {
	roster := &protocol.Roster{Self: s.Address(), Leader: s.store.Leader()}
	for _, server := range s.store.Servers() {
		roster.Members = append(roster.Members, &protocol.Member{Id: server.ID, Address: server.Address, Voter: server.Voter})
	}
	old := s.leaderView.Load()
	if old != nil && old.Term == term && proto.Equal(old.Roster, roster) {
		return
	}
	next := &leaderView{leader: leader, files: files, replaced: make(chan struct{})}
	next.LeaderView = link.LeaderView{Roster: roster, Term: term, Changed: next.replaced}
	sameLeader := old != nil && old.Roster.GetLeader() == roster.GetLeader()
	if sameLeader {
		next.leaderContext, next.endLeaderContext = old.leaderContext, old.endLeaderContext
	} else {
		next.leaderContext, next.endLeaderContext = context.WithCancel(context.Background())
	}
	s.leaderView.Store(next)
	if old != nil {
		close(old.replaced)
		if !sameLeader {
			old.endLeaderContext()
		}
	}
}

// await returns once a view meets the condition.
func (s *Server) await(ctx context.Context, met func(*leaderView) bool) error {
	for {
		now := s.leaderView.Load()
		if met(now) {
			return nil
		}
		select {
		case <-now.Changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
