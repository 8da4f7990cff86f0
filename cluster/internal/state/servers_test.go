package state

import (
	"maps"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/hashicorp/raft"
	"github.com/stretchr/testify/require"
)

// hiccup is longer than a busy machine holds a test up.
const hiccup = 3 * time.Second

func newTransport(address string) *raft.InmemTransport {
	_, transport := raft.NewInmemTransportWithTimeout(raft.ServerAddress(address), hiccup)
	return transport
}

// network is a set of servers that can reach each other.
type network struct {
	t          *testing.T
	dirs       map[string]string
	stores     map[string]*Store
	transports map[string]*raft.InmemTransport
	// electionTimeout is by default so long that the first leader stays.
	electionTimeout time.Duration
}

func newNetwork(t *testing.T) *network {
	t.Parallel()
	return networkOf(t)
}

func networkOf(t *testing.T) *network {
	return &network{t, map[string]string{}, map[string]*Store{}, map[string]*raft.InmemTransport{}, patience}
}

func (n *network) start(address string) *Store {
	if n.dirs[address] == "" {
		n.dirs[address] = n.t.TempDir()
	}
	n.transports[address] = newTransport(address)
	n.connect(address)
	n.stores[address] = open(n.t, Config{
		Dir: n.dirs[address], Transport: n.transports[address], Bootstrap: address == "a", SnapshotBytes: tiny,
		ElectionTimeout: n.electionTimeout,
	})
	return n.stores[address]
}

func (n *network) connect(address string) {
	own := n.transports[address]
	for _, other := range n.transports {
		own.Connect(other.LocalAddr(), other)
		other.Connect(own.LocalAddr(), own)
	}
}

func (n *network) cutOff(address string) {
	n.transports[address].DisconnectAll()
	for _, other := range n.transports {
		other.Disconnect(raft.ServerAddress(address))
	}
}

func (n *network) stop(address string) {
	n.cutOff(address)
	require.NoError(n.t, n.stores[address].Close())
}

func (n *network) join(l leader, address string) {
	s := n.start(address)
	require.NoError(n.t, l.AddServer(n.t.Context(), s.ID(), address, nil))
	for changed := s.Changed(); !s.IsVoter(); changed = s.Changed() {
		<-changed
	}
}

func (n *network) three() leader {
	l := awaitTerm(n.t, n.start("a"))
	n.join(l, "b")
	n.join(l, "c")
	// A majority is enough to make c a voter, and until b has heard of that it would refuse c its vote.
	require.Eventually(n.t, func() bool { return n.stores["b"].raft.LastIndex() == l.raft.LastIndex() }, patience, poll)
	return l
}

// successor waits for one of the first leader's followers to lead.
func (n *network) successor() leader {
	select {
	case term := <-n.stores["b"].Terms():
		return leader{n.stores["b"], term}
	case term := <-n.stores["c"].Terms():
		return leader{n.stores["c"], term}
	}
}

func (n *network) awaitContents(address string, want map[string]string) {
	require.Eventually(n.t, func() bool { return maps.Equal(want, contents(n.t, n.stores[address])) }, patience, poll)
}

func TestALeaderThatIsCutOffIsReplacedAndFenced(t *testing.T) {
	n := newNetwork(t)
	n.electionTimeout = hiccup
	old := n.three()
	require.NoError(t, old.commit(put("kept", "1")))

	n.cutOff("a")
	require.ErrorIs(t, old.commit(put("lost", "1")), ErrNotLeader)
	<-old.term.Context.Done()
	next := n.successor()
	require.Equal(t, map[string]string{"kept": "1"}, contents(t, next))
	require.ErrorIs(t, leader{next.Store, old.term}.commit(put("stale", "1")), ErrNotLeader)
	require.NoError(t, next.commit(put("new", "1")))

	n.connect("a")
	for address := range n.stores {
		n.awaitContents(address, map[string]string{"kept": "1", "new": "1"})
	}
	require.Equal(t, next.Leader(), old.Leader())
}

