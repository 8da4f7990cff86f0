package progress

import (
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/actors/internal/failure"
	"github.com/muster/muster/actors/internal/indexset"
	"github.com/muster/muster/actors/internal/placement"
	"github.com/muster/muster/actors/internal/plan"
	"github.com/muster/muster/actors/internal/records"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// Gang describes a gang that is ready, so that a Gang actor can take charge of it. Its members stay open jobs of the
// workflow until the verdict, so a member that has succeeded early counts as waiting.
type Gang struct {
	Step    *plan.Step
	Revival int32
	// Formation tells its moves from those of an actor that it replaces.
	Formation int
	Record    *wire.GangRecord
	Running   []*Attempt
}

// Move is what a gang has decided. Its parts apply in the order of the fields.
type Move struct {
	Step      int
	Revival   int32
	Formation int
	Record    *wire.GangRecord
	// End is a member's outcome, and Keep says that the member keeps its place.
	End  *wire.Result
	Keep bool
	// GiveBack turns the granted places down, and Starts takes them.
	GiveBack bool
	Starts   []placement.Grant
	// Stops lists the members to stop.
	Stops []uint64
	// Retry says that End has completed a generation that failed, and that the gang is to be tried again.
	Retry bool
	// Offer asks for places for the members that do not run.
	Offer bool
	// Verdict ends the gang. Failure then says why it failed.
	Verdict messages.State
	Failure string
}

func (s *step) asGang() Gang {
	return Gang{Step: s.Step, Revival: s.record.Round, Formation: s.formation, Record: proto.CloneOf(s.record.Gang)}
}

// formGang opens a job for each member that does not have an open one, and adds the gang to the change.
func (w *Workflow) formGang(view records.View, s *step) error {
	formed := s.asGang()
	for index := int64(1); index <= s.Jobs; index++ {
		id := records.JobID{Step: s.Number, Index: index}
		if j := s.own[index]; j != nil {
			if j.attempt != nil {
				formed.Running = append(formed.Running, j.attempt)
			}
			continue
		}
		earlier, err := records.Get[wire.JobRecord](view, records.DoneJob(w.ID(), id))
		if err != nil {
			return err
		}
		j := &job{id: id, record: &wire.JobRecord{State: waiting, Attempts: earlier.GetAttempts()}, wasDone: earlier != nil, mayHaveCheckpoint: true}
		s.placed.Add(indexset.One(index))
		s.keep(j)
		w.touchJob(j)
		w.touch(s)
	}
	s.offered, w.change.Gangs = true, append(w.change.Gangs, formed)
	return nil
}

// TakeGangs gives the gangs that a workflow had when it was loaded, which Flush then leaves out.
func (w *Workflow) TakeGangs() []Gang {
	gangs := w.change.Gangs
	w.change.Gangs = nil
	return gangs
}

// Reserve keeps the places granted to a gang until its next move. It reports whether the gang still wants them; if not,
// they are released.
func (w *Workflow) Reserve(grants []placement.Grant) bool {
	s := &w.steps[grants[0].Step]
	wantsAny := s.offered && s.delayed == 0 && !w.holdsBack(s)
	wanted := wantsAny && s.record.Round == grants[0].Revival && s.granted == nil
	if wanted {
		s.granted = grants
	} else {
		w.release(grants, wantsAny)
	}
	return wanted
}

func (w *Workflow) release(grants []placement.Grant, keep bool) {
	for _, grant := range grants {
		w.change.Queue.Releases = append(w.change.Queue.Releases, placement.Release{Attempt: grant.Attempt, Keep: keep && grant.Kept})
	}
}

func (w *Workflow) giveBack(s *step, keep bool) {
	w.release(s.granted, keep)
	s.granted = nil
}

// Make carries out a move, and returns the attempt that it ended and those that it stops. If the gang's step has been
// stopped, only the move's End takes effect.
func (w *Workflow) Make(view records.View, now time.Time, move Move) (ended *Attempt, stops []*Attempt, err error) {
	s := &w.steps[move.Step]
	if move.End != nil {
		ended = w.end(now, move.End, move.Keep)
	}
	if !s.offered || s.record.Round != move.Revival || s.formation != move.Formation {
		return ended, nil, nil
	}
	if !proto.Equal(s.record.Gang, move.Record) {
		s.record.Gang = move.Record
		w.touch(s)
	}
	if move.GiveBack {
		w.giveBack(s, true)
	}
	for _, grant := range move.Starts {
		s.granted = nil
		if err == nil {
			err = w.Place(view, now, grant)
		}
	}
	for _, id := range move.Stops {
		stops = append(stops, w.attempts.Get(id).attempt)
	}
	if move.Retry {
		w.delayGang(s, move, now)
	}
	if move.Offer {
		w.offerGang(s)
	}
	if move.Verdict != 0 {
		w.disband(s, move)
	}
	return ended, stops, err
}

// disband closes the jobs of all members. If the gang succeeded, they all succeed. Otherwise the member that caused the
// failure fails, and the rest are cancelled.
func (w *Workflow) disband(s *step, move Move) {
	w.withdraw(s)
	members := s.waitingAgain()
	culprit := slices.IndexFunc(members, func(j *job) bool { return j.id.Index == int64(move.Record.Status.CauseRank)+1 })
	for i, j := range members {
		state := move.Verdict
		if state == failed && i == culprit {
			j.record.Error = Clip(failure.WithClause(move.Failure, s.triedForGang(j)))
			s.record.Reason = j.record.Error
			s.noteFailure(failure.Cause{Message: j.record.Error}, j.id.Index)
		} else if state == failed {
			state = cancelled
		}
		w.close(j, state)
		w.move(s, waiting, state, 1)
	}
	w.advance(w.finishIfDone(s)...)
}
