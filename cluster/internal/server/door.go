package server

import (
	"context"
	"net"

	"github.com/muster/muster/cluster/internal/credentials"
	"github.com/muster/muster/cluster/internal/rpc"
)

// doorAddress stands for the door in its token. The workers dial in their own way, so no network is asked for it.
const doorAddress = "private.invalid:1"

// openDoor lets workers into a private server. Its keys are never stored, so the directory stays that of a private node,
// and no worker of an earlier run can come back.
func (s *Server) openDoor(door net.Listener) error {
	keys, err := credentials.NewKeys()
	if err != nil {
		return err
	}
	entrance := newPort(door, s.logger)
	if entrance.listenTLS, _, err = keys.Issue(); err != nil {
		return err
	}
	ring := credentials.NewRing(keys)
	admit := func(ctx context.Context, token string) (credentials.Pass, error) {
		pass, err := ring.Admit(token)
		if err == nil {
			recognise(ctx)
		}
		return pass, err
	}
	s.doorToken = keys.Token(credentials.Worker, []string{doorAddress}).Text()
	entrance.serve(rpc.NewHandler(admit, s.serve, s.acceptor.Handler()))
	s.door = entrance
	return nil
}

// DoorToken is empty unless the server has a door.
func (s *Server) DoorToken() string { return s.doorToken }
