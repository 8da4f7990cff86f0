package virtualtest

import (
	"context"
	"crypto/sha256"
	"fmt"
	"math/rand/v2"
	"os"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/actors"
	"github.com/muster/muster/cluster"
	"github.com/muster/muster/cluster/internal/network/virtual"
	"github.com/muster/muster/cluster/internal/state"
	"github.com/muster/muster/cluster/internal/state/disk/disktest"
)

const (
	defaultSchedules = 8
	faultsInSchedule = 12
)

// seeds reads MUSTER_SEED as the testkit does: one seed, or FIRST-LAST.
func seeds(t *testing.T) (first, last int) {
	text := os.Getenv("MUSTER_SEED")
	if text == "" {
		return 1, defaultSchedules
	}
	from, to, isRange := strings.Cut(text, "-")
	if !isRange {
		to = from
	}
	first, err := strconv.Atoi(from)
	require.NoError(t, err)
	last, err = strconv.Atoi(to)
	require.NoError(t, err)
	return first, last
}

func TestEveryServerCatchesUpAfterARandomSchedule(t *testing.T) {
	first, last := seeds(t)
	for seed := first; seed <= last; seed++ {
		t.Run(strconv.Itoa(seed), func(t *testing.T) {
			t.Parallel()
			Run(t, func(w *World) { (&schedule{World: w, random: rand.New(rand.NewPCG(uint64(seed), 0))}).run() })
		})
	}
}

type schedule struct {
	*World
	random *rand.Rand
}

func pick[T any](random *rand.Rand, options ...T) T { return options[random.IntN(len(options))] }

func (s *schedule) run() {
	s.SnapshotBytes = pick[int64](s.random, 0, 32<<10, 256<<10)
	s.Cluster(pick(s.random, 1, 3, 3, 3, 3, 5))
	stopWorkers := []func(){s.Work("w1", measure), s.Work("w2", measure)}
	client := s.Connect("laptop")
	finishLoad := s.load(client, rand.New(rand.NewPCG(s.random.Uint64(), 0)))
	for range faultsInSchedule {
		s.fault()
		time.Sleep(pick(s.random, 20*time.Millisecond, 300*time.Millisecond, time.Second, 3*time.Second, 12*time.Second))
	}
	s.heal()
	s.awaitAllReady(time.Minute)
	finishLoad()
	s.runOneJob(client)
	for _, stop := range stopWorkers {
		stop()
	}
	s.requireSameState()
}

// load submits jobs until finish is called, which then checks the result of each that was acknowledged.
func (s *schedule) load(client cluster.Client, random *rand.Rand) (finish func()) {
	ctx, stop := context.WithCancel(s.Ctx)
	acknowledged := map[*cluster.Future[int]]int{}
	var submitter sync.WaitGroup
	submitter.Go(func() {
		for ctx.Err() == nil {
			size := pick(random, 10, 10, 10, 1000, 1000, 20_000, 20_000, 200_000)
			if future, err := measure.Submit(ctx, client, noise(size)); err == nil {
				acknowledged[future] = size
			}
			time.Sleep(pick(random, 0, 10*time.Millisecond, time.Second))
		}
	})
	s.T.Cleanup(stop)
	return func() {
		stop()
		submitter.Wait()
		limited, cancel := context.WithTimeout(s.Ctx, 5*time.Minute)
		defer cancel()
		for future, size := range acknowledged {
			result, err := future.Wait(limited)
			assert.NoError(s.T, err)
			assert.Equal(s.T, size, result)
		}
	}
}

// victim is the leader half of the time, as that is where faults hurt.
func (s *schedule) victim() *Server {
	victim, preferLeader := pick(s.random, s.Servers...), s.random.IntN(2) == 0
	for _, server := range s.Servers {
		if preferLeader && server.Roster().GetLeader() == server.Address() {
			return server
		}
	}
	return victim
}

