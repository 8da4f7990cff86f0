package lobby

import (
	"net"
	"testing"

	"github.com/stretchr/testify/assert"
)

type guest struct {
	net.Conn
	lobby  *Lobby
	closed bool
}

func (g *guest) Close() error {
	g.lobby.Leave(g)
	g.closed = true
	return nil
}

func TestAFullLobbyClosesTheOldestThatStillWaits(t *testing.T) {
	lobby := New(2)
	known, oldest, older, newest := &guest{lobby: lobby}, &guest{lobby: lobby}, &guest{lobby: lobby}, &guest{lobby: lobby}
	lobby.Enter(known)
	lobby.Enter(oldest)
	lobby.Leave(known)
	lobby.Enter(older)
	assert.False(t, oldest.closed)
	lobby.Enter(newest)
	assert.Equal(t, []bool{false, true, false, false}, []bool{known.closed, oldest.closed, older.closed, newest.closed})
}
