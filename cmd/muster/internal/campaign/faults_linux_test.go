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
	heal                  func()
}

// inject causes count faults, which overlap, and heals them all.
func inject(ctx context.Context, n *network, client cluster.Client, bulk *bulkLoad, random *rand.Rand, count int) (faults []*fault) {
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
		if healDue(time.Now()); len(faults) == count || time.Now().Before(next) {
			continue
		}
		// In every other stretch only servers suffer, so that any lost job shows.
		h := pick(ctx, n, client, random, len(faults)/25%2 == 1)
		if h == nil {
			continue
		}
		f := strike(n, h, random)
		// Outages run from shorter than an election to longer than the heartbeat timeout.
		f.end = f.start.Add(time.Duration(float64(150*time.Millisecond<<random.IntN(7)) * (0.5 + random.Float64()/2)))
		if f.largeItems {
			bulk.addLargeItems(ctx, random)
		}
		if f.shortJobs {
			bulk.addShortJobs(ctx)
		}
		if f.largeItems || f.shortJobs {
			// It lasts until the load has met it.
			f.end = f.end.Add(time.Second)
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

func strike(n *network, h *host, random *rand.Rand) *fault {
	f := &fault{host: h, start: time.Now()}
	if h.busy = true; !h.server {
		f.troubles = []string{h.name}
	}
	kinds := 9
	if h.server {
		kinds = 11
	}
	switch kind := random.IntN(kinds); kind {
	case 0, 1:
		h.kill()
		f.kind, f.heal = "kill", func() { n.start(h) }
	case 2:
		h.signal(syscall.SIGTERM)
		f.kind, f.heal = "shut down", func() {
			h.kill()
			n.start(h)
		}
	case 3:
		h.signal(syscall.SIGSTOP)
		f.kind, f.heal = "freeze", func() { h.signal(syscall.SIGCONT) }
	case 7, 8:
		// Nothing that is moving may time out, so this is no excuse for a lost job.
		f.kind, f.troubles, f.largeItems = "slow", nil, true
		f.heal = n.slowDown(h, shapes[random.IntN(len(shapes))])
	case 9:
		f.kind, f.shortJobs = "file size limit", true
		f.heal = n.limitFileSize(h)
	case 10:
		f.kind, f.largeItems = "full disk", true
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
		f.kind, f.heal = []string{"partition", "deaf", "mute"}[kind-4], n.drop(h, others, kind != 6, kind != 5)
	}
	return f
}
