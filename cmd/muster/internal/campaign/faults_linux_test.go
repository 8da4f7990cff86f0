package campaign

import (
	"context"
	"math/rand/v2"
	"slices"
	"syscall"
	"time"

	"github.com/muster/muster/cluster"
	"github.com/muster/muster/messages"
)

// fault is one that was injected.
type fault struct {
	kind       string
	host       *host
	start, end time.Time
	// troubles names the workers that may rightly lose jobs by it.
	troubles []string
	// largeItems and shortJobs say what load it needs, to bite.
	largeItems, shortJobs bool
	// atLeast is how long it takes to bite.
	atLeast time.Duration
	heal    func()
}

var (
	diskKinds = []string{"file size limit", "full disk"}
	// allKinds has some twice, to make them likelier. Those of the disk need a server, so they are often passed over.
	allKinds = slices.Concat([]string{"kill", "kill", "shut down", "freeze", "partition", "deaf", "mute", "slow", "slow"}, diskKinds, diskKinds)
)

// inject causes count faults of these kinds, which overlap, and heals them all.
func inject(ctx context.Context, n *network, client cluster.Client, bulk *bulkLoad, random *rand.Rand, kinds []string, count int) (faults []*fault) {
	var open []*fault
	healDue := func(now time.Time) {
		open = slices.DeleteFunc(open, func(f *fault) bool {
			if f.end.After(now) {
				return false
			}
			f.heal()
			f.host.busy, f.end = false, time.Now()
			return true
		})
	}
	pace := time.NewTicker(50 * time.Millisecond)
	defer pace.Stop()
	for next := time.Now(); len(faults) < count || len(open) > 0; <-pace.C {
		healDue(time.Now())
		if len(faults) == count || time.Now().Before(next) {
			continue
		}
		kind := kinds[random.IntN(len(kinds))]
		// In every other stretch only servers suffer, so that any lost job shows.
		h := pick(ctx, n, client, random, len(faults)/25%2 == 1 || slices.Contains(diskKinds, kind))
		if h == nil {
			continue
		}
		f := strike(n, h, kind, random)
		// Outages run from shorter than an election to longer than the heartbeat timeout.
		f.end = f.start.Add(f.atLeast + time.Duration(float64(150*time.Millisecond<<random.IntN(7))*(0.5+random.Float64()/2)))
		if f.largeItems {
			bulk.addLargeItems(ctx, random)
		}
		if f.shortJobs {
			bulk.addShortJobs(ctx)
		}
		faults, open, next = append(faults, f), append(open, f), time.Now().Add(time.Duration(random.ExpFloat64()*float64(time.Second)))
	}
	return faults
}

// pick favours the leader, and seldom takes the quorum away.
func pick(ctx context.Context, n *network, client cluster.Client, random *rand.Rand, onlyServers bool) *host {
	h, wantLeader, rash := n.hosts[random.IntN(len(n.hosts))], random.IntN(2) == 0, random.IntN(60) == 0
	if h.server && !rash && slices.ContainsFunc(n.hosts, func(other *host) bool { return other.server && other.busy }) {
		return nil
	}
	if h.server && wantLeader {
		ctx, cancel := context.WithTimeout(ctx, 300*time.Millisecond)
		defer cancel()
		servers, _ := messages.Call(ctx, client, &messages.ListServersRequest{})
		for _, server := range servers.GetServers() {
			if server.Leader {
				h = n.hosts[slices.IndexFunc(n.hosts, func(h *host) bool { return h.ip+":7460" == server.Address })]
			}
		}
	}
	if h.busy || onlyServers && !h.server {
		return nil
	}
	if !h.alive() {
		n.t.Fatalf("%s has exited by itself; see its log", h.name)
	}
	return h
}

func strike(n *network, h *host, kind string, random *rand.Rand) *fault {
	f := &fault{kind: kind, host: h, start: time.Now()}
	h.busy = true
	if !h.server {
		f.troubles = []string{h.name}
	}
	switch kind {
	case "kill":
		n.killWithDescendants(h)
		f.heal = func() { n.start(h) }
	case "shut down":
		h.signal(syscall.SIGTERM)
		f.heal = func() {
			n.killWithDescendants(h)
			n.start(h)
		}
	case "freeze":
		h.signal(syscall.SIGSTOP)
		f.heal = func() { h.signal(syscall.SIGCONT) }
	case "slow":
		// Nothing that is moving may time out, so this is no excuse for a lost job. Only a [stall] is.
		f.troubles = nil
		f.largeItems = true
		f.atLeast = heartbeatTimeout + time.Second
		f.heal = n.slowDown(h, shapes[random.IntN(len(shapes))])
	case "file size limit":
		f.shortJobs = true
		f.atLeast = time.Second
		f.heal = n.limitFileSize(h)
	case "full disk":
		f.largeItems = true
		f.atLeast = time.Second
		f.heal = n.fillDisk(h)
	default:
		others := slices.DeleteFunc(slices.Clone(n.hosts), func(other *host) bool { return other == h })
		if random.IntN(2) == 0 {
			// A leader that keeps its quorum can lose a worker that it does not hear.
			random.Shuffle(len(others), func(i, j int) { others[i], others[j] = others[j], others[i] })
			others = others[:1+random.IntN(len(others))]
			for _, other := range others {
				if h.server && !other.server {
					f.troubles = append(f.troubles, other.name)
				}
			}
		}
		f.heal = n.drop(h, others, kind != "mute", kind != "deaf")
	}
	return f
}
