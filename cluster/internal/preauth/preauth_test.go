package preauth

import (
	"net"
	"testing"

	"github.com/stretchr/testify/assert"
)

type guest struct {
	net.Conn
	limiter *Limiter
	closed  bool
}

func (g *guest) Close() error {
	g.limiter.Leave(g)
	g.closed = true
	return nil
}

func TestAFullLimiterClosesTheOldestThatStillWaits(t *testing.T) {
	limiter := New(2)
	known, oldest, older, newest := &guest{limiter: limiter}, &guest{limiter: limiter}, &guest{limiter: limiter}, &guest{limiter: limiter}
	limiter.Enter(known)
	limiter.Enter(oldest)
	limiter.Leave(known)
	limiter.Enter(older)
	assert.False(t, oldest.closed)
	limiter.Enter(newest)
	assert.Equal(t, []bool{false, true, false, false}, []bool{known.closed, oldest.closed, older.closed, newest.closed})
}
