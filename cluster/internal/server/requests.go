package server

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/cluster/internal/backup"
	"github.com/muster/muster/cluster/internal/credentials"
	"github.com/muster/muster/cluster/internal/protocol"
	"github.com/muster/muster/cluster/internal/replicas"
	"github.com/muster/muster/cluster/internal/rpc"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// leaderWait is how long a request waits for a leader. It is longer than an election takes.
const leaderWait = 2 * time.Second

func unavailable(format string, args ...any) error {
	return messages.Refuse(messages.Refusal_CODE_UNAVAILABLE, format, args...)
}

// serveEmbedder is serve for the program that embeds the server. The leader keeps a submitted workflow, and that program
// may go on to change its own.
func (s *Server) serveEmbedder(ctx context.Context, request proto.Message, send func(proto.Message) error) error {
	switch request.(type) {
	case *messages.SubmitRequest, *messages.SubmitWithFeaturesRequest, *messages.SubmitManyRequest:
		request = proto.Clone(request)
	}
	return s.serve(ctx, request, send)
}

// serve makes one try at any request, from the port or from this process.
func (s *Server) serve(ctx context.Context, request proto.Message, send func(proto.Message) error) error {
	if err := s.refuseMisread(request); err != nil {
		return err
	}
	if s.port == nil {
		switch request.(type) {
		case *protocol.EnrolRequest, *protocol.JoinRequest, *messages.RemoveServerRequest, *protocol.ProbeRequest, replicas.Request:
			return messages.Refuse(messages.Refusal_CODE_CONFLICT, "a private node is the only server that it can have")
		case *messages.RotateTokenRequest:
			return messages.Refuse(messages.Refusal_CODE_CONFLICT, "a private node has no tokens")
		}
	}
	switch request := request.(type) {
	case *protocol.FollowRequest:
		return s.follow(ctx, send)
	case *protocol.ProbeRequest:
		return send(s.report())
	case replicas.Request:
		return s.shelf.Serve(ctx, request, send)
	case *protocol.ReadPiecesRequest:
		return s.servePieces(ctx, request, send)
	case *messages.ReadLogRequest:
		return s.serveLog(ctx, request, send)
	case *messages.ListServersRequest:
		// Answer locally if there is no leader, since that is when it matters most who is down or behind.
		if err := s.throughLeader(ctx, request, send); !errors.Is(err, errNoQuorum) && !errors.Is(err, errStarting) {
			return err
		}
		return send(s.listServers(ctx))
	}
	for {
		// A term begins once the entries of earlier ones are committed, which over a slow link can take minutes. A request
		// waits for that as it would for a large commit within a term.
		if err := s.throughLeader(ctx, request, send); !errors.Is(err, errStarting) || !s.store.Committing() {
			return err
		}
		if s.store.Sending() {
			rpc.NoteMovement(ctx)
		}
	}
}

