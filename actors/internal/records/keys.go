package records

import (
	"encoding/binary"
	"slices"
	"time"

	"github.com/muster/muster/actors/internal/indexset"
	"github.com/muster/muster/messages/feature"
)

// Key is a key or the prefix of a range of keys.
type Key []byte

// runKeySize is the length of a run's key, which is the longest of the common keys.
const runKeySize = 21

func key(letter byte) Key { return append(make(Key, 0, runKeySize), letter) }

func (k Key) id(id int64) Key    { return binary.BigEndian.AppendUint64(k, uint64(id)) }
func (k Key) small(n int64) Key  { return binary.BigEndian.AppendUint32(k, uint32(n)) }
func (k Key) text(s string) Key  { return append(k, s...) }
func (k Key) label(s string) Key { return append(k.text(s), 0) }

// End is the first key after all that start with k.
func (k Key) End() Key {
	end := slices.Clone(k)
	for end[len(end)-1] == 0xff {
		end = end[:len(end)-1]
	}
	end[len(end)-1]++
	return end
}

// LastID reads the workflow id, version or row with which a key ends.
func LastID(key []byte) int64 { return int64(binary.BigEndian.Uint64(key[len(key)-8:])) }

// JobID names a job within its workflow.
type JobID struct {
	Step  int
	Index int64
}

// JobOf reads the job from a key made by [OpenJob] or [DoneJob].
func JobOf(key []byte) JobID {
	return JobID{StepOf(key), int64(binary.BigEndian.Uint32(key[13:]))}
}

func isRun(key []byte) bool { return len(key) == runKeySize }

// spanOf reads the indexes from the key of a job or of a run.
func spanOf(key []byte) indexset.Span {
	return indexset.Span{First: int64(binary.BigEndian.Uint32(key[len(key)-4:])), Last: JobOf(key).Index}
}

// StepOf reads the step from a key made by [Step].
func StepOf(key []byte) int { return int(binary.BigEndian.Uint32(key[9:])) }

func (k Key) job(job JobID) Key { return k.small(int64(job.Step)).small(job.Index) }

// These functions build the keys and their prefixes, in the order of the table above.

func Cluster() Key                       { return key('c') }
func Workers() Key                       { return key('h') }
func Worker(name string) Key             { return Workers().text(name) }
func Statuses() Key                      { return key('w') }
func Status(id int64) Key                { return Statuses().id(id) }
func Spec(id int64) Key                  { return key('d').id(id) }
func Submitted(id int64) Key             { return key('5').id(id) }
func Revision(id int64, n int) Key       { return Submitted(id).small(int64(n)) }
func Lives() Key                         { return key('l') }
func Live(id int64) Key                  { return Lives().id(id) }
func Update(id int64) Key                { return key('i').id(id) }
func Steps(id int64) Key                 { return key('s').id(id) }
func Step(id int64, step int) Key        { return Steps(id).small(int64(step)) }
func OpenJobs(id int64) Key              { return key('o').id(id) }
func OpenJob(id int64, job JobID) Key    { return OpenJobs(id).job(job) }
func DoneJobs(id int64) Key              { return key('j').id(id) }
func DoneJob(id int64, job JobID) Key    { return DoneJobs(id).job(job) }
func Checkpoints(id int64) Key           { return key('p').id(id) }
func Checkpoint(id int64, job JobID) Key { return Checkpoints(id).job(job) }
func Finishes(id int64) Key              { return key('f').id(id) }
func Finished(id, version int64) Key     { return Finishes(id).id(version) }
func Idempotent(k string) Key            { return key('k').text(k) }
func AllNamed(name string) Key           { return key('n').label(name) }
func Named(name string, id int64) Key    { return AllNamed(name).id(^id) }
func AllBy(submitter string) Key         { return key('b').label(submitter) }
func By(submitter string, id int64) Key  { return AllBy(submitter).id(^id) }
func Uploads() Key                       { return key('u') }
func Upload(id string) Key               { return Uploads().text(id) }
func Table(table string) Key             { return key('r').label(table) }
func piece(table string, last int64) Key { return Table(table).id(last) }
func allOwned(id int64) Key              { return key('t').id(id) }
func Owned(id int64, upload string) Key  { return allOwned(id).text(upload) }
func AllEnded() Key                      { return key('e') }
func Ended(at time.Time, id int64) Key   { return AllEnded().id(max(0, at.UnixMilli())).id(id) }
func Schedules() Key                     { return key('q') }
func Schedule(name string) Key           { return Schedules().text(name) }
func ScheduledSpec(name string) Key      { return key('v').text(name) }
func Doomed(prefix Key) Key              { return append(key('x'), prefix...) }

// Feature is the key that marks a feature as used.
func Feature(name string) Key { return Key(feature.KeyPrefix + name) }

func placedPage(id int64, step int, page int64) Key { return Step(id, step).small(page) }

func (k Key) run(step int, span indexset.Span) Key {
	return k.job(JobID{step, span.Last}).small(span.First)
}

func pastAttempt(id int64, job JobID, number int) Key {
	return Checkpoint(id, job).small(int64(number))
}

// Bars is the prefix of a step's bars. It cannot collide with a checkpoint, because no job has the
// index 0.
func Bars(id int64, step int) Key { return Checkpoint(id, JobID{Step: step}) }

// Bar is the key of the bar on one candidate and worker.
func Bar(id int64, step int, candidate int32, worker string) Key {
	return Bars(id, step).small(int64(candidate)).text(worker)
}

// Nobody is the owner of the uploads that no workflow has claimed.
const Nobody = 0

// FromTable names the table that holds the items of a step with each.from. No upload can have such
// a name, as it starts with a control character.
func FromTable(id int64, step int) string { return string(key(1).id(id).small(int64(step))) }

// fromTables is the key prefix of the rows of all of a workflow's tables that [FromTable] names.
func fromTables(id int64) Key { return append(key('r'), key(1).id(id)...) }
