package server

import (
	"context"

	"github.com/muster/muster/cluster/internal/credentials"
	"github.com/muster/muster/cluster/internal/rpc"
	"github.com/muster/muster/internal/tunnel"
)

// openDoor lets workers into a private server. Its keys are never stored, so the directory stays that of a private node,
// and no worker of an earlier run can come back.
func (s *Server) openDoor(door *tunnel.Door) error {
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
	door.Token = keys.Token(credentials.Worker, []string{tunnel.DoorAddress}).Text()
	entrance.serve(rpc.NewHandler(admit, s.serve, s.acceptor.Handler()))
	s.door = entrance
	return nil
}
