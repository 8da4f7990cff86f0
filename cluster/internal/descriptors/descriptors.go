// Package descriptors shares out a server's file descriptors, so that its callers cannot take those that its files need.
//
// Output could wait for a descriptor, but the callers that hold them may be waiting for that output's job. So the port turns
// callers away first.
package descriptors

import (
	"errors"
	"net"
	"syscall"
)

const (
	// The descriptors kept for files are the limit divided by keptShare, but from fewestKept to mostKept. That is half
	// of what a node's own worker leaves free, so that a busy worker does not keep callers out.
	keptShare  = 8
	fewestKept = 16
	mostKept   = 256
)

// Short reports whether err was caused by a lack of file descriptors, in the process or in the system. Such an error is
// temporary.
func Short(err error) bool { return errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE) }

// Kept is how many descriptors are kept for files.
func Kept() int { return keptOf(limit()) }

func keptOf(limit int) int { return min(max(limit/keptShare, fewestKept), mostKept) }

// Encroaches reports whether a new connection has taken one of the descriptors that are kept for files. A system gives
// out the lowest number that is free, so the kept ones are simply the highest.
func Encroaches(conn net.Conn) bool {
	number, known := numberOf(conn)
	if !known {
		return false
	}
	most := limit()
	return number >= most-keptOf(most)
}