func TestACandidateDoesNotNameTheLeaderThatHandedOverToIt(t *testing.T) {
	n := newNetwork(t)
	old := n.three()
	heir, term := n.stores["b"], old.raft.CurrentTerm()
	n.cutOff("b")
	late := newTransport("a")
	late.Connect("b", n.transports["b"])
	header := raft.RPCHeader{ProtocolVersion: raft.ProtocolVersionMax, ID: []byte(old.ID()), Addr: []byte("a")}

	require.NoError(t, late.TimeoutNow("", "b", &raft.TimeoutNowRequest{RPCHeader: header}, &raft.TimeoutNowResponse{}))
	// A real heartbeat would have the old term, and come while the new one is being stored.
	require.NoError(t, late.AppendEntries("", "b", &raft.AppendEntriesRequest{RPCHeader: header, Term: term + 1}, &raft.AppendEntriesResponse{}))

	require.Empty(t, heir.Leader())
	require.False(t, slices.ContainsFunc(heir.Servers(), func(s Server) bool { return s.Leader }))
}

func TestServersCatchUpBySnapshot(t *testing.T) {
	n := newNetwork(t)
	l := awaitTerm(t, n.start("a"))
	want := l.fillUntilCompacted(t)
	n.join(l, "b")
	n.join(l, "c")
	n.awaitContents("c", want)

	n.stop("c")
	_, behind := l.log.Bounds()
	require.NoError(t, l.commit(put("missed", "1")))
	for first := behind; first <= behind+1; first, _ = l.log.Bounds() {
		want = l.fillUntilCompacted(t)
	}
	n.start("c")
	n.awaitContents("c", want)

	n.stop("c")
	r, err := OpenReadOnly(n.dirs["c"])
	require.NoError(t, err)
	require.Equal(t, want, contents(t, r))
	require.NoError(t, r.Close())
	_, err = Open(Config{Dir: n.dirs["c"]})
	require.ErrorIs(t, err, ErrClustered)
}

func TestAStopWhileInstallingASnapshotIsFinishedOnStart(t *testing.T) {
	n := newNetwork(t)
	l := n.three()
	n.stop("c")
	want := l.fillUntilCompacted(t)
	n.stop("a")
	n.stop("b")
	for _, path := range stateFiles(t, n.dirs["a"], "snapshot-*") {
		require.NoError(t, os.Link(path, n.dirs["c"]+path[len(n.dirs["a"]):]))
	}
	require.Equal(t, want, contents(t, n.start("c")))
}

func TestADamagedSnapshotIsReplacedWhenItIsNeeded(t *testing.T) {
	n := newNetwork(t)
	l := awaitTerm(t, n.start("a"))
	want := l.fillUntilCompacted(t)
	require.NoError(t, os.Truncate(l.dir.file(l.snapshots.latest().ID), 1000))
	n.join(l, "b")
	n.awaitContents("b", want)
}

func TestAPrivateDirectoryCanBeServedAndMoved(t *testing.T) {
	n := newNetwork(t)
	dir := t.TempDir()
	private := lead(t, Config{Dir: dir})
	want := private.fill(t, 3)
	require.NoError(t, private.Close())

	n.dirs["here"], n.dirs["there"] = dir, dir
	awaitTerm(t, n.start("here"))
	n.stop("here")
	l := awaitTerm(t, n.start("there"))
	require.Equal(t, []Server{{ID: private.ID(), Address: "there", Voter: true, Leader: true}}, l.Servers())
	n.join(l, "b")
	n.awaitContents("b", want)
}

func TestAServerThatCannotJoinChangesNothing(t *testing.T) {
	n := newNetwork(t)
	l := awaitTerm(t, n.start("a"))
	n.dirs["used"] = t.TempDir()
	require.NoError(t, lead(t, Config{Dir: n.dirs["used"]}).Close())

	require.ErrorContains(t, l.AddServer(t.Context(), n.start("used").ID(), "used", nil), "already holds state")
	require.ErrorContains(t, l.AddServer(t.Context(), "id", "nowhere", nil), "cannot reach nowhere")
	require.ErrorContains(t, l.AddServer(t.Context(), "id", "a", nil), "own address")
	require.ErrorContains(t, l.RemoveServer(t.Context(), l.ID()), "only voting server")
	require.Len(t, l.Servers(), 1)
}

func TestAWipedServerReplacesItsFormerSelfAndCanBeRemoved(t *testing.T) {
	n := newNetwork(t)
	l := n.three()
	former := n.stores["c"].ID()
	n.stop("c")
	delete(n.dirs, "c")
	n.join(l, "c")
	require.Len(t, l.Servers(), 3)
	require.False(t, slices.ContainsFunc(l.Servers(), func(s Server) bool { return s.ID == former }))

	require.ErrorIs(t, n.stores["b"].RemoveServer(t.Context(), l.ID()), ErrNotLeader)
	require.NoError(t, l.RemoveServer(t.Context(), n.stores["c"].ID()))
	require.Len(t, l.Servers(), 2)
}
