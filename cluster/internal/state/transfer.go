package state

import (
	"context"

	"github.com/hashicorp/raft"
)

// TransferLeadership, on the leader, has another voter take over without waiting for an election timeout.
func (s *Store) TransferLeadership(ctx context.Context, to Server) error {
	return s.change(ctx, func() raft.Future {
		return s.raft.LeadershipTransferToServer(raft.ServerID(to.ID), raft.ServerAddress(to.Address))
	})
}
