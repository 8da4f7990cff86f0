package server

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/muster/muster/cluster/internal/credentials"
	"github.com/muster/muster/cluster/internal/protocol"
	"github.com/muster/muster/cluster/internal/state"
	"github.com/muster/muster/messages"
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

// reachable holds the ids of the servers that answer, this one included.
func (s *Server) reachable(ctx context.Context) map[string]bool {
	ids := map[string]bool{s.store.ID(): true}
	for server, roster := range s.probeOthers(ctx) {
		ids[server.ID] = roster != nil
	}
	return ids
}

func (s *Server) listServers(ctx context.Context) *messages.ListServersResponse {
	response, reachable := &messages.ListServersResponse{}, s.reachable(ctx)
	for _, server := range s.store.Servers() {
		response.Servers = append(response.Servers, &messages.Server{
			Address: server.Address, Leader: server.Leader, Voter: server.Voter, Reachable: reachable[server.ID],
		})
	}
	return response
}

func (s *Server) addServer(ctx context.Context, request *protocol.JoinRequest) error {
	if err := credentials.CheckAddress(request.GetAddress()); err != nil {
		return messages.Refuse(messages.Refusal_CODE_INVALID, "%v", err)
	}
	if id := request.GetId(); id == "" || len(id) > messages.MaxName {
		return messages.Refuse(messages.Refusal_CODE_INVALID, "a server needs an id of up to %d bytes", messages.MaxName)
	}
	err := s.store.AddServer(ctx, request.GetId(), request.GetAddress())
	if err == nil {
		s.logger.Info("a server joined", "address", request.GetAddress())
	}
	return refuseChange(ctx, err)
}

// removeServer refuses a removal that would leave no quorum, as nothing but a restore could undo it.
func (s *Server) removeServer(ctx context.Context, address string) error {
	var target *state.Server
	var addresses []string
	voters, up, reachable := 0, 0, s.reachable(ctx)
	for _, server := range s.store.Servers() {
		if addresses = append(addresses, server.Address); server.Address == address {
			target = &server
		} else if server.Voter {
			if voters++; reachable[server.ID] {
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
	err := s.store.RemoveServer(ctx, target.ID)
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
	case errors.Is(err, state.ErrNotLeader), errors.Is(err, state.ErrClosed):
		return unavailable("%v", err)
	}
	return messages.Refuse(messages.Refusal_CODE_CONFLICT, "%v", err)
}
