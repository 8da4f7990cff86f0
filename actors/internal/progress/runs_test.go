package progress_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"
	"pgregory.net/rapid"

	"github.com/muster/muster/actors/internal/indexset"
	"github.com/muster/muster/actors/internal/placement"
	"github.com/muster/muster/actors/internal/plan"
	"github.com/muster/muster/actors/internal/progress"
	"github.com/muster/muster/actors/internal/query"
	"github.com/muster/muster/actors/internal/records"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/feature"
	"github.com/muster/muster/messages/wire"
)

// array is a workflow of one step that may be too large for the driver, which lists every job at every commit.
type array struct {
	t        require.TestingT
	store    store
	workflow *progress.Workflow
	// offered counts the places that have been asked for and not granted.
	offered     int64
	lastAttempt uint64
}

func newArray(t require.TestingT, count int64) *array {
	spec := &messages.Workflow{Steps: []*messages.Step{jobs(count)}}
	compiled, err := plan.Compile(spec)
	require.NoError(t, err)
	a := &array{t: t, store: store{}, workflow: progress.New(compiled, &messages.WorkflowStatus{Id: workflowID})}
	a.workflow.Layout = &progress.Layout{Claim: func(string) bool { return true }}
	var writes records.Writes
	writes.Put(records.Spec(workflowID), spec)
	a.store.write(writes)
	return a
}

func (a *array) commit() progress.Change {
	change := a.workflow.Flush(now)
	a.store.write(change.Writes)
	if len(change.Queue.Withdrawn) > 0 {
		a.offered = 0
	}
	for _, offer := range change.Queue.Offers {
		a.offered += offer.Count
	}
	for _, read := range change.DeferredReads {
		require.NoError(a.t, a.workflow.Prepare(a.store, read))
		a.commit()
	}
	return change
}

func (a *array) block(jobs indexset.Span) { a.workflow.Block(0, jobs) }

func (a *array) reload() {
	a.commit()
	var err error
	a.workflow, err = progress.Load(a.store, workflowID)
	require.NoError(a.t, err)
	a.workflow.Layout = &progress.Layout{}
	a.offered = 0
}

// place grants count places at once, in slots of their own or else behind the attempt whose id is slot.
func (a *array) place(count int, slot uint64) progress.Change {
	grant := placement.Grant{Attempt: a.lastAttempt + 1, Count: count, Worker: "a", Placement: &wire.Placement{Slot: a.lastAttempt + 1}}
	if slot != 0 {
		grant.Placement.Slot, grant.Placement.Ahead = slot, true
	}
	record, err := records.StepRecordOf(a.store, workflowID, a.workflow.Plan(), 0)
	require.NoError(a.t, err)
	grant.Revival = record.Round
	a.lastAttempt += uint64(count)
	a.offered -= int64(count)
	require.NoError(a.t, a.workflow.Place(a.store, now, grant))
	return a.commit()
}

// succeed has an attempt print its job's index.
func (a *array) succeed(attempt *progress.Attempt) {
	a.end(attempt, printed(fmt.Sprintln(attempt.Index)))
}

func (a *array) end(attempt *progress.Attempt, result *wire.Result) {
	result.Attempt = attempt.ID
	require.NotNil(a.t, a.workflow.End(now, result))
}

// list gives the indexes of all jobs in a state, which must fit on one page.
func (a *array) list(state messages.State) (indexes []int64) {
	reader := query.Jobs{ID: workflowID, Plan: a.workflow.Plan()}
	page, err := reader.List(a.store, &messages.ListJobsRequest{States: states{state}, WithResults: true, PageSize: 10_000})
	require.NoError(a.t, err)
	require.Empty(a.t, page.NextPageToken)
	for _, job := range page.Jobs {
		if state == succeeded {
			require.Equal(a.t, printed(fmt.Sprintln(job.Index)).Value, job.Result)
		}
		indexes = append(indexes, job.Index)
	}
	return indexes
}

func indexesOf(attempts []*progress.Attempt) (indexes []int64) {
	for _, attempt := range attempts {
		indexes = append(indexes, attempt.Index)
	}
	return indexes
}

