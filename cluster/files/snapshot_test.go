//go:build unix

package files_test

import (
	"context"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/cluster/files"
	"github.com/muster/muster/messages"
)

func (p *project) snapshot(steps ...*messages.Step) (*files.Snapshot, error) {
	return files.New(p.disk).Snapshot(p.Context(), &messages.Workflow{Name: "w", Stage: true, Project: p.dir, Steps: steps})
}

// sent gives the paths in the snapshot of some steps.
func (p *project) sent(steps ...*messages.Step) (paths []string) {
	p.Helper()
	snapshot, err := p.snapshot(steps...)
	require.NoError(p, err)
	for _, file := range snapshot.Files {
		paths = append(paths, file.Path)
	}
	return paths
}

func outputs(paths ...string) (declared []*messages.Output) {
	for _, path := range paths {
		declared = append(declared, &messages.Output{Path: path})
	}
	return declared
}

func over(items ...string) *messages.Each {
	return &messages.Each{Sources: []*messages.Source{{Values: items}}}
}

func TestASnapshotHoldsWhatJobsNameOrDeclareAndNothingThatTheyMake(t *testing.T) {
	p := newProject(t)
	for _, name := range []string{"a.csv", "b.csv", "lib/x.py", "lib/made", "lib/.muster/run", "src/y.c", "src/y.o", "out/a", "log", "unused", "../shared"} {
		p.write(name, name)
	}
	require.NoError(t, os.Mkdir(p.path("lib/empty"), 0o777))
	require.NoError(t, unix.Mkfifo(p.path("lib/pipe"), 0o666))
	for link, text := range map[string]string{"lib/shared": "../../shared", "lib/broken": "nowhere", "lib/back": ".", "lib/loop": "loop"} {
		require.NoError(t, os.Symlink(text, p.path(link)))
	}
	require.Equal(t, []string{"a.csv", "b.csv", "lib/empty/", "lib/shared", "lib/x.py", "src/y.c", "tool"}, p.sent(
		&messages.Step{Name: "use", Shell: "./tool {} out/a > log", Each: over("a.csv", "b.csv"), Inputs: []string{"lib/", "src/*.c"}, After: []string{"make"}},
		&messages.Step{Name: "make", Shell: "true", Outputs: outputs("out/", "lib/made")},
	))
}

func TestASnapshotServesEveryCandidateAndWhatIsFixedBehindFrom(t *testing.T) {
	p := newProject(t)
	for _, name := range []string{"sub/gpu.sh", "sub/cpu.sh", "data/1"} {
		p.write(name, name)
	}
	candidates := []*messages.Candidate{{Run: []string{"./gpu.sh"}}, {Run: []string{"./cpu.sh", "../in"}}}
	require.Equal(t, []string{"data/1", "in", "sub/cpu.sh", "sub/gpu.sh", "tool"}, p.sent(
		&messages.Step{Name: "list", Cwd: p.path("sub"), Candidates: candidates},
		&messages.Step{Name: "late", Shell: "./tool {}", Each: &messages.Each{From: "list"}, Inputs: []string{"data/", "{}.index"}},
	))
}

func TestASnapshotIsTheSameBeforeAndAfterARun(t *testing.T) {
	p := newProject(t)
	steps := []*messages.Step{
		{Name: "make", Shell: "true", Outputs: outputs("out/sub/a")},
		{Name: "use", Shell: "true", Inputs: []string{"out/"}, After: []string{"make"}},
	}
	before := p.sent(steps...)
	p.write("out/sub/a", "")
	require.Equal(t, before, p.sent(steps...))
}

