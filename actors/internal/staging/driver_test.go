package staging_test

import (
	"cmp"
	"crypto/sha256"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/btree"

	"github.com/muster/muster/actors/internal/claims"
	"github.com/muster/muster/actors/internal/plan"
	"github.com/muster/muster/actors/internal/records"
	"github.com/muster/muster/actors/internal/staging"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

const instance = 9

// cluster is a store, with the records that the actors would have written to it.
type cluster struct {
	*testing.T
	values btree.Map[string, []byte]
	reader staging.Reader
	// submitter is that of the next workflow.
	submitter string
	// ids counts workflows and attempts, and is also the time in seconds.
	ids int64
}

func newCluster(t *testing.T) *cluster { return &cluster{T: t, submitter: "ann@laptop"} }

func (c *cluster) Get(key []byte) []byte {
	value, _ := c.values.Get(string(key))
	return value
}

func (c *cluster) Scan(from, to []byte, visit func(key, value []byte) bool) {
	c.values.Ascend(string(from), func(key string, value []byte) bool { return key < string(to) && visit([]byte(key), value) })
}

func (c *cluster) commit(writes records.Writes) {
	for _, write := range writes {
		if write.Delete {
			c.values.Delete(string(write.Key))
		} else {
			c.values.Set(string(write.Key), append([]byte{}, write.Value...))
		}
	}
}

// filesOf reads "path", "path=content", "path->target" and "folder/".
func filesOf(texts ...string) (files []*messages.StagedFile) {
	for _, text := range texts {
		name, content, _ := strings.Cut(text, "=")
		hash := sha256.Sum256([]byte(cmp.Or(content, name)))
		file := &messages.StagedFile{Path: name, Hash: hash[:], Size: 1}
		if name, target, _ := strings.Cut(text, "->"); target != "" || strings.HasSuffix(name, "/") {
			file = &messages.StagedFile{Path: name, Link: target}
		}
		files = append(files, file)
	}
	return files
}

func staged(snapshot []string, steps ...*messages.Step) *messages.Workflow {
	table := &messages.Source{Columns: wire.StagedColumns()}
	for _, file := range filesOf(snapshot...) {
		table.Values = wire.AppendStagedRow(table.Values, file)
	}
	return &messages.Workflow{Stage: true, StagedFiles: table, Steps: steps}
}

// step takes each output as "path" or "name:path".
func step(name, script string, outputs ...string) *messages.Step {
	s := &messages.Step{Name: name, Shell: script}
	for _, output := range outputs {
		name, path, named := strings.Cut(output, ":")
		if !named {
			name, path = "", output
		}
		s.Outputs = append(s.Outputs, &messages.Output{Name: name, Path: path})
	}
	return s
}

func over(s *messages.Step, items ...string) *messages.Step {
	s.Each = &messages.Each{Sources: []*messages.Source{{Values: items}}}
	return s
}

func from(parent string, s *messages.Step) *messages.Step {
	s.Each = &messages.Each{From: parent}
	return s
}

func following(parent string, s *messages.Step) *messages.Step {
	s.Each = &messages.Each{Follow: []string{parent}}
	return s
}

func after(parent string, s *messages.Step) *messages.Step {
	s.After = append(s.After, parent)
	return s
}

func reading(s *messages.Step, inputs ...string) *messages.Step {
	s.Inputs = inputs
	return s
}

type workflow struct {
	*cluster
	id   int64
	plan *plan.Plan
}

func (c *cluster) submit(snapshot []string, steps ...*messages.Step) *workflow {
	spec := staged(snapshot, steps...)
	compiled, err := plan.Compile(spec)
	require.NoError(c, err)
	require.NoError(c, claims.Check(compiled))
	c.ids++
	var writes records.Writes
	writes.Put(records.Spec(c.ids), spec)
	writes.Put(records.Status(c.ids), &messages.WorkflowStatus{Id: c.ids, Submitter: c.submitter})
	writes.Set(records.Live(c.ids), nil)
	writes.Set(records.Staged(c.ids), nil)
	c.commit(writes)
	return &workflow{c, c.ids, compiled}
}

func (w *workflow) changeStep(name string, change func(*wire.StepRecord)) {
	record, err := records.Get[wire.StepRecord](w, records.Step(w.id, w.plan.Step(name).Number))
	require.NoError(w, err)
	record = cmp.Or(record, &wire.StepRecord{Counts: &messages.Counts{}})
	change(record)
	var writes records.Writes
	writes.Put(records.Step(w.id, w.plan.Step(name).Number), record)
	w.commit(writes)
}

// expand gives a step with from its items.
func (w *workflow) expand(name string, items ...string) {
	var writes records.Writes
	writes.PutRows(records.FromTable(w.id, w.plan.Step(name).Number), 0, 1, items)
	w.commit(writes)
	w.changeStep(name, func(record *wire.StepRecord) { record.Expanded = true })
}

// succeed stores what a job has made.
func (w *workflow) succeed(name string, index int64, files ...string) {
	w.ids++
	var writes records.Writes
	writes.PutOutputs(w.id, records.JobID{Step: w.plan.Step(name).Number, Index: index}, uint64(w.ids), 0, staging.Sorted(filesOf(files...)))
	w.commit(writes)
	w.changeStep(name, func(record *wire.StepRecord) { record.Counts.Succeeded++ })
}

// place starts an attempt.
func (w *workflow) place(name string, index int64) *wire.StagedCaller {
	w.ids++
	var writes records.Writes
	writes.Put(records.OpenJob(w.id, records.JobID{Step: w.plan.Step(name).Number, Index: index}), &wire.JobRecord{
		Attempts: []*messages.Attempt{{Id: uint64(w.ids)}}, Placement: &wire.Placement{Instance: instance},
	})
	w.commit(writes)
	return &wire.StagedCaller{Caller: &wire.Caller{Workflow: w.id, Attempt: uint64(w.ids), Instance: instance}, Step: name, Index: index}
}

func (w *workflow) ask(request *wire.OpenJobRequest) *wire.OpenJobResponse {
	response, err := w.reader.Open(w, request)
	require.NoError(w, err)
	return response
}

func (w *workflow) open(name string, index int64) *wire.OpenJobResponse {
	return w.ask(&wire.OpenJobRequest{Job: w.place(name, index)})
}

// given lists the paths of a job's inputs.
func (w *workflow) given(name string, index int64) string {
	response := w.open(name, index)
	require.Empty(w, response.Failure)
	var paths []string
	for _, file := range response.Inputs {
		paths = append(paths, file.Path)
	}
	require.True(w, slices.IsSorted(paths))
	return strings.Join(paths, " ")
}

// remember stores a success for reuse.
func (c *cluster) remember(opened *wire.OpenJobResponse, value []byte, files ...string) {
	c.ids++
	var writes records.Writes
	staging.Remember(&writes, staging.UserOf(&messages.WorkflowStatus{Submitter: c.submitter}), opened.ReuseKey, &wire.Reusable{Outputs: filesOf(files...), Value: value}, time.Unix(c.ids, 0))
	c.commit(writes)
}
