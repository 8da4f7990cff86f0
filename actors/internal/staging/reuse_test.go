package staging_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/actors/internal/records"
	"github.com/muster/muster/actors/internal/staging"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

func TestWhatMakesAJobRunAgain(t *testing.T) {
	type run struct {
		*cluster
		snapshot []string
		step     *messages.Step
		request  *wire.OpenJobRequest
	}
	open := func(c *cluster, change func(*run)) *wire.OpenJobResponse {
		r := &run{c, []string{"count.py", "lib/a", "other"}, reading(step("s", "python3 count.py", "out"), "lib/"), &wire.OpenJobRequest{AbsoluteInputs: filesOf("/ref")}}
		change(r)
		w := c.submit(r.snapshot, r.step)
		r.request.Job = w.place(r.step.Name, 1)
		return w.ask(r.request)
	}
	for _, test := range []struct {
		why    string
		change func(*run)
	}{
		{"", func(r *run) { r.submitter = "ann@desktop" }},
		{"", func(r *run) { r.snapshot[2] = "other=edited" }},
		{"", func(r *run) { r.step.Name, r.step.Needs = "renamed", &messages.Needs{Memory: new(int64(1))} }},
		{"out has not been made here by a staged job", func(r *run) { r.submitter = "bob@laptop" }},
		{"out2 has not been made here by a staged job", func(r *run) { r.step.Outputs[0].Path = "out2" }},
		{"count.py changed", func(r *run) { r.snapshot[0] = "count.py=edited" }},
		{"lib/b is a new input", func(r *run) { r.snapshot[2] = "lib/b" }},
		{"/ref changed", func(r *run) { r.request.AbsoluteInputs = filesOf("/ref=edited") }},
		{"it has fewer inputs", func(r *run) { r.request.AbsoluteInputs = nil }},
		{"its command changed", func(r *run) { r.step.Shell += " -v" }},
		{"its env changed", func(r *run) { r.step.Env = map[string]string{"A": "1"} }},
		{"its candidate or its where changed", func(r *run) { r.step.Needs = &messages.Needs{Where: map[string]string{"a": "b"}} }},
		{"it last ran on another platform", func(r *run) { r.request.Platform = "darwin/arm64" }},
		{"whether its result is wanted changed", func(r *run) { r.step.Capture = true }},
		{"a rerun was asked for", func(r *run) { r.step.Rerun = true }},
		{"its files are gone", func(r *run) { r.request.MustRun = "its files are gone" }},
		{"its output /out is at an absolute path, and is not stored", func(r *run) { r.step.Outputs[0].Path = "/out" }},
	} {
		c := newCluster(t)
		c.remember(open(c, func(*run) {}), []byte("printed"), "out")
		again := open(c, test.change)
		require.Equal(t, test.why, again.Why)
		require.Equal(t, test.why == "", string(again.Reuse.GetValue()) == "printed", test.why)
		require.Equal(t, test.why == "", len(again.Inputs) == 0, test.why)
	}
}

func TestASuccessThatCannotBeHandedOnIsNotReused(t *testing.T) {
	w := newCluster(t).submit(nil, step("s", "true", "out"))
	w.remember(w.open("s", 1), make([]byte, 1<<20+1), "out")
	require.Equal(t, "its last result is not stored", w.open("s", 1).Why)
	w.remember(w.open("s", 1), nil, "elsewhere")
	require.Nil(t, w.open("s", 1).Reuse)
}

func TestRecordsOfReuseGoWithTheirFilesOrOldestFirst(t *testing.T) {
	w := newCluster(t).submit(nil, over(step("s", "true", "{}.out"), "a", "b", "c", "d"))
	for i, name := range []string{"a.out", "b.out", "c.out", "d.out"} {
		w.remember(w.open("s", int64(i+1)), nil, name)
	}
	gone := func(hash wire.Hash) bool { return hash == wire.Hash(filesOf("c.out")[0].Hash) }
	w.commit(staging.Stale(w, gone, staging.Bound{Records: 2, Bytes: 1 << 20}))
	for i, kept := range []bool{false, true, false, true} {
		require.Equal(t, kept, w.open("s", int64(i+1)).Reuse != nil, i)
	}
	require.Len(t, staging.Stale(w, gone, staging.Bound{Records: 2, Bytes: 1}), 4)
}

func TestFilesAreNeededUntilTheirWorkflowIsForgotten(t *testing.T) {
	w := newCluster(t).submit([]string{"in", "empty/"}, step("s", "true", "out"))
	w.succeed("s", 1, "out")
	var writes records.Writes
	writes.Put(records.ScheduledSpec("nightly"), staged([]string{"script"}))
	w.commit(writes)
	needed := func() (count int) {
		require.NoError(t, staging.EachNeeded(w, func(int64, wire.Hash, int64) { count++ }))
		return count
	}
	require.Equal(t, 3, needed())
	status, err := records.StatusOf(w, w.id)
	require.NoError(t, err)
	writes.Forget(w, status)
	w.commit(writes)
	require.Equal(t, 1, needed())
	require.Zero(t, records.OutputsOf(w, w.id, records.JobID{Index: 1}).Size())
}