func TestWhatCannotBeSentIsRefusedWithAdvice(t *testing.T) {
	p := newProject(t)
	p.write("../beside", "")
	p.write("../far/x", "")
	require.NoError(t, os.Symlink("../far", p.path("link")))
	for want, step := range map[string]*messages.Step{
		"the input gone is missing":            {Shell: "true", Inputs: []string{"gone"}},
		"matches the input *.gone":             {Shell: "true", Inputs: []string{"*.gone"}},
		"file ../beside leads out":             {Shell: "cat ../beside"},
		"file link/../beside leads out":        {Shell: "cat link/../beside"},
		"the working directory .. is outside ": {Shell: "true", Cwd: ".."},
		"../beside":                            {Shell: "true", Inputs: []string{"../beside"}},
		"../made":                              {Shell: "true", Outputs: outputs("../made")},
	} {
		_, err := p.snapshot(step)
		require.ErrorContains(t, err, want)
		require.Equal(t, messages.Refusal_CODE_INVALID, messages.CodeOf(err), want)
	}
	require.Empty(t, p.sent(&messages.Step{Shell: "echo ../nothing"}))
}

func TestAPathThatIsNotSentThoughItLooksSoIsWarnedOf(t *testing.T) {
	p := newProject(t)
	p.write("data/1", "")
	for script, want := range map[string]string{"cat " + p.path("in"): "write it as in", "ls data/": "--input data/", "cat data/*": "--input 'data/*'", "cat /etc/passwd data/1 data/*; echo data": ""} {
		snapshot, err := p.snapshot(&messages.Step{Shell: script})
		require.NoError(t, err)
		require.Contains(t, strings.Join(snapshot.Warnings, ""), want)
		require.Equal(t, want == "", len(snapshot.Warnings) == 0, script)
	}
}

func TestAJobIsWarnedOfFilesThatOnlyOthersGet(t *testing.T) {
	p := newProject(t)
	p.write("data/1", "")
	p.write("data/2", "")
	declares := &messages.Step{Name: "declares", Shell: "ls data/ data/*", Inputs: []string{"data/"}}
	matches := &messages.Step{Name: "matches", Shell: "ls data/ data/*", Inputs: []string{"d*/*"}}
	for _, script := range []string{"ls data/", "cat data/*", "cat data/1 data/*"} {
		snapshot, err := p.snapshot(declares, matches, &messages.Step{Name: "bare", Shell: script})
		require.NoError(t, err)
		require.Len(t, snapshot.Warnings, 1, script)
		require.Contains(t, snapshot.Warnings[0], `step "bare"`)
	}
}

func TestAnEarlierOutputIsNotSentByWayOfALink(t *testing.T) {
	p := newProject(t)
	p.write("out/x", "stale")
	p.write("out/mine", "")
	require.NoError(t, os.Symlink("out", p.path("current")))
	require.NoError(t, os.Symlink("out/x", p.path("last")))
	maker := &messages.Step{Name: "make", Shell: "true", Outputs: outputs("out/x")}
	snapshot, err := p.snapshot(maker, &messages.Step{Name: "use", Shell: "cat last current/x", Inputs: []string{"current/"}})
	require.NoError(t, err)
	require.Len(t, snapshot.Files, 1)
	require.Equal(t, "current/mine", snapshot.Files[0].Path)
	require.Contains(t, snapshot.Warnings[0], "leads by a link to the output out/x")

	_, err = p.snapshot(maker, &messages.Step{Name: "use", Shell: "true", Inputs: []string{"last"}})
	require.ErrorContains(t, err, "the input last leads by a link to the output out/x")
}

func TestALargeFileIsReadOnceHoweverManyJobsAndSubmitsNameIt(t *testing.T) {
	p := newProject(t)
	p.disk.ahead = time.Minute
	p.write("large", strings.Repeat("x", 100<<10))
	for range 2 {
		require.Equal(t, []string{"large"}, p.sent(&messages.Step{Shell: "cat large ./large {}", Each: over("1", "2", "large")}))
	}
	require.Equal(t, []string{"large"}, p.disk.read)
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
	p := newProject(t)
	snapshot, err := p.snapshot(&messages.Step{Shell: "cat in"})
	require.NoError(t, err)
	_, err = snapshot.Send(t.Context(), sink{func() { p.write("in", "one more") }}, nil)
	require.ErrorContains(t, err, "in changed while it was being sent")
}
