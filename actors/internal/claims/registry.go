package claims

import (
	"maps"
	"slices"
	"sync"

	"github.com/muster/muster/actors/internal/plan"
	"github.com/muster/muster/actors/internal/records"
	"github.com/muster/muster/messages"
)

// Registry holds the outputs of the live workflows. Nothing of it is stored, since it follows from them. The zero value is
// ready to use, and any goroutine may use it. Paths are worked out before its lock is taken.
type Registry struct {
	mu   sync.Mutex
	live map[int64]*holder
	// unread holds the live workflows whose claims have not been read since [Registry.Reset].
	unread map[int64]*plan.Plan
	// outputs gives the workflow that has each output, and folders counts the sets that have outputs in each folder.
	outputs map[hash]int64
	folders map[hash]int32
}

// A holder is a live workflow's claim.
type holder struct {
	// sets is by the number of the origin, where the steps whose items came with the submit have atSubmit.
	sets map[int]*outputSet
	size int
	// version is that of the status from before the workflow was live. An end that is no later is one that a retry undid.
	version int64
}

const atSubmit = -1

func keyOf(set *outputSet) int {
	if set.origin == nil {
		return atSubmit
	}
	return set.origin.Number
}

// Reset starts again with the workflows that a leader has loaded. Their outputs are worked out only when another's
// must be checked against them, so that a new leader starts no later for them.
func (r *Registry) Reset(loaded map[int64]*plan.Plan) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.unread = loaded
	r.live = nil
	r.outputs = nil
	r.folders = nil
}

// CatchUp reads the claims of the loaded workflows, so that no actor has to.
func (r *Registry) CatchUp(open func(read func(records.View) error) error) error {
	// The view is opened second, so that it is not older than the workflows.
	unread := r.listUnread()
	if len(unread) == 0 {
		return nil
	}
	return open(func(view records.View) error {
		r.read(view, unread)
		return nil
	})
}

func (r *Registry) listUnread() map[int64]*plan.Plan {
	r.mu.Lock()
	defer r.mu.Unlock()
	return maps.Clone(r.unread)
}

func (r *Registry) read(view records.View, unread map[int64]*plan.Plan) {
	for _, id := range slices.Sorted(maps.Keys(unread)) {
		// A workflow whose items cannot be read fails by itself, and must not keep others out.
		claim, err := OfStored(view, id, unread[id])
		r.mu.Lock()
		if r.unread[id] == unread[id] {
			delete(r.unread, id)
			if err == nil {
				// It was live when it was loaded, so any end is a new one.
				r.begin(id, 0)
				for _, set := range claim.sets {
					r.insert(id, set.salted(id))
				}
			}
		}
		r.mu.Unlock()
	}
}

// Add gives a workflow that is about to be live its outputs, or refuses it.
func (r *Registry) Add(view records.View, workflow int64, claim *Claim) error {
	r.read(view, r.listUnread())
	r.mu.Lock()
	defer r.mu.Unlock()
	r.release(workflow)
	r.begin(workflow, claim.version)
	for _, set := range claim.sets {
		if err := r.add(view, workflow, set.salted(workflow)); err != nil {
			r.release(workflow)
			return err
		}
	}
	return nil
}

// AddLate gives a live workflow the outputs that follow from the items of a step with each.from, in place of those of
// any earlier items. The view must have the items.
func (r *Registry) AddLate(view records.View, workflow int64, p *plan.Plan, origin *plan.Step) error {
	set, err := collectLate(view, workflow, p, origin)
	if err != nil {
		return err
	}
	r.read(view, r.listUnread())
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.live[workflow] == nil {
		r.begin(workflow, 0)
	}
	r.remove(workflow, origin.Number)
	return r.add(view, workflow, set.salted(workflow))
}

// Release gives up the outputs of a workflow, if it has any.
func (r *Registry) Release(workflow int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.release(workflow)
}

func (r *Registry) begin(workflow, version int64) {
	if r.live == nil {
		r.live = map[int64]*holder{}
		r.outputs = map[hash]int64{}
		r.folders = map[hash]int32{}
	}
	r.live[workflow] = &holder{sets: map[int]*outputSet{}, version: version}
}

