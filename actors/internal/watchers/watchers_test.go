package watchers

import (
	"errors"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// manualClock fires its timers when it is told to.
type manualClock struct{ timers []*func() }

func (c *manualClock) After(_ time.Duration, fire func()) (stop func()) {
	c.timers = append(c.timers, &fire)
	return func() { fire = func() {} }
}

func (c *manualClock) fireAll() {
	for _, fire := range c.timers {
		(*fire)()
	}
	c.timers = nil
}

var errWouldWait = errors.New("it would wait")

func withoutWaiting(done <-chan struct{}) error {
	select {
	case <-done:
		return nil
	default:
		return errWouldWait
	}
}

// news gives what the watcher has been woken for, or nil.
func news(t *testing.T, w *Watcher) []int64 {
	changed, err := w.Next(withoutWaiting)
	if err != nil {
		require.ErrorIs(t, err, errWouldWait)
	}
	return changed
}

func TestEachInterestIsWokenWhenItAskedToBe(t *testing.T) {
	clock := &manualClock{}
	r := NewRegistry(clock)
	ends, progress, changes := r.Watch(Ends, 1), r.Watch(Progress, 1), r.Watch(Changes, 1)
	all := func() [][]int64 { return [][]int64{news(t, ends), news(t, progress), news(t, changes)} }

	r.Changed(2, true)
	require.Equal(t, [][]int64{nil, nil, nil}, all())
	r.Changed(1, false)
	r.Changed(1, false)
	require.Equal(t, [][]int64{nil, nil, {1}}, all())
	require.Len(t, clock.timers, 1)
	clock.fireAll()
	require.Equal(t, [][]int64{nil, {1}, nil}, all())
	r.Changed(1, false)
	r.Changed(1, true)
	require.Equal(t, [][]int64{{1}, {1}, {1}}, all())
	clock.fireAll()
	require.Equal(t, [][]int64{nil, nil, nil}, all())
	r.WakeAll()
	require.Equal(t, [][]int64{{1}, {1}, {1}}, all())
}

func TestClosingFailsPresentAndLaterWaits(t *testing.T) {
	r, cause := NewRegistry(&manualClock{}), errors.New("the term is over")
	_, err := r.Watch(Ends, 1).Next(func(done <-chan struct{}) error {
		r.Close(cause)
		return withoutWaiting(done)
	})
	require.ErrorIs(t, err, cause)
	_, err = r.Watch(Ends, 2).Next(withoutWaiting)
	require.ErrorIs(t, err, cause)
}

func TestWatchersHearOfExactlyWhatTheyFollowAndLeaveNothingBehind(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	r := NewRegistry(&manualClock{})
	// Each watcher's model says, for each workflow that it follows, whether that has ended since it last looked.
	var watchers []*Watcher
	var models []map[int64]bool
	for range 20 {
		ids := []int64{random.Int64N(8), random.Int64N(8), random.Int64N(8), random.Int64N(8)}
		watchers = append(watchers, r.Watch(Ends, ids...))
		models = append(models, map[int64]bool{ids[0]: false, ids[1]: false, ids[2]: false, ids[3]: false})
	}
	for range 2000 {
		i, id := random.IntN(len(watchers)), random.Int64N(8)
		switch choice := random.IntN(20); {
		case choice == 0:
			watchers[i].Drop(id)
			delete(models[i], id)
		case choice < 4:
			r.Changed(id, true)
			for _, model := range models {
				if _, follows := model[id]; follows {
					model[id] = true
				}
			}
		default:
			ended := slices.DeleteFunc(slices.Sorted(maps.Keys(models[i])), func(id int64) bool { return !models[i][id] })
			require.True(t, slices.Equal(ended, news(t, watchers[i])))
			for _, id := range ended {
				models[i][id] = false
			}
		}
	}
	for _, w := range watchers {
		w.Close()
	}
	require.Empty(t, r.entries)
}
