//go:build unix

package snapshot_test

import (
	"context"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/cluster/internal/jobio/jobiotest"
	"github.com/muster/muster/cluster/internal/snapshot"
	"github.com/muster/muster/messages"
)

func take(p *jobiotest.Project, steps ...*messages.Step) (*snapshot.Snapshot, error) {
	return snapshot.Take(p.Context(), p.Disk, &messages.Workflow{Name: "w", Stage: true, Project: p.Dir, Steps: steps})
}

// sent gives the paths in the snapshot of some steps.
func sent(p *jobiotest.Project, steps ...*messages.Step) (paths []string) {
	p.Helper()
	taken, err := take(p, steps...)
	require.NoError(p, err)
	for _, file := range taken.Files {
		paths = append(paths, file.Path)
	}
	return paths
}

func over(items ...string) *messages.Each {
	return &messages.Each{Sources: []*messages.Source{{Values: items}}}
}

func TestASnapshotHoldsWhatJobsNameOrDeclareAndNothingThatTheyMake(t *testing.T) {
	p := jobiotest.NewProject(t)
	for _, name := range []string{"a.csv", "b.csv", "lib/x.py", "lib/made", "lib/.muster/run", "src/y.c", "src/y.o", "out/a", "log", "unused", "../shared"} {
		p.Write(name, name)
	}
	require.NoError(t, os.Mkdir(p.Path("lib/empty"), 0o777))
	require.NoError(t, unix.Mkfifo(p.Path("lib/pipe"), 0o666))
	for link, text := range map[string]string{"lib/shared": "../../shared", "lib/broken": "nowhere", "lib/back": ".", "lib/loop": "loop"} {
		require.NoError(t, os.Symlink(text, p.Path(link)))
	}
	require.Equal(t, []string{"a.csv", "b.csv", "lib/empty/", "lib/shared", "lib/x.py", "src/y.c", "tool"}, sent(p,
		&messages.Step{Name: "use", Shell: "./tool {} out/a > log", Each: over("a.csv", "b.csv"), Inputs: []string{"lib/", "src/*.c"}, After: []string{"make"}},
		&messages.Step{Name: "make", Shell: "true", Outputs: jobiotest.Outputs("out/", "lib/made")},
	))
}

func TestASnapshotServesEveryCandidateAndWhatIsFixedBehindFrom(t *testing.T) {
	p := jobiotest.NewProject(t)
	for _, name := range []string{"sub/gpu.sh", "sub/cpu.sh", "data/1"} {
		p.Write(name, name)
	}
	candidates := []*messages.Candidate{{Run: []string{"./gpu.sh"}}, {Run: []string{"./cpu.sh", "../in"}}}
	require.Equal(t, []string{"data/1", "in", "sub/cpu.sh", "sub/gpu.sh", "tool"}, sent(p,
		&messages.Step{Name: "list", Cwd: p.Path("sub"), Candidates: candidates},
		&messages.Step{Name: "late", Shell: "./tool {}", Each: &messages.Each{From: "list"}, Inputs: []string{"data/", "{}.index"}},
	))
}

func TestASnapshotIsTheSameBeforeAndAfterARun(t *testing.T) {
	p := jobiotest.NewProject(t)
	steps := []*messages.Step{
		{Name: "make", Shell: "true", Outputs: jobiotest.Outputs("out/sub/a")},
		{Name: "use", Shell: "true", Inputs: []string{"out/"}, After: []string{"make"}},
	}
	before := sent(p, steps...)
	p.Write("out/sub/a", "")
	require.Equal(t, before, sent(p, steps...))
}

func TestWhatCannotBeSentIsRefusedWithAdvice(t *testing.T) {
	p := jobiotest.NewProject(t)
	p.Write("../beside", "")
	p.Write("../far/x", "")
	require.NoError(t, os.Symlink("../far", p.Path("link")))
	for want, step := range map[string]*messages.Step{
		"the input gone is missing":            {Shell: "true", Inputs: []string{"gone"}},
		"matches the input *.gone":             {Shell: "true", Inputs: []string{"*.gone"}},
		"file ../beside leads out":             {Shell: "cat ../beside"},
		"file link/../beside leads out":        {Shell: "cat link/../beside"},
		"the working directory .. is outside ": {Shell: "true", Cwd: ".."},
		"../beside":                            {Shell: "true", Inputs: []string{"../beside"}},
		"../made":                              {Shell: "true", Outputs: jobiotest.Outputs("../made")},
	} {
		_, err := take(p, step)
		require.ErrorContains(t, err, want)
		require.Equal(t, messages.Refusal_CODE_INVALID, messages.CodeOf(err), want)
	}
	require.Empty(t, sent(p, &messages.Step{Shell: "echo ../nothing"}))
}