func (r *Registry) release(workflow int64) {
	delete(r.unread, workflow)
	h := r.live[workflow]
	if h == nil {
		return
	}
	if len(r.live) == 1 {
		// Emptying the maps would not give their memory back.
		r.live = nil
		r.outputs = nil
		r.folders = nil
		return
	}
	for key := range h.sets {
		r.remove(workflow, key)
	}
	delete(r.live, workflow)
}

func (r *Registry) insert(workflow int64, set *outputSet) {
	h := r.live[workflow]
	h.sets[keyOf(set)] = set
	h.size += set.size()
	if len(r.outputs) == 0 {
		// Growing a large map step by step takes several times as long.
		r.outputs = make(map[hash]int64, len(set.outputs))
	}
	for _, e := range set.outputs {
		r.outputs[e.path] = workflow
	}
	for _, e := range set.folders {
		r.folders[e.path]++
	}
}

func (r *Registry) remove(workflow int64, key int) {
	h := r.live[workflow]
	set := h.sets[key]
	if set == nil {
		return
	}
	delete(h.sets, key)
	h.size -= set.size()
	for _, e := range set.outputs {
		delete(r.outputs, e.path)
	}
	for _, e := range set.folders {
		r.folders[e.path]--
		if r.folders[e.path] == 0 {
			delete(r.folders, e.path)
		}
	}
}

func (r *Registry) add(view records.View, workflow int64, set *outputSet) error {
	if r.live[workflow].size+set.size() > messages.MaxOutputs {
		return messages.Refuse(messages.Refusal_CODE_INVALID, "%v", errTooMany)
	}
	for _, e := range set.outputs {
		if err := r.vacate(view, workflow, set, e, samePath); err != nil {
			return err
		}
		if err := r.vacate(view, workflow, set, e, holdsTheirs); err != nil {
			return err
		}
	}
	for _, e := range set.folders {
		if err := r.vacate(view, workflow, set, e, insideTheirs); err != nil {
			return err
		}
	}
	r.insert(workflow, set)
	return nil
}

// vacate refuses an entry of a new set if a live workflow has a clash of this kind with it. A client can see the end of
// a workflow, and submit the next, before that one has been released. So one that has ended is released here.
func (r *Registry) vacate(view records.View, workflow int64, set *outputSet, e entry, kind clashKind) error {
	for {
		other := r.rival(e.path, kind)
		if other == 0 {
			return nil
		}
		if other == workflow || !r.hasEnded(view, other) {
			return r.refuse(view, workflow, set, e, kind, other)
		}
		r.release(other)
	}
}

// rival gives a workflow with which a path has a clash of this kind, or 0.
func (r *Registry) rival(path hash, kind clashKind) int64 {
	if kind != holdsTheirs {
		return r.outputs[path]
	}
	if r.folders[path] == 0 {
		return 0
	}
	for _, id := range slices.Sorted(maps.Keys(r.live)) {
		if set, _ := r.live[id].find(path, kind); set != nil {
			return id
		}
	}
	return 0
}

// find looks through all that the workflow has, which is done only for a clash.
func (h *holder) find(path hash, kind clashKind) (*outputSet, entry) {
	for _, key := range slices.Sorted(maps.Keys(h.sets)) {
		set := h.sets[key]
		entries := set.outputs
		if kind == holdsTheirs {
			entries = set.folders
		}
		if at := slices.IndexFunc(entries, func(e entry) bool { return e.path == path }); at >= 0 {
			return set, entries[at]
		}
	}
	return nil, entry{}
}

func (r *Registry) hasEnded(view records.View, workflow int64) bool {
	status, err := records.StatusOf(view, workflow)
	return err == nil && status.EndedAt != nil && status.Version > r.live[workflow].version
}

func (r *Registry) refuse(view records.View, workflow int64, set *outputSet, mine entry, kind clashKind, other int64) error {
	theirSet, theirs := r.live[other].find(mine.path, kind)
	myJobs := &jobs{view: view, workflow: workflow, plan: set.plan, salt: saltOf(set.plan, workflow)}
	theirJobs := &jobs{view: view, workflow: other, plan: theirSet.plan, salt: saltOf(theirSet.plan, other)}
	found := clash{kind: kind, mine: myJobs.describe(mine), theirs: theirJobs.describe(theirs)}
	if other == workflow {
		return refuse(found.mine.job.Step, found)
	}
	found.workflow = other
	return messages.Refuse(messages.Refusal_CODE_CONFLICT, "%v", found)
}