func (s *schedule) fault() {
	victim, other := s.victim(), pick(s.random, s.Hosts()...)
	path := virtual.Path{
		Rate:  pick(s.random, 0, 30_000, 100_000, 1_000_000),
		Delay: pick(s.random, 0, 5*time.Millisecond, 150*time.Millisecond, 300*time.Millisecond),
	}
	condition := pick(s.random, disktest.Full, disktest.Unwritable, disktest.Unsyncable)
	type fault struct {
		name string
		do   func()
	}
	chosen := pick(s.random,
		fault{"slow", func() { s.SetHost(victim.Host, path) }},
		fault{"slow to the other", func() { s.Net.Set(victim.Host, other, path) }},
		fault{"all servers slow", func() { s.SetServers(path) }},
		fault{"cut off", func() { s.SetHost(victim.Host, virtual.Path{Cut: true}) }},
		fault{"cut towards the other", func() { s.Net.SetOneWay(victim.Host, other, virtual.Path{Cut: true}) }},
		fault{"cut from the other", func() { s.Net.SetOneWay(other, victim.Host, virtual.Path{Cut: true}) }},
		fault{"connections reset", func() { s.reset(victim) }},
		fault{"disk fails", func() { victim.Drive.Set(condition) }},
		fault{"disk fails for a moment", func() {
			victim.Drive.Set(condition)
			time.Sleep(300 * time.Millisecond)
			victim.Drive.Set(disktest.Sound)
		}},
		fault{"cut off, and back with a failing disk", func() {
			s.SetHost(victim.Host, virtual.Path{Cut: true})
			time.Sleep(3 * time.Second)
			victim.Drive.Set(condition)
			s.reset(victim)
			s.SetHost(victim.Host, virtual.Path{})
		}},
		fault{"stopped", victim.Stop},
		fault{"killed", func() {
			s.SetHost(victim.Host, virtual.Path{Cut: true})
			victim.Stop()
			s.reset(victim)
			s.SetHost(victim.Host, virtual.Path{})
		}},
		fault{"mended", func() { s.mend(victim) }},
		fault{"mended", func() { s.mend(victim) }},
		fault{"all mended", s.heal},
	)
	s.Logger("schedule").Info(chosen.name, "victim", victim.Host, "other", other, "path", fmt.Sprint(path), "disk", condition)
	chosen.do()
}

func (s *schedule) reset(server *Server) {
	for _, host := range s.Hosts() {
		s.Net.Reset(server.Host, host)
	}
}

func (s *schedule) mend(server *Server) {
	s.SetHost(server.Host, virtual.Path{})
	server.Drive.Set(disktest.Sound)
	if server.Node == nil {
		server.Start()
	}
}

func (s *schedule) heal() {
	for _, server := range s.Servers {
		s.mend(server)
	}
}

// requireSameState stops the servers, and compares what their directories hold.
func (w *World) requireSameState() {
	w.T.Helper()
	time.Sleep(time.Second)
	w.awaitAllReady(time.Minute)
	w.SetServers(virtual.Path{Cut: true})
	for _, s := range w.Servers {
		s.Stop()
	}
	want := w.stateOf(w.Servers[0])
	require.NotEmpty(w.T, want)
	for _, s := range w.Servers[1:] {
		require.Equal(w.T, want, w.stateOf(s), "%s differs from %s", s.Host, w.Servers[0].Host)
	}
}

func (w *World) stateOf(s *Server) map[string]string {
	store, err := state.OpenReadOnly(s.Config.Dir)
	require.NoError(w.T, err)
	defer func() { require.NoError(w.T, store.Close()) }()
	sums := map[string]string{}
	require.NoError(w.T, store.View(func(view actors.View) error {
		view.Scan(nil, []byte{0xff}, func(key, value []byte) bool {
			sums[string(key)] = fmt.Sprintf("%.8x", sha256.Sum256(value))
			return true
		})
		return nil
	}))
	return sums
}
