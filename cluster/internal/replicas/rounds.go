package replicas

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/cluster/internal/protocol"
	"github.com/muster/muster/cluster/internal/rpc"
	"github.com/muster/muster/cluster/internal/sweep"
	"github.com/muster/muster/messages/wire"
)

const (
	// After a round, one that only follows the cluster's work waits for routineRest times as long as that took, and for
	// at least routinePause. One that a server needs waits for urgentRest times as long.
	routinePause = time.Minute
	routineRest  = 200
	urgentRest   = 4
	// longestPause is how long an idle cluster goes without a round, which finds files that were deleted behind its back.
	longestPause = 24 * time.Hour
	// listPatience is how long a round waits for more of a server's list, whose disk may have stopped.
	listPatience = 30 * time.Second
)

// rounds is the state of the comparisons between the stores and the workflows.
type rounds struct {
	// begun and ended count them. A caller waits for the one with the number awaited.
	begun, ended, awaited int
	// shortOf is how many bytes a full store has had to refuse since the last began.
	shortOf int64
	// retries counts those in a row that a server's fault has led to.
	retries int
	last    outcome
}

// outcome is what a round did.
type outcome struct {
	err     error
	endedAt time.Time
	// took is the time of the leader's own part. Waiting for a silent server says nothing of a round's cost.
	took time.Duration
	// applied is the state that it saw, and since the time from which it honoured leases.
	applied uint64
	since   time.Duration
	// unfinished says that it left something to remove.
	unfinished bool
	removed    int
	// inVain says that a store was short of room, and nothing could be removed.
	inVain bool
	// silent lists the voters whose files it could not list, and unfound counts the needed files that the others lack.
	silent  []string
	unfound int
}

func (l *Leader) runRounds() {
	for {
		select {
		case <-l.wakeRounds:
		case <-l.life.Done():
			return
		}
		applied := l.Cluster.Applied()
		l.mu.Lock()
		due := l.isRoundDue(applied)
		l.mu.Unlock()
		if due {
			l.runRound()
		}
	}
}

// isRoundDue needs the lock.
func (l *Leader) isRoundDue(applied uint64) bool {
	last := l.rounds.last
	rested, routine := time.Since(last.endedAt), cmp.Or(l.RoutinePause, max(routinePause, routineRest*last.took))
	switch {
	case l.rounds.begun == 0 || rested >= longestPause:
		return true
	case rested < urgentRest*last.took:
		return false
	case l.rounds.awaited > l.rounds.begun || last.err == nil && slices.ContainsFunc(l.members(), (*replica).hasChanged):
		return true
	case last.err != nil || l.rounds.shortOf > 0 || slices.ContainsFunc(l.members(), (*replica).needsRetry):
		// A server that stays full, for one, is tried less and less often.
		return rested >= min(routine, tick<<min(l.rounds.retries, 16)/2)
	}
	changed := applied != last.applied || last.unfinished || len(l.holds) > 0 || l.leases.Latest() >= last.since
	return changed && rested >= routine
}

// requestRound gives the number of a round that has yet to begin.
func (l *Leader) requestRound() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.rounds.awaited = l.rounds.begun + 1
	wake(l.wakeRounds)
	return l.rounds.awaited
}

// round is one comparison in progress.
type round struct {
	outcome
	members []*replica
	// listings has what each member said as its files were listed, or nil if that failed.
	listings []*protocol.CheckCopiesResponse
	census   sweep.Census
	shortOf  int64
	previous outcome
	// paused says that a caller has stopped all removal.
	paused bool
}

func (l *Leader) runRound() {
	lease, err := l.Cluster.Lease()
	l.mu.Lock()
	o := &round{members: l.members(), shortOf: l.rounds.shortOf, previous: l.rounds.last}
	o.since = l.leases.Now() - lease
	l.rounds.begun++
	l.rounds.shortOf = 0
	if o.previous.err != nil || slices.ContainsFunc(o.members, (*replica).needsRetry) {
		l.rounds.retries++
	} else {
		l.rounds.retries = 0
	}
	l.mu.Unlock()

	o.err = err
	if o.err == nil {
		o.err = l.survey(o)
	}
	if o.err == nil {
		o.err = l.sweep(o)
	}
	if o.err != nil && l.life.Err() == nil {
		l.Logger.Warn("cannot look after the staged files", "error", o.err)
	}
	o.inVain = o.shortOf > 0 && o.removed == 0
	o.endedAt = time.Now()
	l.mu.Lock()
	defer l.mu.Unlock()
	l.rounds.last = o.outcome
	l.rounds.ended++
	l.notify()
}

