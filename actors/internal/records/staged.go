package records

import (
	"encoding/binary"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// These functions build the keys of staged workflows, and their prefixes.

func allStaged() Key                     { return key('1') }
func Staged(id int64) Key                { return allStaged().id(id) }
func outputsKey(id int64, job JobID) Key { return Staged(id).job(job) }
func Reusables() Key                     { return key('2') }
func Reusable(digest []byte) Key         { return append(Reusables(), digest...) }
func Summaries() Key                     { return key('3') }
func Summary(digest []byte) Key          { return append(Summaries(), digest...) }

const (
	outputsHeader = 12
	datedHeader   = 8
)

// Outputs is the record of what one success of a staged job has made. It is valid only as long as its view. The zero
// value stands for no record.
type Outputs struct{ key, value []byte }

// PutOutputs replaces the record of a job.
func (w *Writes) PutOutputs(workflow int64, job JobID, attempt uint64, revival int32, files []*messages.StagedFile) {
	header := binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint64(nil, attempt), uint32(revival))
	w.Set(outputsKey(workflow, job), appendEncoded(header, &wire.Reusable{Outputs: files}))
}

func appendEncoded(header []byte, record proto.Message) []byte {
	var encoded Writes
	encoded.Put(nil, record)
	return append(header, encoded[0].Value...)
}

// OutputsOf finds the record of a job's last success, without decoding it.
func OutputsOf(view View, workflow int64, job JobID) Outputs {
	key := outputsKey(workflow, job)
	return Outputs{key, view.Get(key)}
}

// Holds reports whether the success still counts, given the record of its step. One that was redone since does not, nor
// does that of a gang's member unless the whole gang has succeeded.
func (o Outputs) Holds(step *wire.StepRecord) bool {
	return len(o.value) >= outputsHeader && step.GetCounts().GetSucceeded() > 0 && int32(binary.BigEndian.Uint32(o.value[8:])) >= step.RedoneIn
}

// Attempt gives the attempt that made the files of a record that holds.
func (o Outputs) Attempt() uint64 { return binary.BigEndian.Uint64(o.value) }

// Size is how many bytes the record takes.
func (o Outputs) Size() int { return len(o.value) }

// Files decodes the record. They are in the order of their paths.
func (o Outputs) Files() ([]*messages.StagedFile, error) {
	if o.value == nil {
		return nil, nil
	}
	if len(o.value) < outputsHeader {
		return nil, Damaged(o.key, "it is cut short")
	}
	record, err := Decode[wire.Reusable](o.key, o.value[outputsHeader:])
	return record.GetOutputs(), err
}

// EachOutputsOfStep visits the records of a step's jobs in order, until visit fails.
func EachOutputsOfStep(view View, workflow int64, step int, visit func(index int64, outputs Outputs) error) (err error) {
	prefix := Staged(workflow).small(int64(step))
	view.Scan(prefix, prefix.End(), func(key, value []byte) bool {
		err = visit(JobOf(key).Index, Outputs{key, value})
		return err == nil
	})
	return err
}

// EachOutputs visits what a workflow's jobs made when they last succeeded, whether or not that still holds.
func EachOutputs(view View, workflow int64, visit func(job JobID, files []*messages.StagedFile)) (err error) {
	view.Scan(outputsKey(workflow, JobID{}), Staged(workflow).End(), func(key, value []byte) bool {
		var files []*messages.StagedFile
		if files, err = (Outputs{key, value}).Files(); err == nil {
			visit(JobOf(key), files)
		}
		return err == nil
	})
	return err
}

// StagedWorkflows lists the staged workflows that have not been forgotten.
func StagedWorkflows(view View) (ids []int64) {
	for from := allStaged(); ; {
		var id int64
		view.Scan(from, allStaged().End(), func(key, _ []byte) bool {
			id = LastID(key[:len(Staged(0))])
			return false
		})
		if id == 0 {
			return ids
		}
		// The records of a forgotten workflow stay until they are swept.
		if view.Get(Status(id)) != nil {
			ids = append(ids, id)
		}
		from = Staged(id + 1)
	}
}

// SetDated writes a value that belongs to no workflow, with the time by which the oldest are dropped.
func (w *Writes) SetDated(key Key, at time.Time, value []byte) {
	w.Set(key, append(binary.BigEndian.AppendUint64(nil, uint64(at.UnixMilli())), value...))
}

// PutDated is [Writes.SetDated] for a message.
func (w *Writes) PutDated(key Key, at time.Time, record proto.Message) {
	w.SetDated(key, at, appendEncoded(nil, record))
}

// Undated takes apart what [Writes.SetDated] wrote. The value is nil if there is none.
func Undated(stored []byte) (unixMilli int64, value []byte) {
	if len(stored) < datedHeader {
		return 0, nil
	}
	return int64(binary.BigEndian.Uint64(stored)), stored[datedHeader:]
}
