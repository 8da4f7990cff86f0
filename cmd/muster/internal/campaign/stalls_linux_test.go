package campaign

import (
	byteorder "encoding/binary"
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// leastStall is how long a connection must stand still before a job may rightly be lost by it. The leader gives a worker 2.5 s
// to confirm an assignment, of which the way there and back over the slowest link can take 0.9 s.
const leastStall = 1500 * time.Millisecond

// flow is one direction of a TCP connection.
type flow struct{ from, to netip.AddrPort }

// segment is a packet's part of its flow.
type segment struct {
	flow
	first, size uint32
}

// segmentOf reads an Ethernet frame, and reports whether that is TCP over IPv4 with some data.
func segmentOf(frame []byte) (segment, bool) {
	const ethernetHeader, leastHeaders, ipv4, tcp = 14, 54, 0x0800, 6
	number := byteorder.BigEndian
	if len(frame) < leastHeaders || number.Uint16(frame[12:]) != ipv4 || frame[ethernetHeader+9] != tcp {
		return segment{}, false
	}
	packet := frame[ethernetHeader:]
	ipHeader := uint32(packet[0]&0xf) * 4
	inner := packet[ipHeader:]
	from := netip.AddrPortFrom(netip.AddrFrom4([4]byte(packet[12:])), number.Uint16(inner))
	to := netip.AddrPortFrom(netip.AddrFrom4([4]byte(packet[16:])), number.Uint16(inner[2:]))
	size := uint32(number.Uint16(packet[2:])) - ipHeader - uint32(inner[12]>>4)*4
	return segment{flow{from, to}, number.Uint32(inner[4:]), size}, size > 0
}

// stall is a time in which a flow could deliver nothing past a byte, because that was dropped. TCP doubles its wait whenever the
// same byte is dropped again, so a full queue can silence a connection for seconds, whatever is sent over it.
type stall struct {
	flow
	start, end time.Time
}

func (n *network) stallsByWorker() map[string][]stall {
	stalls := map[string][]stall{}
	for _, h := range n.hosts {
		for _, s := range n.stalls {
			if !h.server && (s.from.Addr().String() == h.ip || s.to.Addr().String() == h.ip) {
				stalls[h.name] = append(stalls[h.name], s)
			}
		}
	}
	return stalls
}

// stallWatch finds the stalls in one direction of a link.
type stallWatch struct {
	gaps []gap
	long []stall
}

// gap is a segment that was dropped, and has yet to get through.
type gap struct {
	segment
	since time.Time
}

func (w *stallWatch) dropped(s segment, now time.Time) { w.gaps = append(w.gaps, gap{s, now}) }

func (w *stallWatch) passed(s segment, now time.Time) {
	isFilled := func(g gap) bool { return g.flow == s.flow && g.first-s.first < s.size }
	for _, g := range w.gaps {
		if isFilled(g) && now.Sub(g.since) >= leastStall {
			w.long = append(w.long, stall{g.flow, g.since, now})
		}
	}
	w.gaps = slices.DeleteFunc(w.gaps, isFilled)
}

// finish gives the long stalls. A gap that is left may be of a connection that was given up, so its stall counts no longer than it must.
func (w *stallWatch) finish(now time.Time) []stall {
	for _, g := range w.gaps {
		if end := g.since.Add(leastStall); !end.After(now) {
			w.long = append(w.long, stall{g.flow, g.since, end})
		}
	}
	return w.long
}

func TestOnlyAByteThatIsLongInGettingThroughIsAStall(t *testing.T) {
	at := func(seconds int64) time.Time { return time.Unix(seconds, 0) }
	one, other := flow{from: netip.MustParseAddrPort("10.0.0.1:1")}, flow{from: netip.MustParseAddrPort("10.0.0.1:2")}
	var w stallWatch
	w.dropped(segment{one, 100, 10}, at(0))
	w.passed(segment{one, 90, 20}, at(1))
	w.dropped(segment{one, 200, 10}, at(2))
	w.passed(segment{one, 210, 10}, at(3))
	w.passed(segment{other, 200, 10}, at(3))
	w.passed(segment{one, 200, 10}, at(5))
	w.dropped(segment{other, 300, 10}, at(6))
	w.dropped(segment{other, 400, 10}, at(9))
	require.Equal(t, []stall{{one, at(2), at(5)}, {other, at(6), at(6).Add(leastStall)}}, w.finish(at(10)))
}
