package actors

import (
	"errors"
	"slices"
	"time"

	"github.com/muster/muster/actors/internal/records"
	"github.com/muster/muster/messages/wire"
)

// A backup does not record which ids were handed out after it was taken, by the cluster or by other restores of it. So
// a restore sets each counter from the clock, at a rate higher than any cluster can use ids.
const (
	// jumpOrigin is the start of 2025, in Unix milliseconds. Counting from there keeps ids short.
	jumpOrigin = 1_735_689_600_000
	// This rate is a hundred thousand workflows a second, at which ids stay exact as JSON numbers for millennia.
	workflowsPerMilli = 100
	// Each rebuild takes an incarnation, but repeated rebuilds slow down to one in each lastBackoff, which is below
	// this rate.
	millisPerIncarnation = 250
)

// Restore gives the batch that turns a backup's records into those of a new epoch, in which no id
// is one that the cluster may have handed out before now. No leader may run on the result until a
// second after now, or a restore that follows at once could catch up with it.
func Restore(view View, now time.Time) (*wire.Batch, error) {
	cluster, err := records.Get[wire.ClusterRecord](view, records.Cluster())
	if err != nil {
		return nil, err
	}
	if cluster == nil {
		cluster = &wire.ClusterRecord{Epoch: 1}
	}
	millis := now.UnixMilli() - jumpOrigin
	if millis <= 0 {
		return nil, errors.New("this machine's clock is years behind; set it, as new ids are made from it")
	}
	floor := millis * workflowsPerMilli
	lost := &wire.IndexRun{First: cluster.LastWorkflow + 1, Last: max(cluster.LastWorkflow+1, floor)}
	cluster.Epoch = max(cluster.Epoch+1, uint64(millis))
	cluster.Incarnation = max(cluster.Incarnation+1, uint64(millis/millisPerIncarnation))
	cluster.LastWorkflow, cluster.LostWorkflows = lost.Last, append(cluster.LostWorkflows, lost)

	var writes records.Writes
	writes.Put(records.Cluster(), cluster)
	view.Scan(records.Lives(), records.Lives().End(), func(key, _ []byte) bool {
		// Raise the version, so that a watch that resumes from a version it saw after the backup misses no new change.
		// A workflow that cannot be read is skipped here, as the leader will fail it.
		if status, err := records.StatusOf(view, records.LastID(key)); err == nil {
			status.Version = max(status.Version, floor)
			writes.Put(records.Status(status.Id), status)
		}
		return true
	})
	return &wire.Batch{Epoch: cluster.Epoch, Writes: writes}, nil
}

// versionFloor is the version to which [Restore] would have raised a workflow that was dormant, or zero. There may be too
// many of those for one batch, so each is raised when it is woken.
func versionFloor(cluster *wire.ClusterRecord, id int64) (floor int64) {
	for _, lost := range cluster.LostWorkflows {
		if id < lost.First {
			floor = lost.Last
		}
	}
	return floor
}

// forgetLost makes the ids that were lost in restores before the given time count as forgotten, so that the servers
// delete any logs that they have of them. It reports whether there were any.
func forgetLost(cluster *wire.ClusterRecord, before time.Time) bool {
	count, floor := len(cluster.LostWorkflows), (before.UnixMilli()-jumpOrigin)*workflowsPerMilli
	cluster.LostWorkflows = slices.DeleteFunc(cluster.LostWorkflows, func(lost *wire.IndexRun) bool { return lost.Last < floor })
	return len(cluster.LostWorkflows) < count
}
