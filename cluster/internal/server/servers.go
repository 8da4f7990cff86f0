package server

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/muster/muster/cluster/internal/credentials"
	"github.com/muster/muster/cluster/internal/protocol"
	"github.com/muster/muster/cluster/internal/replicas"
	"github.com/muster/muster/cluster/internal/state"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/feature"
)

// others lists the servers but this one.
func (s *Server) others() []state.Server {
	return slices.DeleteFunc(s.store.Servers(), func(server state.Server) bool { return server.ID == s.store.ID() })
}

// otherAddresses lists where this server's directory and its token say that the others are.
func (s *Server) otherAddresses() []string {
	var addresses []string
	for _, server := range s.others() {
		addresses = append(addresses, server.Address)
	}
	if s.config.Join != nil {
		addresses = append(addresses, s.config.Join.Addresses...)
	}
	return slices.DeleteFunc(addresses, func(address string) bool {
		return address == s.Address() || credentials.CheckAddress(address) != nil
	})
}

// reports holds what the servers that answer say of themselves, this one included, by their ids.
func (s *Server) reports(ctx context.Context) map[string]*protocol.Roster {
	reports := map[string]*protocol.Roster{s.store.ID(): s.report()}
	for server, roster := range s.probeOthers(ctx) {
		reports[server.ID] = roster
	}
	return reports
}

func (s *Server) listServers(ctx context.Context) *messages.ListServersResponse {
	response, reports := &messages.ListServersResponse{}, s.reports(ctx)
	// An error is ignored, because the list is most useful when something is broken.
	announced, _ := s.storedAnnouncements()
	files := s.leaderView.Load().files
	for _, server := range s.store.Servers() {
		described := describe(server, reports[server.ID], s.store.Follower(server.ID))
		s.describeFeatures(described, reports[server.ID], announced.GetServers()[server.ID])
		if files != nil && described.GetReady() {
			described.Problem = files.Problem(server.ID)
			described.Ready = new(described.Problem == "")
		}
		response.Servers = append(response.Servers, described)
	}
	return response
}

// describe combines what a server says, which is nil if it does not answer, with what its leader sees. A server of the
// first release says nothing of its readiness.
func describe(server state.Server, says *protocol.Roster, seen state.Follower) *messages.Server {
	var problem string
	switch {
	case says == nil:
		problem = "the server does not answer"
	case says.GetDiskError() != "":
		problem = "the server cannot store its state: " + says.GetDiskError()
	case says.GetNotReady() != "":
		problem = says.GetNotReady()
	case says.GetLeader() == "":
		problem = "the server has no leader"
	case seen.Behind || seen.Lag == nil || !server.Voter:
		problem = "the server is behind the leader"
	}
	return &messages.Server{
		Address: server.Address, Leader: server.Leader, Voter: server.Voter, Reachable: says != nil,
		Lag: seen.Lag, DiskError: says.GetDiskError(), Ready: new(problem == ""), Problem: problem,
	}
}

func (s *Server) addServer(ctx context.Context, files *replicas.Leader, request *protocol.JoinRequest) error {
	if err := credentials.CheckAddress(request.GetAddress()); err != nil {
		return messages.Refuse(messages.Refusal_CODE_INVALID, "%v", err)
	}
	if id := request.GetId(); id == "" || len(id) > messages.MaxName {
		return messages.Refuse(messages.Refusal_CODE_INVALID, "a server needs an id of up to %d bytes", messages.MaxName)
	}
	if err := s.refuseMisplaced(request); err != nil {
		return err
	}
	claimed, joined := s.agreement.beginJoin(request.GetFeatures())
	defer joined()
	if err := s.refuseOutdated(request, claimed); err != nil {
		return err
	}
	promoted := func() {}
	defer func() { promoted() }()
	copyFiles := func() error {
		// A server of an older release cannot take files, and no staged workflow is let in while it is a member.
		if !slices.Contains(request.GetFeatures(), feature.Stage) {
			return nil
		}
		done, err := files.PrepareVoter(ctx, request.GetId())
		if err == nil {
			promoted = done
		}
		return err
	}
	if err := s.store.AddServer(ctx, request.GetId(), request.GetAddress(), copyFiles); err != nil {
		return refuseChange(ctx, err)
	}
	s.logger.Info("a server joined", "address", request.GetAddress())
	_, err := s.recordAnnouncements(ctx, map[string][]string{request.GetId(): request.GetFeatures()})
	return err
}

// removeServer refuses a removal that would leave no quorum, as nothing but a restore could undo it.
func (s *Server) removeServer(ctx context.Context, files *replicas.Leader, address string) error {
	var target *state.Server
	var addresses []string
	voters, up, reports := 0, 0, s.reports(ctx)
	for _, server := range s.store.Servers() {
		addresses = append(addresses, server.Address)
		if server.Address == address {
			target = &server
		} else if server.Voter {
			voters++
			if reports[server.ID] != nil {
				up++
			}
		}
	}
	switch {
	case target == nil:
		return messages.Refuse(messages.Refusal_CODE_NOT_FOUND,
			"no server has the address %.100q; the servers are %s", address, strings.Join(addresses, ", "))
	case voters > 0 && up <= voters/2:
		return messages.Refuse(messages.Refusal_CODE_CONFLICT,
			"without %s only %d of %d servers would be up, which is no quorum; start or remove those that are down first", address, up, voters)
	}
	removed, err := files.PrepareRemoval(ctx, replicaOf(*target), reports[target.ID] != nil)
	if err != nil {
		return err
	}
	defer removed()
	err = s.store.RemoveServer(ctx, target.ID)
	if err == nil {
		s.logger.Info("a server was removed", "address", address)
	}
	return refuseChange(ctx, err)
}

func refuseChange(ctx context.Context, err error) error {
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return ctx.Err()
	case messages.CodeOf(err) != messages.Refusal_CODE_UNSPECIFIED:
		return err
	case errors.Is(err, state.ErrNotLeader), errors.Is(err, state.ErrClosed):
		return unavailable("%v", err)
	}
	return messages.Refuse(messages.Refusal_CODE_CONFLICT, "%v", err)
}