func TestJobsThatBecomeReadyOutOfOrderRunReloadAndAreListed(t *testing.T) {
	const count = messages.MaxJobs
	all := indexset.Span{First: 1, Last: count}
	a := newArray(t, count)
	a.block(all)
	a.workflow.Begin()
	a.commit()
	require.Zero(t, a.offered)

	a.workflow.Ready(0, indexset.One(count))
	a.workflow.Ready(0, indexset.Span{First: 2047, Last: 2049})
	a.commit()
	require.EqualValues(t, 4, a.offered)
	placed := a.place(4, 0)
	require.Equal(t, []int64{2047, 2048, 2049, count}, indexesOf(placed.Started))
	require.Less(t, placed.Writes.Size(), 500)
	a.succeed(placed.Started[3])
	a.end(placed.Started[1], failure("boom"))

	a.reload()
	a.block(all)
	require.Equal(t, []int64{2047, 2049}, indexesOf(a.workflow.Running()))
	a.workflow.Ready(0, indexset.One(5))
	a.workflow.Ready(0, indexset.One(count))
	late := a.place(3, 0)
	require.Equal(t, []int64{5}, indexesOf(late.Started), "a job that is blocked or done takes no place")
	require.Len(t, late.Queue.Releases, 2)
	require.Equal(t, []int64{5, 2047, 2049}, a.list(running))
	require.Equal(t, []int64{count}, a.list(succeeded))
	require.Equal(t, []int64{2048}, a.list(failed))

	require.True(t, a.workflow.Cancel(now, "enough"))
	require.Less(t, a.commit().Writes.Size(), 500)
	for _, attempt := range a.workflow.Running() {
		a.succeed(attempt)
	}
	a.reload()
	require.Equal(t, []int64{5, 2047, 2049, count}, a.list(succeeded))
	revived, err := a.workflow.Retry(now, nil)
	require.NoError(t, err)
	require.EqualValues(t, count-4, revived)
	a.block(indexset.Span{First: 7, Last: 2045})
	a.workflow.Begin()
	a.commit()
	require.Equal(t, []int64{1, 2, 3, 4, 6, 2046, 2048, 2050}, indexesOf(a.place(8, 0).Started))
}

func TestEveryJobRunsOnceWhateverTheOrderInWhichItBecomesReady(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		// The jobs of interest lie on both sides of the edge of a stored page.
		const count = 1040
		a := newArray(t, count)
		blocked, done := map[int64]bool{}, map[int64]bool{}
		for index := range int64(count) {
			blocked[index+1] = true
		}
		var readied []indexset.Span
		restoreBlocks := func() {
			a.block(indexset.Span{First: 1, Last: count})
			for _, span := range readied {
				a.workflow.Ready(0, span)
			}
			a.workflow.Begin()
			a.commit()
		}
		restoreBlocks()
		t.Repeat(map[string]func(*rapid.T){
			"ready": func(t *rapid.T) {
				first := pick[int64](t, "near", 1, 1015) + rapid.Int64Range(0, 15).Draw(t, "first")
				span := indexset.Span{First: first, Last: first + rapid.Int64Range(0, 5).Draw(t, "more")}
				readied = append(readied, span)
				a.workflow.Ready(0, span)
				for index := span.First; index <= span.Last; index++ {
					delete(blocked, index)
				}
			},
			"place": func(t *rapid.T) {
				a.commit()
				free := count - len(blocked) - len(done) - len(a.workflow.Running())
				require.GreaterOrEqual(t, a.offered, int64(free), "a ready job has no place on order")
				granted := min(int(a.offered), rapid.IntRange(1, 6).Draw(t, "granted"))
				started := a.place(granted, 0).Started
				require.Len(t, started, min(granted, free))
				for _, attempt := range started {
					require.False(t, blocked[attempt.Index] || done[attempt.Index])
				}
			},
			"succeed": func(t *rapid.T) {
				attempt := pick(t, "attempt", a.workflow.Running()...)
				a.succeed(attempt)
				done[attempt.Index] = true
			},
			"reload": func(t *rapid.T) {
				before := indexesOf(a.workflow.Running())
				a.reload()
				restoreBlocks()
				require.Equal(t, before, indexesOf(a.workflow.Running()))
				require.ElementsMatch(t, before, a.list(running))
				require.Len(t, a.list(succeeded), len(done))
			},
		})
	})
}

func TestJobsStartInOrderWhileAServerLacksRuns(t *testing.T) {
	a := newArray(t, 3)
	a.workflow.Layout.Claim = func(string) bool { return false }
	a.workflow.Begin()
	a.commit()
	a.place(2, 0)
	require.Nil(t, a.store.Get(records.Feature(feature.Runs)))
	require.NotNil(t, a.store.Get(records.OpenJob(workflowID, records.JobID{Index: 2})))

	a.workflow.Layout.Claim = func(string) bool { return true }
	marks := func(write *wire.Write) bool { return string(write.Key) == feature.KeyPrefix+feature.Runs }
	require.True(t, slices.ContainsFunc(a.place(1, 0).Writes, marks), "the mark goes with the first use")
}

