package gang

import (
	"errors"
	"fmt"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/actors/internal/failure"
	"github.com/muster/muster/actors/internal/placement"
	"github.com/muster/muster/actors/internal/plan"
	"github.com/muster/muster/actors/internal/progress"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

const (
	gathering = messages.GangStatus_PHASE_GATHERING
	running   = messages.GangStatus_PHASE_RUNNING
	stopping  = messages.GangStatus_PHASE_STOPPING
	finishing = messages.GangStatus_PHASE_FINISHING
)

// Gang is the state of a gang in progress. Each call returns the move that its workflow must carry out.
//
// When a member fails, all members are stopped, and the verdict waits until all have ended. By then each has
// either been reported by its worker or been lost with it, so a loss is never mistaken for the failures that it
// caused.
//
// When a member is lost, a gang of commands is also stopped, and the survivors keep their places. A gang of
// functions is not stopped: its members hold loaded data, and their map-reduce rounds cannot continue until
// the next generation starts anyway.
type Gang struct {
	step      *plan.Step
	revival   int32
	formation int
	record    *wire.GangRecord
	ledger    *Ledger
	workers   map[uint64]string
	// granted holds the places on which the next generation may start.
	granted []placement.Grant
}

// New restores a gang from its committed state, and returns its first move.
func New(formed progress.Gang) (*Gang, progress.Move, error) {
	status := formed.Record.Status
	g := &Gang{
		step: formed.Step, revival: formed.Revival, formation: formed.Formation, record: formed.Record, workers: map[uint64]string{},
		ledger: NewLedger(int(formed.Step.Jobs), int(status.LostMappers), status.LostMaster),
	}
	var err error
	for _, attempt := range formed.Running {
		err = errors.Join(err, g.ledger.Add(attempt.ID, int(attempt.Index-1)))
		g.workers[attempt.ID] = attempt.Worker
	}
	move := &progress.Move{Offer: status.Phase == gathering}
	if status.Phase == stopping || status.Phase == finishing {
		g.stopAll(move, status.Phase)
	}
	return g, g.make(move), err
}

// Revise has the gang go by new settings of its step.
func (g *Gang) Revise(step *plan.Step) { g.step = step }

// Ledger returns the gang's ledger, which the caller must not change.
func (g *Gang) Ledger() *Ledger { return g.ledger }

// WorkerOf names a member's worker.
func (g *Gang) WorkerOf(member uint64) string { return g.workers[member] }

// Running reports whether a generation is under way.
func (g *Gang) Running() bool { return g.record.Status.Phase == running }

func (g *Gang) make(move *progress.Move) progress.Move {
	g.record.Status.LostMappers, g.record.Status.LostMaster = int32(g.ledger.LostMappers()), g.ledger.LostMaster()
	move.Step, move.Revival, move.Record = g.step.Number, g.revival, proto.CloneOf(g.record)
	move.Formation = g.formation
	return *move
}

// Grant accepts the places for a generation, and returns the workers that must answer a roll call before it starts,
// with the master's first. If it returns no workers, the move turns the places down.
func (g *Gang) Grant(grants []placement.Grant) (workers []string, move progress.Move) {
	g.granted = grants
	if g.record.Status.Phase != gathering || len(grants) != g.ledger.Missing() {
		return nil, g.GiveBack()
	}
	workers = make([]string, g.step.Jobs)
	for _, grant := range grants {
		workers[grant.Index-1] = grant.Worker
	}
	for _, member := range g.ledger.Members() {
		rank, _ := g.ledger.Rank(member)
		workers[rank] = g.workers[member]
	}
	return workers, move
}

// Calling reports whether the gang is in a roll call: it has been granted places and has not started on them.
func (g *Gang) Calling() bool { return g.granted != nil }

// GiveBack turns the granted places down, and asks for others.
func (g *Gang) GiveBack() progress.Move {
	g.granted = nil
	return g.make(&progress.Move{GiveBack: true, Offer: g.record.Status.Phase == gathering})
}

// Start begins a generation on the granted places. If the ledger refuses any member, the generation does not start and
// all the places are released.
func (g *Gang) Start(address string, port int32) (progress.Move, error) {
	for i, grant := range g.granted {
		if err := g.ledger.Add(grant.Attempt, int(grant.Index-1)); err != nil {
			for _, added := range g.granted[:i] {
				err = errors.Join(err, g.ledger.Remove(added.Attempt))
			}
			return g.GiveBack(), fmt.Errorf("rank %d was turned away: %w", grant.Index-1, err)
		}
		g.workers[grant.Attempt] = grant.Worker
	}
	g.ledger.Reset()
	s := g.record.Status
	s.Phase, s.Generation, g.record = running, s.Generation+1, &wire.GangRecord{Status: s}

	members := memberships(g.seats(), g.step.Spec.Gang.Torchrun)
	move := &progress.Move{}
	for _, grant := range g.granted {
		grant.Placement = proto.CloneOf(grant.Placement)
		member := members[grant.Index-1]
		member.Generation, member.MasterAddress, member.MasterPort = s.Generation, address, port
		grant.Placement.Membership = member
		move.Starts = append(move.Starts, grant)
	}
	g.granted = nil
	return g.make(move), nil
}

// seats lists the members of a full ledger by rank. The resources are nil only for functions that survived a loss, as
// they have no new grant.
func (g *Gang) seats() []seat {
	seats := make([]seat, g.step.Jobs)
	for rank, member := range g.ledger.Members() {
		seats[rank].worker = g.workers[member]
	}
	for _, grant := range g.granted {
		seats[grant.Index-1].resources = grant.Placement.GetResources()
	}
	return seats
}

// Evict stops the survivors of a gang that is waiting for places.
func (g *Gang) Evict() progress.Move {
	move := &progress.Move{}
	if g.record.Status.Phase == gathering && g.ledger.Placed() > 0 {
		g.stopAll(move, stopping)
	}
	return g.make(move)
}

// End takes the outcome of a member.
func (g *Gang) End(now time.Time, result *wire.Result) (progress.Move, error) {
	rank, _ := g.ledger.Rank(result.Attempt)
	s, outcome, remove := g.record.Status, result.Outcome, g.ledger.Remove
	lost := outcome == messages.Outcome_OUTCOME_LOST && s.Phase != finishing
	if lost {
		remove = g.ledger.Fail
	}
	if err := remove(result.Attempt); err != nil {
		return progress.Move{}, err
	}
	delete(g.workers, result.Attempt)
	succeeded := outcome == messages.Outcome_OUTCOME_SUCCEEDED
	move := &progress.Move{End: result, Keep: !lost && !succeeded && s.Phase != finishing, GiveBack: g.granted != nil}
	g.granted = nil
	failed := outcome == messages.Outcome_OUTCOME_FAILED || outcome == messages.Outcome_OUTCOME_TIMED_OUT || outcome == messages.Outcome_OUTCOME_OUT_OF_MEMORY
	g.noteCause(now, rank, result, lost, failed)

	switch {
	case s.Phase == finishing:
	case succeeded && g.step.IsFunction() && rank == 0:
		g.stopAll(move, finishing)
	case s.Phase == stopping, succeeded && !g.step.IsFunction():
	case g.step.IsFunction() && !failed && g.doom() == "":
		s.Phase, move.Offer = gathering, true
		g.charge()
		return g.make(move), nil
	default:
		g.stopAll(move, stopping)
	}
	if g.ledger.Placed() == 0 {
		g.conclude(move)
	}
	return g.make(move), nil
}

// noteCause records why the generation is ending. The first loss takes precedence; if there is none, the earliest
// failure does.
func (g *Gang) noteCause(now time.Time, rank int, result *wire.Result, lost, failed bool) {
	s, at := g.record.Status, now.UnixNano()-result.AgeNanos
	switch {
	case lost && g.ledger.Lost() == 1:
		s.Cause = fmt.Sprintf("rank %d was lost: %s", rank, result.Error)
	case result.Outcome == messages.Outcome_OUTCOME_HANDED_BACK && !result.Unstarted && g.ledger.Lost() == 0:
		// Like a loss, a hand-back makes other members fail through no fault of the program. A time of -1 keeps those
		// failures from being recorded as the cause.
		s.Cause, g.record.FailedUnixNano = fmt.Sprintf("rank %d was handed back: %s", rank, result.Error), -1
	case failed && s.Phase != finishing && g.ledger.Lost() == 0 && (g.record.FailedUnixNano == 0 || at < g.record.FailedUnixNano):
		s.Cause, g.record.FailedUnixNano, g.record.Permanent = fmt.Sprintf("rank %d failed: %s", rank, failure.Message(result)), at, result.Permanent
		g.record.DelayNanos = result.DelayNanos
	default:
		return
	}
	s.Cause, s.CauseRank = progress.Clip(s.Cause), int32(rank)
}

func (g *Gang) stopAll(move *progress.Move, phase messages.GangStatus_Phase) {
	g.record.Status.Phase, move.Stops = phase, g.ledger.Members()
	move.GiveBack, g.granted = move.GiveBack || g.granted != nil, nil
}

// doom returns the reason why the losses so far must end the gang, or "" if it can recover.
func (g *Gang) doom() string {
	s, lost := g.record.Status, g.ledger.Lost()
	if allowed := g.step.Spec.Gang.AllowedFailures; allowed != nil && lost > int(*allowed) {
		return fmt.Sprintf("the gang lost %d of its %d members, and allowed_failures is %d; %s", lost, g.step.Jobs, *allowed, s.Cause)
	}
	if lost > 0 && !g.record.Charged && s.Restarts >= g.step.GangRestarts() {
		return fmt.Sprintf("the gang has used all %d of its restarts; %s", s.Restarts, s.Cause)
	}
	return ""
}

// charge counts all the losses between two generations as one restart.
func (g *Gang) charge() {
	if s := g.record.Status; g.ledger.Lost() > 0 && !g.record.Charged {
		s.Restarts, g.record.Charged = s.Restarts+1, true
	}
}

// conclude gives the verdict on a generation whose members have all ended.
func (g *Gang) conclude(move *progress.Move) {
	s, failure := g.record.Status, g.doom()
	switch {
	case s.Phase != stopping:
		move.Verdict = messages.State_STATE_SUCCEEDED
		return
	case g.ledger.Lost() == 0 && g.record.FailedUnixNano > 0:
		s.Failures++
		if s.Failures > g.step.Spec.Retries || g.record.Permanent {
			failure = s.Cause
		}
		move.Retry = failure == ""
	}
	if failure != "" {
		move.Verdict, move.Failure = messages.State_STATE_FAILED, failure
		return
	}
	g.charge()
	s.Phase, g.record.FailedUnixNano, move.Offer = gathering, 0, true
}
