package server

import (
	"errors"
	"sync/atomic"
)

// A server of the first release would store any entry, and misread it once it led. It can come back as a member
// without joining: it was down when a feature was first used, and was then started with the old binary. So from that
// first use on, raft sends such a server nothing. Its log then lacks a committed entry, and it cannot be elected.
//
// Later servers need no fence, because their stores refuse the features that they lack.

// guardedRaftProtocol is the ALPN name that servers which check features use for raft. The protocol itself is the same
// as raftProtocol.
const guardedRaftProtocol = "muster-raft-features"

var errFenced = errors.New("the server is of a release that lacks features which the cluster has used; upgrade Muster on it")

// fencedConn is a connection to a server of the first release. The fence is checked at each write, because raft keeps
// its connections open.
type fencedConn struct {
	dialed
	fenced *atomic.Bool
}

func (c fencedConn) Write(data []byte) (int, error) {
	if c.fenced.Load() {
		return 0, errFenced
	}
	return c.dialed.Write(data)
}
