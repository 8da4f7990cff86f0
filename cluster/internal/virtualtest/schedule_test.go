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
)

const (
	defaultSchedules = 4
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
			Run(t, func(w *World) {
				(&schedule{World: w, random: rand.New(rand.NewPCG(uint64(seed), 0)), failing: map[*Server]bool{}}).run()
			})
		})
	}
}

type schedule struct {
	*World
	random *rand.Rand

	// mu guards which disks are failing, and when the last was mended.
	mu         sync.Mutex
	failing    map[*Server]bool
	lastMended time.Time
}

// fork gives a source of its own to another goroutine.
func (s *schedule) fork() *rand.Rand { return rand.New(rand.NewPCG(s.random.Uint64(), 0)) }

func pick[T any](random *rand.Rand, options ...T) T { return options[random.IntN(len(options))] }

func (s *schedule) run() {
	s.SnapshotBytes = pick[int64](s.random, 0, 32<<10, 256<<10)
	s.FileLease = pick(s.random, 0, shortLease)
	s.Cluster(pick(s.random, 1, 3, 3, 3, 3, 5))
	client := s.Connect("laptop", cluster.Patience(roundLimit))
	side := newSideLoads(s.World, client)
	steering := newSteeringLoad(side)
	staged := &stagedLoad{sideLoads: side, project: s.T.TempDir(), disksWereSound: s.disksWereSound}
	funcs := []cluster.Handler{measure, side.nap, steering.steered, parent, double, linger}
	stopWorkers := []func(){s.Work("w1", funcs...), s.Work("w2", funcs...), s.workCommands(concatenate, 0)}

	staged.abandonAFile()
	finishLoad := s.load(client, s.fork())
	side.repeat("the reuse of a staged job", s.fork(), staged.run)
	side.repeat("a limit with a rate and a delay", s.fork(), side.shareALimit)
	side.repeat("a parent", s.fork(), side.raiseChildren)
	side.repeat("steering", s.fork(), steering.steer)
	side.repeat("a cron schedule", s.fork(), side.keepATimetable)
	for range faultsInSchedule {
		s.fault()
		time.Sleep(pick(s.random, 20*time.Millisecond, 300*time.Millisecond, time.Second, 3*time.Second, 12*time.Second))
	}
	s.heal()
	// A file store that was full for long is tried again only once a minute.
	s.awaitAllReady(2 * time.Minute)
	finishLoad()
	side.finish()
	staged.requireSwept()
	s.runOneJob(client)
	for _, stop := range stopWorkers {
		stop()
	}
	s.requireSameState()
}

// load submits jobs until finish is called, which then checks the result of each that was acknowledged. Only a disk that fails
// excuses a refusal.
func (s *schedule) load(client cluster.Client, random *rand.Rand) (finish func()) {
	ctx, stop := context.WithCancel(s.Ctx)
	acknowledged := map[*cluster.Future[int]]int{}
	var submitter sync.WaitGroup
	submitter.Go(func() {
		for ctx.Err() == nil {
			size := pick(random, 10, 10, 10, 1000, 1000, 20_000, 20_000, 200_000)
			began := time.Now()
			future, err := measure.Submit(ctx, client, noise(size))
			if err == nil {
				acknowledged[future] = size
			} else if ctx.Err() == nil && s.disksWereSound(began) {
				s.T.Errorf("a submit of %d bytes failed on sound disks: %v", size, err)
			}
			time.Sleep(pick(random, 0, 10*time.Millisecond, time.Second))
		}
	})
	stopSubmitting := func() {
		stop()
		submitter.Wait()
	}
	s.T.Cleanup(stopSubmitting)
	return func() {
		stopSubmitting()
		limited, cancel := context.WithTimeout(s.Ctx, 5*time.Minute)
		defer cancel()
		for future, size := range acknowledged {
			result, err := future.Wait(limited)
			assert.NoError(s.T, err)
			assert.Equal(s.T, size, result)
		}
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
