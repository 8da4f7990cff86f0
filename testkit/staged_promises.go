package testkit

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/actors"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// This file checks the promises about staged files.

// stagedFacts is what is known of the files of staged workflows.
type stagedFacts struct {
	// snapshots holds the files that were submitted, by the key of the submit and then by path. A snapshot that was uploaded
	// as a table is not known.
	snapshots map[string]snapshot
	// makers holds the job whose accepted success last had each path.
	makers map[stagedPath]*jobFacts
	// commonFiles holds the inputs that resident jobs share, by their name in the assignments.
	commonFiles map[string][]*messages.StagedFile
	// origins holds the successes of commands, by their user and their outputs.
	origins origins
}

type stagedPath struct {
	workflow int64
	path     string
}

// noteSnapshot is called with each submit before it is sent. The first with a key is the one that counts.
func (c *promises) noteSnapshot(submit *messages.SubmitRequest) {
	files := snapshotIn(submit.GetWorkflow())
	if files == nil || c.snapshots[submit.Key] != nil {
		return
	}
	if c.snapshots == nil {
		c.snapshots = map[string]snapshot{}
	}
	c.snapshots[submit.Key] = files
}

// snapshot is the files that come with a workflow, by their paths.
type snapshot map[string]*messages.StagedFile

// snapshotIn gives nil for a workflow that does not list its files itself.
func snapshotIn(workflow *messages.Workflow) snapshot {
	table := workflow.GetStagedFiles()
	if table == nil || table.Upload != nil {
		return nil
	}
	files := snapshot{}
	for row := range slices.Chunk(table.Values, len(wire.StagedColumns())) {
		if len(row) < len(wire.StagedColumns()) {
			return nil
		}
		if file, err := wire.ParseStagedRow(row); err == nil {
			files[file.Path] = file
		}
	}
	return files
}

// snapshotOf gives nil if a workflow's files are not known. No client submits the run of a schedule, so that has those of
// its stored workflow.
func (c *promises) snapshotOf(w *workflowFacts) snapshot {
	if w.status.Schedule != "" {
		c.noteSnapshot(&messages.SubmitRequest{Workflow: w.spec, Key: w.status.Key})
	}
	return c.snapshots[w.status.Key]
}

// fileAt gives what a job of the workflow would be given at a path, which is nil if there is no such file.
func (c *promises) fileAt(at stagedPath) (file *messages.StagedFile, known bool) {
	if made := c.madeAt(at); made != nil {
		return made, true
	}
	submitted := c.snapshotOf(c.workflows[at.workflow])
	return submitted[at.path], submitted != nil
}

// checkOutputsAccepted checks an attempt whose success is committed.
func (c *promises) checkOutputsAccepted(a *attemptFacts) {
	job := a.job
	job.outputs = a.files.outputs
	for _, file := range job.outputs {
		if c.pool.stored.firstMissing(file) != nil {
			c.broken("the success of %v was accepted, and its output %s is not stored", job.key, file.Path)
		}
		if c.makers == nil {
			c.makers = map[stagedPath]*jobFacts{}
		}
		c.makers[stagedPath{job.key.workflow, file.Path}] = job
	}
}

// checkGiven checks what the leader tells a job that its folder must hold.
func (c *promises) checkGiven(e *execution, inputs []*messages.StagedFile) {
	a := c.attempts[e.Attempt]
	if a == nil {
		return
	}
	if a.outcome != messages.Outcome_OUTCOME_RUNNING {
		c.broken("an attempt of %v that has ended was told of its files", a.job.key)
	}
	submitted := c.snapshotOf(c.workflows[e.Workflow])
	for _, given := range inputs {
		made := c.madeAt(stagedPath{e.Workflow, given.Path})
		switch {
		case made != nil && !proto.Equal(given, made):
			c.broken("%v was given a file %s that is not the one that its maker's accepted attempt left", a.job.key, given.Path)
		case made == nil && submitted != nil && len(given.Hash) > 0 && !proto.Equal(given, submitted[given.Path]):
			c.broken("%v was given a file %s that was neither submitted nor made by a job that succeeded", a.job.key, given.Path)
		}
	}
}

