// Package frames holds what the leader and its workers must agree on about the frames between them.
package frames

import "time"

const (
	// Protocol is the version of the frames. A leader accepts workers of its own version and older.
	Protocol = 1
	// WindowBytes bounds the unconfirmed bytes on a link, in each direction. One large value may exceed it.
	WindowBytes = 4 << 20
)

// These hold unless the cluster's settings say otherwise. A worker goes by them until it is first welcomed.
const (
	DefaultHeartbeatInterval = 2 * time.Second
	DefaultHeartbeatTimeout  = 15 * time.Second
)

// Newer reports whether the first epoch and term come after the second.
func Newer(epoch, term, thanEpoch, thanTerm uint64) bool {
	return epoch > thanEpoch || epoch == thanEpoch && term > thanTerm
}
