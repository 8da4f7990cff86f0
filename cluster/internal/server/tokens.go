package server

import (
	"context"
	"fmt"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/actors"
	"github.com/muster/muster/cluster/internal/credentials"
	"github.com/muster/muster/cluster/internal/protocol"
	"github.com/muster/muster/cluster/internal/rpc"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// rotationsKey holds the [protocol.Rotations] in the store, beside the actors' records.
const rotationsKey = "T"

// admit checks a token. After a start it first waits until the server has asked the others which tokens were replaced
// while it was down.
func (s *Server) admit(ctx context.Context, token string) (credentials.Pass, error) {
	if !rpc.FromServer(ctx) {
		<-s.tokensKnown
	}
	pass, err := s.ring.Admit(token)
	if err == nil {
		recognise(ctx)
	}
	return pass, err
}

// followRotations keeps the tokens current. The leader announces a rotation at once, so this matters only to a server
// that missed the announcement.
func (s *Server) followRotations() {
	unheard := len(s.store.Servers()) / 2
	for _, roster := range s.probeOthers(s.life) {
		if roster != nil {
			unheard--
		}
		if unheard <= 0 {
			break
		}
	}
	close(s.tokensKnown)
	ticker := time.NewTicker(upkeepInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			s.readRotations()
		case <-s.life.Done():
			return
		}
	}
}

func (s *Server) readRotations() {
	if s.ring == nil {
		return
	}
	stored := &protocol.Rotations{}
	if err := s.store.View(func(view actors.View) error { return proto.Unmarshal(view.Get([]byte(rotationsKey)), stored) }); err != nil {
		s.logger.Error("cannot read which tokens are current", "error", err)
	}
	s.ring.Learn(stored)
}

// rotate, on the leader, returns once no server that answers accepts the old token.
func (s *Server) rotate(ctx context.Context, request *messages.RotateTokenRequest) (*messages.RotateTokenResponse, error) {
	if caller := rpc.CallerKind(ctx); caller != credentials.Server {
		return nil, messages.Refuse(messages.Refusal_CODE_DENIED,
			"a %s token cannot replace a token; use server.token from a server's directory", caller)
	}
	kind, err := credentials.ParseKind(request.GetKind())
	if err != nil {
		return nil, messages.Refuse(messages.Refusal_CODE_INVALID, "%v", err)
	}
	s.rotating.Lock()
	defer s.rotating.Unlock()
	s.readRotations()
	keys := s.ring.Keys().Rotate(kind, time.Now())
	value, err := proto.Marshal(keys.Rotations())
	if err != nil {
		return nil, err
	}
	if err := s.commit(ctx, &wire.Write{Key: []byte(rotationsKey), Value: value}); err != nil {
		return nil, err
	}
	s.ring.Learn(keys.Rotations())
	s.logger.Info("a token was replaced", "kind", kind)

	roster := s.leaderView.Load().Roster
	response := &messages.RotateTokenResponse{Token: keys.Token(kind, s.tokenAddresses(roster)).Text()}
	// Probe each server with the new token, because a server learns of a rotation by seeing its token.
	for server, answer := range s.probeOthers(rpc.OnBehalfOf(ctx, response.Token, kind)) {
		if answer == nil {
			response.Unreached = append(response.Unreached, server.Address)
		}
	}
	if err := s.publish(roster); err != nil {
		return nil, fmt.Errorf("the token was replaced, but the leader's token files are out of date: %w", err)
	}
	return response, nil
}

// commit stores writes of the server's own in the term that it leads. With none, it shows that the server still leads.
func (s *Server) commit(ctx context.Context, writes ...*wire.Write) error {
	return s.commitIn(ctx, s.term.Load(), writes...)
}

// commitIn fails unless this server leads in that term.
func (s *Server) commitIn(ctx context.Context, term uint64, writes ...*wire.Write) error {
	var failure error
	done := make(chan struct{})
	s.store.Commit(&wire.Batch{Term: term, Writes: writes}, func(err error) {
		failure = err
		close(done)
	})
	if err := s.awaitCommit(ctx, done); err != nil {
		return err
	}
	if failure != nil {
		return unavailable("%v", failure)
	}
	return nil
}