// madeAt gives the accepted output at a path, or nil.
func (c *promises) madeAt(at stagedPath) *messages.StagedFile {
	maker := c.makers[at]
	if maker == nil || !c.standsAsSucceeded(maker.key) {
		return nil
	}
	found, exists := slices.BinarySearchFunc(maker.outputs, at.path, func(file *messages.StagedFile, path string) int {
		return strings.Compare(file.Path, path)
	})
	if !exists {
		return nil
	}
	return maker.outputs[found]
}

// checkContent checks a file as it is put in a job's folder.
func (c *promises) checkContent(e *execution, file *messages.StagedFile, content []byte) {
	// The store has checked its own copy against the hash, and comparing is quicker than hashing.
	stored, isStored := c.pool.stored[wire.Hash(file.Hash)]
	if isStored && bytes.Equal(content, stored) {
		return
	}
	if sha256.Sum256(content) != wire.Hash(file.Hash) {
		c.broken("job %d of step %q was given other content than that of %s", e.Index, e.Step, file.Path)
	}
}

// checkStagedFiles holds what a client is told of a staged workflow's outputs against what its accepted attempts really
// left, and checks that a server would keep those files and the submitter's.
func (p *Pool) checkStagedFiles(id int64) {
	c := &p.promises
	w := c.workflows[id]
	if !w.spec.Stage || w.forgotten || p.skipJobChecks {
		return
	}
	kept := p.keptFiles()
	c.checkKept(c.snapshotOf(w), kept, fmt.Sprint("workflow ", id))
	request := &messages.ListJobsRequest{Workflow: &messages.WorkflowRef{Id: id}, WithOutputs: true, PageSize: 10_000}
	for more := true; more; {
		page := committedAnswer(p, request)
		for _, job := range page.Jobs {
			c.checkListedOutputs(w, job, kept)
		}
		request.PageToken = page.NextPageToken
		more = page.NextPageToken != ""
	}
}

// checkScheduledFiles checks that a server would keep the files of a schedule's workflow, which no run may have yet.
func (c *promises) checkScheduledFiles(name string, write *wire.Write) {
	if submitted := snapshotIn(decode[messages.Workflow](c, write)); submitted != nil {
		c.checkKept(submitted, c.pool.keptFiles(), fmt.Sprintf("schedule %q", name))
	}
}

func (c *promises) checkKept(submitted snapshot, kept fileStore, owner string) {
	for _, path := range slices.Sorted(maps.Keys(submitted)) {
		if kept.firstMissing(submitted[path]) != nil {
			c.broken("the file %s, which was submitted with %s, would not be kept", path, owner)
		}
	}
}

func (c *promises) checkListedOutputs(w *workflowFacts, listed *messages.Job, kept fileStore) {
	step, _ := w.stepNumber(listed.Step)
	key := jobKey{w.status.Id, step, uint32(listed.Index)}
	var accepted []*messages.StagedFile
	if job := c.jobs[key]; job != nil && listed.State == messages.State_STATE_SUCCEEDED {
		accepted = job.outputs
	}
	if !slices.EqualFunc(listed.Outputs, accepted, func(a, b *messages.StagedFile) bool { return proto.Equal(a, b) }) {
		c.broken("%v is listed with the outputs %v, and its accepted attempt left %v", key, listed.Outputs, accepted)
	}
	if file := kept.firstMissing(listed.Outputs...); file != nil {
		c.broken("the output %s of %v would not be kept", file.Path, key)
	}
}

// keptFiles gives what would be left in the store if all that no workflow needs were removed.
func (p *Pool) keptFiles() fileStore {
	kept := fileStore{}
	err := actors.NeededFiles(p.data, func(file actors.NeededFile) {
		if p.stored.has(file.Hash) {
			kept[file.Hash] = p.stored[file.Hash]
		}
	})
	if err != nil {
		p.sim.Fatalf("the store cannot be read: %v", err)
	}
	return kept
}