func TestAJobThatIsPlacedAndEndsWithItsNeighboursCostsAFractionOfAWrite(t *testing.T) {
	const count = 1000
	a := newArray(t, count)
	a.workflow.Begin()
	a.commit()
	placed := a.place(count, 0)
	for _, attempt := range slices.Backward(placed.Started) {
		a.succeed(attempt)
	}
	require.Less(t, len(placed.Writes)+len(a.commit().Writes), count/20)
	require.Len(t, a.list(succeeded), count)
}

func TestAWorkflowOfOneJobThatSucceedsStoresOnlyItsStatusAndItsResult(t *testing.T) {
	for _, reload := range []bool{false, true} {
		d := newDriver(t, oneJob(0))
		a := d.start("a")
		if reload {
			d.changeLeader()
		}
		require.Equal(t, running, d.seen.steps[0].State)
		d.end(a, printed("x"))
		require.Equal(t, succeeded, d.seen.steps[0].State)
		require.Equal(t, printed("x").Value, d.seen.jobs[0][0].Result)
		var kinds []byte
		d.store.Scan(nil, []byte{0xff}, func(key, _ []byte) bool {
			kinds = append(kinds, key[0])
			return true
		})
		require.Equal(t, "dejmw", string(kinds))
	}
}

func TestARunThatEndsBitByBitIsNotRewrittenWhole(t *testing.T) {
	bytesPerJob := func(count int) int {
		a := newArray(t, int64(count)+1)
		a.workflow.Begin()
		first := a.place(1, 0).Started[0]
		written := 0
		for _, attempt := range append([]*progress.Attempt{first}, a.place(count, first.ID).Started...) {
			a.succeed(attempt)
			written += a.commit().Writes.Size()
		}
		require.Len(t, a.list(succeeded), count+1)
		return written / (count + 1)
	}
	require.Less(t, bytesPerJob(500), bytesPerJob(10)*11/10)
}

func TestALargeResultIsNotReadForTheSakeOfItsNeighbours(t *testing.T) {
	a := newArray(t, 3)
	a.workflow.Begin()
	for i, attempt := range a.place(3, 0).Started {
		a.end(attempt, &wire.Result{Outcome: messages.Outcome_OUTCOME_SUCCEEDED, Value: make([]byte, i%2<<20)})
	}
	var sizes []int
	a.commit()
	a.store.Scan(records.DoneJobs(workflowID), records.DoneJobs(workflowID+1), func(_, value []byte) bool {
		sizes = append(sizes, len(value)>>20)
		return true
	})
	require.Equal(t, []int{0, 1, 0}, sizes)
}

func TestAJobInASharedSlotWaitsUntilItIsMovedUp(t *testing.T) {
	d := newDriver(t, jobs(3))
	first := d.start("a")
	d.placeRun(d.queue[0], 2, behind(first, true))
	d.end(first, printed(""))
	require.Equal(t, states{succeeded, waiting, waiting}, d.seen.states(0), "a job of another workflow may be next")

	second, at := d.attempts()[0], now.Add(time.Second)
	require.True(t, d.workflow.MoveUp(second.id, at))
	require.False(t, d.workflow.MoveUp(second.id, now))
	d.changeLeader()
	require.Equal(t, states{succeeded, running, waiting}, d.seen.states(0))
	require.Equal(t, at.UnixNano(), d.seen.jobs[0][1].Attempts[0].StartedUnixNano)
	d.finishAll()
	require.Equal(t, succeeded, d.seen.status.State)
}

func TestACopyOfTheStatusHasEveryField(t *testing.T) {
	at := timestamppb.New(now)
	status := &messages.WorkflowStatus{
		Id: 1, Name: "n", Reason: "r", Version: 2, Key: "k", Submitter: "s",
		Schedule: "nightly", ScheduledBy: "b", Paused: true, Weight: 2, DueAt: at,
		SubmittedAt: at, EndedAt: at, CancelledAt: at, RetriedAt: at, Leftovers: &messages.Leftovers{Attempts: 1},
		Reused: 3, Notices: &messages.Notices{Count: 1}, StartsAt: at, Parent: &messages.JobRef{Workflow: 1},
	}
	planned := newArray(t, 1).workflow.Plan()
	planned.Spec.Keep = durationpb.New(time.Hour)
	copied := progress.New(planned, status).Status()
	requireSame(t, status, copied, "the copy differs")
	fields := 0
	copied.ProtoReflect().Range(func(protoreflect.FieldDescriptor, protoreflect.Value) bool {
		fields++
		return true
	})
	require.Equal(t, copied.ProtoReflect().Descriptor().Fields().Len(), fields, "a new field must be copied too")
}
