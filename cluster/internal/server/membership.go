package server

import (
	"context"
	"fmt"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/cluster/internal/client"
	"github.com/muster/muster/cluster/internal/credentials"
	"github.com/muster/muster/cluster/internal/protocol"
	"github.com/muster/muster/cluster/internal/rpc"
	"github.com/muster/muster/messages"
)

// upkeepInterval is how often a server that is out of touch asks whether it still belongs. It is also how long a removed
// one goes on serving, so that the request that removed it is answered.
const upkeepInterval = time.Second

// Restarted reports whether the directory is that of a voter among several, which may have no quorum until others start.
func (s *Server) Restarted() bool { return s.store.IsVoter() && len(s.others()) > 0 }

// Removed closes when the server learns that it is no longer one of its cluster.
func (s *Server) Removed() <-chan struct{} { return s.removed }

// Lost returns a channel that delivers one error if the server's state is deleted while it runs, or comes to use a
// feature that it lacks.
func (s *Server) Lost() <-chan error { return s.store.Lost() }

// Configure merges settings into the cluster's. It works before [Server.Join] too.
func (s *Server) Configure(ctx context.Context, settings *messages.Settings) error {
	if s.store.IsVoter() {
		return s.Do(ctx, settings, func(proto.Message) error { return nil })
	}
	return s.askOthers(ctx, settings)
}

// askOthers calls the cluster as a client does, for a server that hears from no leader.
func (s *Server) askOthers(ctx context.Context, request proto.Message) error {
	addresses := s.otherAddresses()
	if len(addresses) == 0 {
		return fmt.Errorf("the token names no server but this one, %s; copy it again from a running server", s.Address())
	}
	book, err := rpc.NewAddressBook(addresses)
	if err != nil {
		return err
	}
	dialer := rpc.TokenDialer(s.ring.Keys().Token(credentials.Server, addresses)).Over(s.platform.Network)
	cluster := client.NewRemote(dialer, book, 0, s.logger)
	defer cluster.Close()
	return cluster.Do(ctx, request, func(proto.Message) error { return nil })
}

func (s *Server) askToJoin(ctx context.Context) error {
	request := &protocol.JoinRequest{Id: s.store.ID(), Address: s.Address(), Features: s.features}
	if err := s.describeHome(ctx, request); err != nil {
		return err
	}
	return s.askOthers(ctx, request)
}

// Join returns once the server is a voter and has written its tokens. A lone server also leads by then.
func (s *Server) Join(ctx context.Context) error {
	if !s.store.IsVoter() {
		if err := s.askToJoin(ctx); err != nil {
			return fmt.Errorf("cannot join the cluster: %w", err)
		}
	}
	err := s.await(ctx, func(now *leaderView) bool {
		return s.memberIn(now.Roster).GetVoter() && (now.Term != nil || len(now.Roster.GetMembers()) > 1)
	})
	if err == nil {
		// A restarted server has applied the end of its log only by now.
		err = s.checkHomeAtStart(ctx)
	}
	if err != nil || s.port == nil {
		return err
	}
	if err := s.publish(s.leaderView.Load().Roster); err != nil {
		return err
	}
	s.background.Go(s.keepTokens)
	s.background.Go(s.keepMembership)
	return nil
}

// memberIn gives nil if the roster lacks this server.
func (s *Server) memberIn(roster *protocol.Roster) *protocol.Member {
	for _, member := range roster.GetMembers() {
		if member.GetId() == s.store.ID() {
			return member
		}
	}
	return nil
}

// publish writes the keys, and tokens that name every voter.
func (s *Server) publish(roster *protocol.Roster) error {
	s.publishing.Lock()
	defer s.publishing.Unlock()
	keys := s.ring.Keys()
	if err := keys.Save(s.config.Dir); err != nil {
		return err
	}
	return keys.Publish(s.config.Dir, s.tokenAddresses(roster))
}

func (s *Server) tokenAddresses(roster *protocol.Roster) []string {
	var addresses []string
	for _, member := range roster.GetMembers() {
		if member.GetId() == s.store.ID() {
			addresses = append(addresses, s.Address())
		} else if member.GetVoter() {
			addresses = append(addresses, member.GetAddress())
		}
	}
	return slices.DeleteFunc(addresses, func(address string) bool { return credentials.CheckAddress(address) != nil })
}

func (s *Server) keepTokens() {
	const retryAfter = time.Minute
	for s.life.Err() == nil {
		now, rotated := s.leaderView.Load(), s.ring.Changed()
		var retry <-chan time.Time
		if err := s.publish(now.Roster); err != nil {
			s.logger.Warn("the token files are out of date", "error", err)
			retry = time.After(retryAfter)
		}
		select {
		case <-now.Changed:
		case <-rotated:
		case <-retry:
		case <-s.life.Done():
		}
	}
}

// keepMembership asks the leader whether this server still belongs, and at which address. raft does not cover this,
// because a server that has moved or was removed hears nothing from the leader.
func (s *Server) keepMembership() {
	for s.await(s.life, s.outOfTouch) == nil {
		verdict := s.leadersRoster()
		me := s.memberIn(verdict)
		if me != nil && me.GetAddress() != s.Address() {
			if err := s.askToJoin(s.life); err != nil && s.life.Err() == nil {
				s.logger.Warn("the cluster has not taken this server's new address", "error", err)
			}
		}
		select {
		case <-time.After(upkeepInterval):
		case <-s.life.Done():
			return
		}
		if verdict != nil && me == nil {
			close(s.removed)
			return
		}
	}
}

func (s *Server) outOfTouch(now *leaderView) bool {
	return now.Roster.GetLeader() == "" || s.memberIn(now.Roster).GetAddress() != s.Address()
}

// leadersRoster gives nil if no server that answers leads.
func (s *Server) leadersRoster() *protocol.Roster {
	for _, roster := range s.probeOthers(s.life) {
		if roster != nil && roster.GetLeader() == roster.GetSelf() {
			return roster
		}
	}
	return nil
}
