package actors

import (
	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/actors/internal/plan"
	"github.com/muster/muster/actors/internal/records"
	"github.com/muster/muster/actors/internal/staging"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// These bound the successes that are kept for reuse. Past them nothing is refused: the oldest are dropped.
const (
	maxReusable      = 1_000_000
	maxReusableBytes = 512 << 20
)

// SnapshotOf gives the staged files of a workflow, which need not be valid or submitted yet, in the order of their paths.
// The view is read only if their table was uploaded. An error is a refusal for the submitter.
func SnapshotOf(view View, workflow *messages.Workflow) ([]*messages.StagedFile, error) {
	return staging.Snapshot(view, workflow)
}

// NeededFile is a stored file that a workflow or a schedule needs.
type NeededFile struct {
	Hash wire.Hash
	Size int64
	// Workflow is 0 for a schedule.
	Workflow int64
}

// NeededFiles visits the files that are needed in a view, some of them more than once. Workflows come in the order of their
// ids, and then the schedules. After an error, other files may be needed too.
func NeededFiles(view View, visit func(NeededFile)) error {
	return staging.EachNeeded(view, func(workflow int64, hash wire.Hash, size int64) {
		visit(NeededFile{Hash: hash, Size: size, Workflow: workflow})
	})
}

// StaleReuse gives the writes that delete records of reuse: those of which a file is gone, and the oldest of those that
// are over their bounds. Nothing else removes such records, so it is to be called regularly. The writes may be committed
// in parts, and late.
func StaleReuse(view View, gone func(wire.Hash) bool) ([]*wire.Write, error) {
	return staging.Stale(view, gone, staging.Bound{Records: maxReusable, Bytes: maxReusableBytes}), nil
}

// MayReadFiles refuses a request unless it is from a staged job's running attempt, and names only inputs of that job.
func (l *Leader) MayReadFiles(request *wire.ReadJobFilesRequest) error {
	return l.readStore(func(view records.View) error {
		return l.staged.MayRead(view, request.GetJob(), request.GetRead().GetFiles())
	})
}

// MaySendFiles refuses a caller that is not the running attempt of a staged job with outputs.
func (l *Leader) MaySendFiles(caller *wire.StagedCaller) error {
	return l.readStore(func(view records.View) error { return l.staged.MaySend(view, caller) })
}

func (l *Leader) openJob(request *wire.OpenJobRequest, send func(proto.Message) error) error {
	var response *wire.OpenJobResponse
	err := l.readStore(func(view records.View) (err error) {
		response, err = l.staged.Open(view, request)
		return err
	})
	if err != nil {
		return err
	}
	return send(response)
}

// checkSnapshot checks each of a submit's staged files.
func (l *Leader) checkSnapshot(p *plan.Plan) error {
	if p.Spec.StagedFiles == nil {
		return nil
	}
	return l.readStore(func(view records.View) error {
		_, err := staging.Snapshot(view, p.Spec)
		return err
	})
}
