package replicas

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/muster/muster/cluster/internal/rpc"
	"github.com/muster/muster/messages"
)

// insistWithin is how soon a removal that was refused for the sake of unfound files must be repeated to take effect.
const insistWithin = 10 * time.Minute

// PrepareVoter returns once a server that does not vote yet has every file that is needed or about to be. Until done is
// called, a file is safe only if it is also on a majority of the voters with that server among them.
func (l *Leader) PrepareVoter(ctx context.Context, id string) (done func(), err error) {
	if slices.ContainsFunc(l.Cluster.Servers(), func(server Server) bool { return server.ID == id && server.Voter }) {
		// It has only moved to another address.
		return func() {}, nil
	}
	// Most is copied while the server does not count, so that nobody waits for it.
	if err := l.fill(ctx, []string{id}, 1); err != nil {
		return nil, err
	}
	done = l.expect(append(l.votersBut(id), id))
	if err := l.fill(ctx, []string{id}, 1); err != nil {
		done()
		return nil, err
	}
	return done, nil
}

// PrepareRemoval returns once a server can go without leaving a file on too few of the others. Until done is called, a file
// is safe only if it is also on a majority of those. A server that is down can hand nothing over. So its removal is
// refused, the first time, if it may have the only copy of a file.
func (l *Leader) PrepareRemoval(ctx context.Context, server Server, answers bool) (done func(), err error) {
	rest := l.votersBut(server.ID)
	if !server.Voter || len(rest) == 0 {
		return func() {}, nil
	}
	done = l.expect(rest)
	if answers {
		err = l.fill(ctx, rest, len(rest)/2+1)
	} else {
		err = l.refuseOnlyHolder(ctx, server)
	}
	if err != nil {
		done()
		return nil, err
	}
	return done, nil
}

func (l *Leader) votersBut(id string) (ids []string) {
	for _, server := range l.Cluster.Servers() {
		if server.Voter && server.ID != id {
			ids = append(ids, server.ID)
		}
	}
	return ids
}

func (l *Leader) expect(voters []string) (done func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.prospects = append(l.prospects, &voters)
	return func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.prospects = slices.DeleteFunc(l.prospects, func(prospect *[]string) bool { return prospect == &voters })
	}
}

// hasCopies reports whether a change of servers has any files to care about.
func (l *Leader) hasCopies() bool {
	if l.Shared {
		return false
	}
	l.mu.Lock()
	active := l.active
	l.mu.Unlock()
	return active || l.Cluster.Stages()
}

// freshRound gives the outcome of a round that began after the call.
func (l *Leader) freshRound(ctx context.Context) (last outcome, err error) {
	number := l.requestRound()
	err = l.awaitMoving(ctx, func() bool {
		last = l.rounds.last
		return l.rounds.ended >= number
	})
	if err == nil && last.err != nil {
		err = unavailable("cannot compare the servers' staged files: %v", last.err)
	}
	return last, err
}

// fill returns once enough of the servers have all the files that a fresh round wants them to have.
func (l *Leader) fill(ctx context.Context, ids []string, enough int) error {
	if !l.hasCopies() {
		return nil
	}
	if _, err := l.freshRound(ctx); err != nil {
		return err
	}
	var refusal error
	err := l.awaitMoving(ctx, func() bool {
		var faults []fault
		complete := 0
		for _, id := range ids {
			switch r := l.replicas[id]; {
			case r == nil:
				faults = append(faults, fault{"a server", errors.New("it has been removed meanwhile")})
			case r.fault != nil:
				faults = append(faults, fault{r.address, r.fault})
			case r.repairing == 0:
				complete++
			}
		}
		if len(ids)-len(faults) < enough {
			refusal = refuseFor("the staged files must be copied first, and cannot be", faults)
		}
		return refusal != nil || complete >= enough
	})
	return cmp.Or(err, refusal)
}

func (l *Leader) refuseOnlyHolder(ctx context.Context, server Server) error {
	if !l.hasCopies() {
		return nil
	}
	last, err := l.freshRound(ctx)
	if err != nil || last.unfound == 0 {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	r := l.replicas[server.ID]
	if r == nil || time.Since(r.removalRefusedAt) < insistWithin {
		return nil
	}
	r.removalRefusedAt = time.Now()
	return messages.Refuse(messages.Refusal_CODE_CONFLICT,
		"%s is down, and may have the only copy of %s that kept workflows need; start it first or, if its disk is gone for good, "+
			"repeat this within ten minutes to remove it anyway", server.Address, countFiles(last.unfound))
}

// awaitMoving is await for a caller who must be told that its call is not stuck.
func (l *Leader) awaitMoving(ctx context.Context, met func() bool) error {
	for {
		if done, err := l.awaitFor(ctx, tick, met); done || err != nil {
			return err
		}
		rpc.NoteMovement(ctx)
	}
}
