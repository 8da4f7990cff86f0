package records

import (
	"slices"

	"github.com/muster/muster/actors/internal/indexset"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// MaxOpenRun is the most jobs in an open run. Readers rely on it, so it is part of the stored format.
const MaxOpenRun = 64

// OpenRun is jobs whose first attempts were placed together, and which share one record while they run.
type OpenRun struct {
	Step   int
	Jobs   indexset.Span
	Record *wire.OpenRunRecord
}

func decodeOpenRun(key, value []byte) (*OpenRun, error) {
	record, err := Decode[wire.OpenRunRecord](key, value)
	if err != nil {
		return nil, err
	}
	if record.Placement == nil || len(record.StartedIndexes) != len(record.StartedUnixNanos) || spanOf(key).Len() > MaxOpenRun {
		return nil, Damaged(key, "its parts do not fit together")
	}
	return &OpenRun{StepOf(key), spanOf(key), record}, nil
}

// PutOpenRun writes a run.
func (w *Writes) PutOpenRun(workflow int64, run *OpenRun) {
	w.Put(OpenJobs(workflow).run(run.Step, run.Jobs), run.Record)
}

// DeleteOpenRun removes a run once each of its jobs has another record.
func (w *Writes) DeleteOpenRun(workflow int64, run *OpenRun) {
	w.Delete(OpenJobs(workflow).run(run.Step, run.Jobs))
}

// AttemptOf gives the id of a job's attempt.
func (r *OpenRun) AttemptOf(index int64) uint64 {
	return r.Record.FirstAttempt + uint64(index-r.Jobs.First)
}

// PlacementOf gives the place that a job was granted. It may be shared, so it must not be changed.
func (r *OpenRun) PlacementOf(index int64) *wire.Placement {
	if index == r.Jobs.First || r.Record.Placement.Ahead {
		return r.Record.Placement
	}
	place := CopyPlacement(r.Record.Placement)
	place.Slot = r.AttemptOf(index)
	return place
}

// CopyPlacement gives a copy that shares the resources and the membership. It is made for nearly every job, and
// proto.Clone takes many times as long.
func CopyPlacement(p *wire.Placement) *wire.Placement {
	return &wire.Placement{
		Instance: p.Instance, Resources: p.Resources, Slot: p.Slot, Ahead: p.Ahead, Alone: p.Alone, LeaseNanos: p.LeaseNanos,
		Membership: p.Membership, LastResort: p.LastResort, Shared: p.Shared, OnlyCheck: p.OnlyCheck, CouldRun: p.CouldRun,
		EnforceMemory: p.EnforceMemory,
	}
}

// MemoryLimit is the bytes that an attempt in this place may not pass, or zero.
func MemoryLimit(p *wire.Placement) int64 {
	if !p.GetEnforceMemory() {
		return 0
	}
	return p.Resources.GetMemory()
}

// Start notes that a job which was sent ahead has started.
func (r *OpenRun) Start(index, unixNano int64) {
	r.Record.StartedIndexes = append(r.Record.StartedIndexes, index)
	r.Record.StartedUnixNanos = append(r.Record.StartedUnixNanos, unixNano)
}

// StartOf gives the time at which a job started or, if it is still ahead, at which it was placed.
func (r *OpenRun) StartOf(index int64) (unixNano int64, ahead bool) {
	if at := slices.Index(r.Record.StartedIndexes, index); at >= 0 {
		return r.Record.StartedUnixNanos[at], false
	}
	return r.Record.PlacedUnixNano, r.Record.Placement.Ahead
}

// Drop forgets the start of a job that has left the run, which keeps the record small.
func (r *OpenRun) Drop(index int64) {
	if at := slices.Index(r.Record.StartedIndexes, index); at >= 0 {
		r.Record.StartedIndexes = slices.Delete(r.Record.StartedIndexes, at, at+1)
		r.Record.StartedUnixNanos = slices.Delete(r.Record.StartedUnixNanos, at, at+1)
	}
}

// RecordOf gives the record that a job would have if it had one of its own.
func (r *OpenRun) RecordOf(index int64) *wire.JobRecord {
	started, ahead := r.StartOf(index)
	record := &wire.JobRecord{State: messages.State_STATE_RUNNING, Placement: r.PlacementOf(index)}
	record.Attempts = []*messages.Attempt{{
		Id: r.AttemptOf(index), Number: 1, Worker: r.Record.Worker, Candidate: r.Record.Candidate,
		Outcome: messages.Outcome_OUTCOME_RUNNING, StartedUnixNano: started, MemoryLimit: MemoryLimit(r.Record.Placement),
	}}
	if ahead {
		record.State = messages.State_STATE_WAITING
	} else if record.Placement.Ahead {
		record.Placement = CopyPlacement(record.Placement)
		record.Placement.Ahead = false
	}
	return record
}

// EachOpenJob visits the jobs of a workflow that run, were sent ahead or wait to be tried again. The run is nil for a
// job with a record of its own.
func EachOpenJob(view View, workflow int64, visit func(job JobID, record *wire.JobRecord, run *OpenRun)) (err error) {
	visitRun := func(key, value []byte) error {
		run, err := decodeOpenRun(key, value)
		if err != nil {
			return err
		}
		jobs := StepJobs{view: view, workflow: workflow, step: run.Step}
		for index := run.Jobs.First; index <= run.Jobs.Last; index++ {
			id := JobID{run.Step, index}
			doneKey, _ := jobs.seekDone(index)
			if doneKey == nil && view.Get(OpenJob(workflow, id)) == nil {
				visit(id, run.RecordOf(index), run)
			}
		}
		return nil
	}
	view.Scan(OpenJobs(workflow), OpenJobs(workflow).End(), func(key, value []byte) bool {
		if isRun(key) {
			err = visitRun(key, value)
			return err == nil
		}
		var record *wire.JobRecord
		if record, err = Decode[wire.JobRecord](key, value); err == nil {
			visit(JobOf(key), record, nil)
		}
		return err == nil
	})
	return err
}
