//go:build !unix

package descriptors

import (
	"math"
	"net"
)

// Windows sets no limit on handles that a server could reach.
func limit() int { return math.MaxInt32 }

func numberOf(net.Conn) (number int, known bool) { return 0, false }
