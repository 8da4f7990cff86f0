package staging_test

import (
	"fmt"
	"path"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/actors/internal/claims"
	"github.com/muster/muster/actors/internal/jobfiles"
	"github.com/muster/muster/actors/internal/plan"
	"github.com/muster/muster/actors/internal/staging"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

func TestOutputsMustBeThoseThatWereDeclared(t *testing.T) {
	s := step("s", "true", "file", "../dir/", "/abs")
	s.Cwd = "sub"
	job := &jobfiles.Job{Step: newCluster(t).submit(nil, s).plan.Steps[0], Index: 1}
	for files, want := range map[string]string{
		"sub/file dir/a dir/b/ dir/l->/etc": "",
		"sub/file->x dir/a":                 "",
		"dir/a":                             `"file" is missing`,
		"sub/file dir/a dir.x":              `"dir.x" is not among`,
		"sub/file dir":                      "must be a folder",
		"sub/file/a dir/a":                  "otherwise a file",
		"sub/file dir/../../x":              "not a clean path",
		"sub/file dir/a /abs":               "not a clean path",
		"sub/file dir/a dir/a":              "listed twice",
		"sub/file dir/l->x dir/l.x dir/l/y": `lies under "dir/l"`,
		"sub/file dir/l->x dir/l/":          `lies under "dir/l"`,
	} {
		if err := staging.CheckOutputs(job, filesOf(strings.Fields(files)...)); want == "" {
			require.NoError(t, err, files)
		} else {
			require.ErrorContains(t, err, want, files)
		}
	}
	require.ErrorContains(t, staging.CheckOutputs(job, []*messages.StagedFile{{Path: "sub/file"}}), "SHA-256")
	require.ErrorContains(t, staging.CheckOutputs(job, []*messages.StagedFile{nil}), "clean path")
}

func TestAJobMakesAsManyFilesAndAsLongAListAsItMayAndNoMore(t *testing.T) {
	job := &jobfiles.Job{Step: newCluster(t).submit(nil, step("s", "true", "d/")).plan.Steps[0], Index: 1}
	folders := func(count, digits int) (files []*messages.StagedFile) {
		for i := range count {
			files = append(files, &messages.StagedFile{Path: fmt.Sprintf("d/%0*d/", digits, i)})
		}
		return files
	}
	most := folders(messages.MaxJobFiles+1, 6)
	require.NoError(t, staging.CheckOutputs(job, most[1:]))
	require.ErrorContains(t, staging.CheckOutputs(job, most), "limit of 200000")

	// Each takes a quarter of a KiB in the list.
	longest := folders(messages.MaxJobFileNames>>8, 208)
	require.NoError(t, staging.CheckOutputs(job, longest))
	longest[0].Path = "d/a" + longest[0].Path[2:]
	require.ErrorContains(t, staging.CheckOutputs(job, longest), "limit of 11 MiB")
}

// FuzzOutputs checks that a worker's list of outputs is accepted only if all of it lies in what the job declared, and if nothing
// could be written through one of its links.
func FuzzOutputs(f *testing.F) {
	f.Add("file dir/a dir/b/ dir/l->/etc")
	f.Add("file dir/l->x dir/l.x dir/l/y dir/../z")
	f.Fuzz(func(t *testing.T, list string) {
		job := &jobfiles.Job{Step: newCluster(t).submit(nil, step("s", "true", "file", "dir/")).plan.Steps[0], Index: 1}
		files := filesOf(strings.Fields(list)...)
		if staging.CheckOutputs(job, files) != nil {
			return
		}
		for _, file := range files {
			clean := path.Clean(file.Path)
			require.True(t, clean == "file" || strings.HasPrefix(clean+"/", "dir/"), file.Path)
			for _, other := range files {
				require.False(t, !wire.IsFolder(other.Path) && strings.HasPrefix(file.Path, other.Path+"/"), "%s is under %s", file.Path, other.Path)
			}
		}
	})
}

func TestWhatAStagedSubmitIsRefusedFor(t *testing.T) {
	plain := step("s", "true")
	for want, spec := range map[string]*messages.Workflow{
		`the directory "/data" is not in`:   staged(nil, &messages.Step{Shell: "true", Cwd: "/data"}),
		`the directory "a/../.." is not in`: staged(nil, &messages.Step{Shell: "true", Cwd: "a/../.."}),
		`the output "../{}" leaves`:         staged(nil, plain, from("s", step("t", "true", "../{}"))),
		`the output "../a.out" leaves`:      staged(nil, over(step("s", "true", "{}.out"), "../a")),
		`the input "../b" leaves`:           staged(nil, over(reading(step("s", "true"), "{}"), "a", "../b")),
		"cannot update another":             {Stage: true, Updates: 1, Steps: []*messages.Step{plain}},
		"set stage too":                     {StagedFiles: staged(nil).StagedFiles, Steps: []*messages.Step{plain}},
		"whole rows":                        {Stage: true, StagedFiles: &messages.Source{Values: []string{"a"}}, Steps: []*messages.Step{plain}},
		"listed twice":                      staged([]string{"a", "a"}, plain),
		"lies under":                        staged([]string{"a", "a/b"}, plain),
		"not a clean path":                  staged([]string{"../a"}, plain),
	} {
		compiled, err := plan.Compile(spec)
		if err == nil {
			err = claims.Check(compiled)
		}
		if err == nil {
			_, err = staging.Snapshot(nil, spec)
		}
		require.ErrorContains(t, err, want)
		require.Equal(t, messages.Refusal_CODE_INVALID, messages.CodeOf(err))
	}
}

func TestStagedWorkflowsClaimTheirOutputsOnlyWithinThemselves(t *testing.T) {
	c := newCluster(t)
	var registry claims.Registry
	var w *workflow
	for range 2 {
		w = c.submit(nil, step("list", "true", "a.out"), from("list", step("each", "true", "{}.out")))
		claim, err := claims.OfSubmit(nil, w.plan)
		require.NoError(t, err)
		require.NoError(t, registry.Add(c, w.id, claim))
	}
	w.expand("each", "a")
	require.ErrorContains(t, registry.AddLate(c, w.id, w.plan, w.plan.Steps[1]), `the output "a.out" of job 1 of step "each" ("a") is also that of step "list"`)
}
