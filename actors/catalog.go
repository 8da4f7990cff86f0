package actors

import (
	"maps"
	"slices"

	"github.com/muster/muster/actors/internal/family"
	"github.com/muster/muster/actors/internal/limits"
	"github.com/muster/muster/actors/internal/progress"
	"github.com/muster/muster/actors/internal/records"
	"github.com/muster/muster/messages/wire"
)

// catalog is what the store does not show yet, or cannot look up, about which workflows and uploads are in use. It
// also holds the cluster's record.
//
// It has one owner at a time, and only the owner may decide that something begins or ceases to exist. Admission owns it
// and lends it to Retention, which keeps it until its removals are committed. So nothing is removed that a request has
// just put to use, no request is decided from records that are being removed, and the cluster's record has one writer.
type catalog struct {
	cluster *wire.ClusterRecord
	// live maps each workflow that has been admitted or revived, and has not retired, to the workflows that it is after.
	live map[int64][]int64
	// followers is the reverse of live. It holds, for each workflow, the live ones that are after it.
	followers map[int64]map[int64]bool
	// keys holds the submits that are not committed yet, by their idempotency keys.
	keys map[string]*admittedSubmit
	// uploads holds the uploads' records that are not committed yet.
	uploads map[string]*wire.UploadRecord
	// rules holds the records of limits and rates that are not committed yet.
	rules map[limits.Key]*wire.LimitRecord
	// marked lists the features whose marks this build has written.
	marked []string
	// families holds the jobs that may have children now.
	families family.Registry
}

func newCatalog(cluster *wire.ClusterRecord) *catalog {
	return &catalog{
		cluster: cluster, live: map[int64][]int64{}, followers: map[int64]map[int64]bool{},
		keys: map[string]*admittedSubmit{}, uploads: map[string]*wire.UploadRecord{}, families: family.Registry{},
		rules: map[limits.Key]*wire.LimitRecord{},
	}
}

func (c *catalog) addLive(w *progress.Workflow) {
	after := w.Plan().Spec.After
	c.live[w.ID()] = after
	if parent := w.Parent(); parent.Workflow != 0 {
		c.families.Add(parent, w.ID())
	}
	for _, upstream := range after {
		if c.followers[upstream] == nil {
			c.followers[upstream] = map[int64]bool{}
		}
		c.followers[upstream][w.ID()] = true
	}
}

func (c *catalog) removeLive(id int64) {
	for _, upstream := range c.live[id] {
		delete(c.followers[upstream], id)
		if len(c.followers[upstream]) == 0 {
			delete(c.followers, upstream)
		}
	}
	delete(c.live, id)
}

func (c *catalog) isLive(id int64) bool {
	_, live := c.live[id]
	return live
}

// isFollowed reports whether a live workflow is after this one.
func (c *catalog) isFollowed(id int64) bool { return len(c.followers[id]) > 0 }

// lastFollower gives the latest of the live workflows that are after this one. There must be one.
func (c *catalog) lastFollower(id int64) int64 {
	return slices.Max(slices.Collect(maps.Keys(c.followers[id])))
}

// keyed gives the workflow that was submitted with an idempotency key, committed or not, and its digest; or zero.
func (c *catalog) keyed(view View, key string) (id int64, digest []byte) {
	if pending := c.keys[key]; pending != nil {
		return pending.response.Id, pending.digest
	}
	return records.Keyed(view, key)
}

// upload gives an upload's latest record, committed or not, or nil. The caller must not change it.
func (c *catalog) upload(view View, id string) (*wire.UploadRecord, error) {
	if pending := c.uploads[id]; pending != nil {
		return pending, nil
	}
	return records.Get[wire.UploadRecord](view, records.Upload(id))
}

// uploadVersion is an upload's record as one change wrote it.
type uploadVersion struct {
	id     string
	record *wire.UploadRecord
}

func (c *catalog) putUpload(writes *records.Writes, version uploadVersion) {
	c.uploads[version.id] = version.record
	writes.Put(records.Upload(version.id), version.record)
}

// uploadCommitted leaves an upload's record to the store, unless a later one is on its way there.
func (c *catalog) uploadCommitted(version uploadVersion) {
	if c.uploads[version.id] == version.record {
		delete(c.uploads, version.id)
	}
}

// markFeatures writes each feature's mark only once, because every server decodes a commit that holds one twice.
func (c *catalog) markFeatures(writes *records.Writes, features []string) {
	for _, name := range features {
		if !slices.Contains(c.marked, name) {
			c.marked = append(c.marked, name)
			writes.Set(records.Feature(name), nil)
		}
	}
}