// survey finds what is needed and who has what, and starts the repairs.
func (l *Leader) survey(o *round) error {
	if len(o.members) > sweep.MaxServers {
		return fmt.Errorf("files can be kept on no more than %d servers", sweep.MaxServers)
	}
	if err := l.Cluster.Barrier(l.life); err != nil {
		return err
	}
	began := time.Now()
	l.releaseHolds()
	o.applied = l.Cluster.Applied()
	if err := l.Cluster.Needed(o.census.Need); err != nil {
		return err
	}
	o.listings = make([]*protocol.CheckCopiesResponse, len(o.members))
	faults := make([]error, len(o.members))
	var adding sync.Mutex
	var listings sync.WaitGroup
	for i, r := range o.members {
		listings.Go(func() {
			o.listings[i], faults[i] = r.list(func(file sweep.File, stored int64) {
				adding.Lock()
				defer adding.Unlock()
				o.census.Add(i, file, stored)
			})
			if r.isOwn() {
				o.took = time.Since(began)
			}
		})
	}
	listings.Wait()
	l.beginRepairs(o, faults)
	return faults[0]
}

// list makes up for the server's faults so far. A copy that fails from now on leads to another round.
func (r *replica) list(add func(file sweep.File, stored int64)) (*protocol.CheckCopiesResponse, error) {
	said, err := r.status(r.life)
	if err != nil {
		return nil, err
	}
	r.leader.mu.Lock()
	r.cleared = r.faults
	r.leader.mu.Unlock()
	build := func(fence *protocol.Fence) Request { return &protocol.ListCopiesRequest{Fence: fence} }
	ctx := r.life
	if !r.isOwn() {
		var cancel context.CancelFunc
		ctx, cancel = rpc.WhileMoving(ctx, listPatience)
		defer cancel()
	}
	err = r.call(ctx, build, func(response proto.Message) error {
		page := response.(*protocol.ListCopiesResponse)
		hashes, err := parseHashes(page.GetHashes())
		if err != nil || len(page.GetSizes()) != len(hashes) || len(page.GetStoredUnixSeconds()) != len(hashes) {
			return errors.New("the list of files is malformed")
		}
		for i, hash := range hashes {
			add(sweep.File{Hash: hash, Size: page.Sizes[i]}, page.StoredUnixSeconds[i])
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return said, nil
}

func (l *Leader) beginRepairs(o *round, faults []error) {
	o.unfound = o.census.Unfound()
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, h := range l.holds {
		for hash := range h.hashes {
			o.census.Hold(hash)
		}
	}
	for i, r := range o.members {
		if faults[i] != nil {
			r.tried = r.said
			r.blame(faults[i])
			if r.voter {
				o.silent = append(o.silent, r.address)
			}
			continue
		}
		r.tried = o.listings[i]
		if r.cleared == r.faults {
			r.fault = nil
		}
		r.repair(o.census.Lacking(i, &l.leases, o.since))
	}
	l.leases.Prune(&o.census, o.since)
	if len(o.silent) == 0 && o.unfound > o.previous.unfound {
		l.Logger.Warn("staged files that kept workflows need are on no server", "files", o.unfound)
	}
	l.notify()
}

// makeRoom removes spare files for a store that has had to refuse so many bytes. It reports whether to try again, which
// is also so if it has not finished within a bounded time.
func (l *Leader) makeRoom(ctx context.Context, bytes int64) (again bool, err error) {
	l.mu.Lock()
	l.active = true
	last := l.rounds.last
	// Without this, a caller that asks again and again would never see the end of a round that began after its question.
	inVain := last.inVain && time.Since(last.endedAt) < max(tick, 2*urgentRest*last.took)
	if !inVain {
		l.rounds.shortOf = max(l.rounds.shortOf, bytes, 1)
	}
	l.mu.Unlock()
	if inVain {
		return false, nil
	}
	number := l.requestRound()
	_, err = l.awaitFor(ctx, copyPatience, func() bool {
		again = l.rounds.ended < number || l.rounds.last.removed > 0
		return l.rounds.ended >= number
	})
	return again, err
}

// isGone reports whether no server has a file, and none is about to.
func (l *Leader) isGone(o *round, hash wire.Hash) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return !o.census.Has(hash) && !l.leases.UsedSince(hash, o.since)
}