func (s *Server) follow(ctx context.Context, send func(proto.Message) error) error {
	for {
		now := s.leaderView.Load()
		if err := send(now.Roster); err != nil {
			return err
		}
		select {
		case <-now.Changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// throughLeader answers if this server leads, and otherwise forwards, once, to the one that does.
func (s *Server) throughLeader(ctx context.Context, request proto.Message, send func(proto.Message) error) error {
	var patience <-chan time.Time
	for {
		now := s.leaderView.Load()
		switch leader := now.Roster.GetLeader(); {
		case now.Term != nil:
			return s.blameDisk(s.asLeader(ctx, now, request, send))
		case s.port == nil || leader == s.Address():
			// Its term is about to begin.
		case s.memberIn(now.Roster) == nil:
			return unavailable("the server at %s is not one of the cluster's: it has yet to join, or was removed", s.Address())
		case rpc.FromServer(ctx):
			return s.blameDisk(unavailable("the server at %s no longer leads", s.Address()))
		case leader != "":
			if answered, err := s.forward(ctx, now, request, send); answered {
				return err
			}
		}
		if patience == nil {
			patience = time.After(leaderWait)
		}
		select {
		case <-now.Changed:
		case <-patience:
			return s.blameDisk(s.leaderless(now.Roster))
		case <-ctx.Done():
			return ctx.Err()
		case <-s.life.Done():
			return unavailable("the server at %s is shutting down", s.Address())
		}
	}
}

func (s *Server) asLeader(ctx context.Context, now *leaderView, request proto.Message, send func(proto.Message) error) error {
	switch request := request.(type) {
	case *messages.ListServersRequest:
		return send(s.listServers(ctx))
	case *messages.SubmitRequest, *messages.SubmitWithFeaturesRequest, *messages.SubmitManyRequest, *messages.PutScheduleRequest:
		if err := s.requireFeatures(ctx, request); err != nil {
			return err
		}
		if many, is := request.(*messages.SubmitManyRequest); is && slices.ContainsFunc(many.GetSubmits(), hasSnapshot) {
			return s.submitManyStaged(ctx, now, many, send)
		}
		if err := s.requireSnapshot(ctx, workflowOf(request)); err != nil {
			return err
		}
	case *messages.PauseRequest, *messages.SetRequest, *messages.CancelJobsRequest, *messages.RetryRequest, *messages.RetryJobsRequest:
		if err := s.requireFeatures(ctx, request); err != nil {
			return err
		}
	case *wire.ForJobRequest:
		return s.serveForJob(ctx, now, request, send)
	case *messages.SendFilesRequest:
		return answer(send)(s.sendClientFiles(ctx, request))
	case *wire.OpenJobRequest:
		return answer(send)(s.openJob(ctx, now, request))
	case *wire.SendJobFilesRequest:
		return answer(send)(s.sendJobFiles(ctx, now, request))
	case *wire.ReadJobFilesRequest:
		return answer(send)(s.readJobFiles(ctx, now, request))
	case *messages.ReadFilesRequest:
		return answer(send)(s.readFiles(ctx, request))
	case *messages.RemoveServerRequest:
		if err := s.removeServer(ctx, now.files, request.GetAddress()); err != nil {
			return err
		}
		return send(&messages.RemoveServerResponse{})
	case *messages.BackupRequest:
		return s.backUp(ctx, now, request, send)
	case *protocol.ClaimFilesRequest:
		return answer(send)(s.claimFiles(ctx))
	case *messages.RotateTokenRequest:
		response, err := s.rotate(ctx, request)
		if err != nil {
			return err
		}
		return send(response)
	case *messages.Settings:
		if err := s.requireFeatures(ctx, request); err != nil {
			return err
		}
		merged, err := now.leader.Configure(request, s.waitIn(ctx))
		if err != nil {
			return err
		}
		return send(merged)
	case *protocol.EnrolRequest:
		return send(s.ring.Keys().Record())
	case *protocol.JoinRequest:
		if err := s.addServer(ctx, now.files, request); err != nil {
			return err
		}
		return send(&protocol.JoinResponse{})
	}
	return now.Term.Serve(ctx, request, send)
}

// backUp first makes sure that this server still leads, and so has all that was acknowledged.
func (s *Server) backUp(ctx context.Context, now *leaderView, request *messages.BackupRequest, send func(proto.Message) error) error {
	if request.GetWithFiles() {
		resume := now.files.Pause()
		defer resume()
	}
	if err := s.commit(ctx); err != nil {
		return err
	}
	contents := backup.Contents{WithKeys: !request.GetWithoutKeys() && rpc.CallerKind(ctx) == credentials.Server, WithFiles: request.GetWithFiles()}
	if s.ring != nil {
		contents.Keys = s.ring.Keys()
	}
	contents.Read = func(ctx context.Context, request *messages.ReadFilesRequest) (*messages.ReadFilesResponse, error) {
		response, err := s.readFiles(ctx, request)
		if now.Term.Life.Err() != nil {
			// The next leader does not know of the pause, and may remove files.
			return nil, unavailable("the server no longer leads")
		}
		return response, err
	}
	return backup.Send(ctx, s.store, contents, send)
}

// forward sends a request to the leader. It reports answered as false if that leader was lost before any response, so
// that another can be tried. It gives up on a leader as soon as raft has, even one that is frozen.
func (s *Server) forward(caller context.Context, now *leaderView, request proto.Message, send func(proto.Message) error) (answered bool, err error) {
	ctx, cancel := context.WithCancel(caller)
	defer cancel()
	defer context.AfterFunc(now.leaderContext, cancel)()
	var sendErr error
	err = s.peers.call(ctx, now.Roster.GetLeader(), request, func(response proto.Message) error {
		answered, sendErr = true, send(response)
		return sendErr
	})
	lost := errors.Is(err, rpc.ErrUnreachable) || err != nil && ctx.Err() != nil
	if !lost || sendErr != nil || caller.Err() != nil {
		return true, err
	}
	return answered, unavailable("the leader at %s was lost", now.Roster.GetLeader())
}

var (
	errNoQuorum = errors.New("no quorum")
	errStarting = unavailable("the leader is still starting")
)

func (s *Server) leaderless(roster *protocol.Roster) error {
	var voters []string
	for _, member := range roster.GetMembers() {
		if member.GetVoter() {
			voters = append(voters, member.GetAddress())
		}
	}
	switch {
	case s.port == nil || roster.GetLeader() == s.Address():
		return errStarting
	case roster.GetLeader() != "":
		return unavailable("the server at %s cannot reach the leader at %s", s.Address(), roster.GetLeader())
	}
	advice := "start those that are down"
	if recorded := s.memberIn(roster).GetAddress(); recorded != "" && recorded != s.Address() {
		advice = fmt.Sprintf("it has moved from %s, and only a majority at their old addresses can record that: "+
			"start them there and move one at a time or, if those addresses are gone, stop all servers, "+
			"take 'muster backup --dir' of one and start a new cluster with --restore", recorded)
	}
	return fmt.Errorf("%w: %w", errNoQuorum, unavailable(
		"the server at %s has no leader, which takes %d of the %d servers (%s); %s",
		s.Address(), len(voters)/2+1, len(voters), strings.Join(voters, ", "), advice))
}