func TestAPathThatIsNotSentThoughItLooksSoIsWarnedOf(t *testing.T) {
	p := jobiotest.NewProject(t)
	p.Write("data/1", "")
	for script, want := range map[string]string{
		"cat " + p.Path("in"): "write it as in",
		"ls data/":            "--input data/",
		"find data -type f":   "--input data/",
		"grep -r x data":      "--input data/",
		"./count --from=data": "--input data/",
		"echo data; ls data":  "--input data/",
		"cat data/*":          "--input 'data/*'",
		"cat /etc/passwd data/1 data/*; echo data":  "",
		"make -j data; npm run data; mkdir -p data": "",
	} {
		taken, err := take(p, &messages.Step{Shell: script})
		require.NoError(t, err)
		require.Contains(t, strings.Join(taken.Warnings, ""), want)
		require.Equal(t, want == "", len(taken.Warnings) == 0, script)
	}
}

func TestAJobIsWarnedOfFilesThatOnlyOthersGet(t *testing.T) {
	p := jobiotest.NewProject(t)
	p.Write("data/1", "")
	p.Write("data/2", "")
	declares := &messages.Step{Name: "declares", Shell: "ls data/ data/*", Inputs: []string{"data/"}}
	matches := &messages.Step{Name: "matches", Shell: "ls data/ data/*", Inputs: []string{"d*/*"}}
	for _, script := range []string{"ls data/", "cat data/*", "cat data/1 data/*"} {
		taken, err := take(p, declares, matches, &messages.Step{Name: "bare", Shell: script})
		require.NoError(t, err)
		require.Len(t, taken.Warnings, 1, script)
		require.Contains(t, taken.Warnings[0], `step "bare"`)
	}
}

func TestAnEarlierOutputIsNotSentByWayOfALink(t *testing.T) {
	p := jobiotest.NewProject(t)
	p.Write("out/x", "stale")
	p.Write("out/mine", "")
	require.NoError(t, os.Symlink("out", p.Path("current")))
	require.NoError(t, os.Symlink("out/x", p.Path("last")))
	maker := &messages.Step{Name: "make", Shell: "true", Outputs: jobiotest.Outputs("out/x")}
	taken, err := take(p, maker, &messages.Step{Name: "use", Shell: "cat last current/x", Inputs: []string{"current/"}})
	require.NoError(t, err)
	require.Len(t, taken.Files, 1)
	require.Equal(t, "current/mine", taken.Files[0].Path)
	require.Contains(t, taken.Warnings[0], "leads by a link to the output out/x")

	_, err = take(p, maker, &messages.Step{Name: "use", Shell: "true", Inputs: []string{"last"}})
	require.ErrorContains(t, err, "the input last leads by a link to the output out/x")
}

func TestALargeFileIsReadOnceHoweverManyJobsAndSubmitsNameIt(t *testing.T) {
	p := jobiotest.NewProject(t)
	p.Disk.Ahead = time.Minute
	p.Write("large", strings.Repeat("x", 100<<10))
	for range 2 {
		require.Equal(t, []string{"large"}, sent(p, &messages.Step{Shell: "cat large ./large {}", Each: over("1", "2", "large")}))
	}
	require.Equal(t, []string{"large"}, p.Disk.Read)
}

// sink is a cluster that lacks every file until it is sent data, and then does something.
type sink struct{ onData func() }

func (s sink) Do(_ context.Context, request proto.Message, receive func(proto.Message) error) error {
	send, is := request.(*messages.SendFilesRequest)
	if !is {
		return receive(&messages.SubmitResponse{})
	}
	response := &messages.SendFilesResponse{}
	for _, piece := range send.Pieces {
		if len(piece.Data) == 0 {
			response.Lacking = append(response.Lacking, &messages.FilePosition{Hash: piece.Hash})
		} else {
			s.onData()
		}
	}
	return receive(response)
}

func TestAFileThatChangesWhileItIsSentIsAnError(t *testing.T) {
	p := jobiotest.NewProject(t)
	taken, err := take(p, &messages.Step{Shell: "cat in"})
	require.NoError(t, err)
	_, err = taken.Send(t.Context(), sink{func() { p.Write("in", "one more") }}, nil)
	require.ErrorContains(t, err, "in changed while it was being sent")
}
