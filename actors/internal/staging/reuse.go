package staging

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"time"

	"github.com/muster/muster/actors/internal/plan"
	"github.com/muster/muster/actors/internal/records"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// A reuse key goes to the worker and comes back with the success, so the leader keeps nothing meanwhile. It is the digest
// of all that decides what the job makes, the digest of its outputs' paths, and then its summary.
const (
	keyHeader = 2 * sha256.Size
	// maxKeptValue is the most that a job may print for other steps, once compressed, and still be reused.
	maxKeptValue = 1 << 20
)

// UserOf gives the name within which a workflow's jobs are reused. The run of a schedule has no submitter, and must not
// share with the schedules of others, so each schedule is a user of its own.
func UserOf(status *messages.WorkflowStatus) string {
	if status.Schedule != "" {
		// No submitter's name holds a control character.
		return "\x00" + status.Schedule
	}
	return plan.UserOf(status.Submitter)
}

// ofUser mixes a user into a digest. This is done where records are read and written, so that no key that a worker sends
// can reach the records of another user.
func ofUser(user string, digest []byte) []byte {
	mixed := digestOf(user, string(digest))
	return mixed[:]
}

// Remember adds the writes by which later jobs find a success, or can say how they differ from it.
func Remember(writes *records.Writes, user string, key []byte, success *wire.Reusable, now time.Time) {
	if len(key) < keyHeader || len(key) > keyHeader+maxSummary {
		return
	}
	writes.SetDated(records.Summary(ofUser(user, key[sha256.Size:keyHeader])), now, key[keyHeader:])
	if len(success.Value) <= maxKeptValue {
		writes.PutDated(records.Reusable(ofUser(user, key[:sha256.Size])), now, success)
	}
}

// decideReuse gives the answer to OpenJob, apart from its inputs.
func (o *openJob) decideReuse(request *wire.OpenJobRequest) (*wire.OpenJobResponse, error) {
	if len(o.files.Outputs) == 0 {
		return &wire.OpenJobResponse{}, nil
	}
	if why := o.neverReused(); why != "" {
		return &wire.OpenJobResponse{Why: why}, nil
	}
	now, err := o.given(request)
	if err != nil {
		return nil, err
	}
	digest := now.digest()
	response := &wire.OpenJobResponse{
		ReuseKey: slices.Concat(digest[:], now.outputs[:], now.summary()),
		Why:      cmp.Or(o.files.MustRun, request.MustRun, o.afterAbsoluteOutputs()),
	}
	if response.Why != "" {
		return response, nil
	}
	response.Reuse = o.findSuccess(digest)
	if response.Reuse == nil {
		_, before := records.Undated(o.view.Get(records.Summary(ofUser(o.user, now.outputs[:]))))
		response.Why = now.difference(before, o.files.Outputs[0])
	}
	return response, nil
}

// neverReused says why no later job may take this one's outputs, if that is so.
func (o *openJob) neverReused() string {
	switch at := slices.IndexFunc(o.files.Outputs, plan.IsAbsolute); {
	case o.step.IsGang():
		return o.files.MustRun
	case at >= 0:
		return fmt.Sprintf("its output %s is at an absolute path, and is not stored", o.files.Outputs[at])
	case o.mentions.Unparsed:
		return "its script could not be searched for the files that it names"
	}
	return ""
}

// afterAbsoluteOutputs treats a parent with outputs that are not stored as one with none: it may have changed anything.
func (o *openJob) afterAbsoluteOutputs() string {
	if len(o.step.Spec.Inputs) > 0 {
		return ""
	}
	for _, edge := range o.step.Parents {
		hasAbsolute := func(d *declarations) bool { return d.absolute[edge.Step] }
		if !edge.ByItem && slices.ContainsFunc(o.declared, hasAbsolute) {
			return fmt.Sprintf("it is after step %q, which has an output at an absolute path, and it declares no inputs", edge.Step.Name)
		}
	}
	return ""
}

// findSuccess gives nil if there is no record, or none that the job could report as its own.
func (o *openJob) findSuccess(given digest) *wire.Reusable {
	key := records.Reusable(ofUser(o.user, given[:]))
	_, value := records.Undated(o.view.Get(key))
	if value == nil {
		return nil
	}
	success, err := records.Decode[wire.Reusable](key, value)
	if err != nil || CheckOutputs(o.job, success.Outputs) != nil {
		return nil
	}
	return success
}

// Bound limits the records of successes, and apart from them those of summaries.
type Bound struct{ Records, Bytes int }

// Stale gives the writes that delete the successes of which a file is gone, and the oldest records beyond a bound.
func Stale(view records.View, gone func(wire.Hash) bool, bound Bound) (deletes records.Writes) {
	isGone := func(file *messages.StagedFile) bool {
		hash, stored := hashOf(file)
		return stored && gone(hash)
	}
	trim(view, records.Reusables(), bound, &deletes, func(key, value []byte) bool {
		success, err := records.Decode[wire.Reusable](key, value)
		return err != nil || slices.ContainsFunc(success.Outputs, isGone)
	})
	trim(view, records.Summaries(), bound, &deletes, func(_, _ []byte) bool { return false })
	return deletes
}

func trim(view records.View, prefix records.Key, bound Bound, deletes *records.Writes, useless func(key, value []byte) bool) {
	type dated struct {
		key   records.Key
		at    int64
		bytes int
	}
	var kept []dated
	total := 0
	view.Scan(prefix, prefix.End(), func(key, stored []byte) bool {
		if at, value := records.Undated(stored); useless(key, value) {
			deletes.Delete(slices.Clone(key))
		} else {
			kept = append(kept, dated{slices.Clone(key), at, len(stored)})
			total += len(stored)
		}
		return true
	})
	if len(kept) <= bound.Records && total <= bound.Bytes {
		return
	}
	slices.SortFunc(kept, func(a, b dated) int { return cmp.Or(cmp.Compare(a.at, b.at), slices.Compare(a.key, b.key)) })
	for ; len(kept) > bound.Records || total > bound.Bytes; kept = kept[1:] {
		deletes.Delete(kept[0].key)
		total -= kept[0].bytes
	}
}
