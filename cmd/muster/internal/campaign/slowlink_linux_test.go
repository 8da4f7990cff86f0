package campaign

import (
	"bytes"
	"fmt"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

// shape is how slow a link is, in each direction.
type shape struct {
	bytesPerSecond int
	delay          time.Duration
}

// shapes begins with the slowest link that Muster promises to work over.
var shapes = []shape{
	{100_000, 150 * time.Millisecond},
	{1_000_000, 5 * time.Millisecond},
	{1_000_000, 75 * time.Millisecond},
	{10_000_000, 150 * time.Millisecond},
}

// longestQueue is how long a packet may wait its turn before it is dropped, as a router's buffer would have it.
const longestQueue = 300 * time.Millisecond

// slowDown leads all of a host's packets through a relay in this process, until heal is called. Connections live
// through both changes. The kernel's own way to delay packets, netem, is often not built in.
func (n *network) slowDown(h *host, s shape) (heal func()) {
	near, far := n.openTap(h.name+"-near"), n.openTap(h.name+"-far")
	var relays sync.WaitGroup
	var outward, inward stallWatch
	relays.Go(func() { s.relay(near, far, &outward) })
	relays.Go(func() { s.relay(far, near, &inward) })
	n.run(fmt.Sprintf(`link add %[1]s-detour up type bridge
link set %[1]s-near master %[1]s-detour up
link set %[1]s-far master hub up
link set %[1]s master %[1]s-detour
`, h.name), "ip", "-batch", "-")
	return func() {
		n.run(fmt.Sprintf("link set %[1]s master hub\nlink set %[1]s-far nomaster\nlink delete %[1]s-detour\n", h.name), "ip", "-batch", "-")
		require.NoError(n.t, near.Close())
		require.NoError(n.t, far.Close())
		relays.Wait()
		n.stalls = slices.Concat(n.stalls, outward.finish(time.Now()), inward.finish(time.Now()))
	}
}

// openTap makes a network device that lasts until the file is closed. Each read or write is one packet.
func (n *network) openTap(name string) *os.File {
	fd, err := unix.Open("/dev/net/tun", unix.O_RDWR|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	require.NoError(n.t, err)
	request, err := unix.NewIfreq(name)
	require.NoError(n.t, err)
	request.SetUint16(unix.IFF_TAP | unix.IFF_NO_PI)
	require.NoError(n.t, unix.IoctlIfreq(fd, unix.TUNSETIFF, request))
	return os.NewFile(uintptr(fd), name)
}

// relay passes packets on until from is closed.
func (s shape) relay(from, to *os.File, stalls *stallWatch) {
	type packet struct {
		data []byte
		due  time.Time
	}
	travelling := make(chan packet, 1<<14)
	defer close(travelling)
	go func() {
		for p := range travelling {
			time.Sleep(time.Until(p.due))
			// A packet that cannot be written is lost, as on any network.
			_, _ = to.Write(p.data)
		}
	}()
	// free is when the last packet has left.
	var free time.Time
	buffer := make([]byte, 1<<16)
	for {
		size, err := from.Read(buffer)
		if err != nil {
			return
		}
		wait := max(0, time.Until(free))
		carried, hasData := segmentOf(buffer[:size])
		if wait > longestQueue {
			if hasData {
				stalls.dropped(carried, time.Now())
			}
			continue
		}
		if hasData {
			stalls.passed(carried, time.Now())
		}
		free = time.Now().Add(wait + time.Duration(size)*time.Second/time.Duration(s.bytesPerSecond))
		travelling <- packet{bytes.Clone(buffer[:size]), free.Add(s.delay)}
	}
}
