package dashboard

import (
	"context"
	"fmt"
	"net/http"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/muster/muster/cluster"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/testkit"
)

func follows(step string) *messages.Each { return &messages.Each{Follow: []string{step}} }

func (s *site) submitWorkflow(workflow *messages.Workflow) int64 {
	response, err := messages.Call(s.t.Context(), s.client, &messages.SubmitRequest{Workflow: workflow})
	require.NoError(s.t, err)
	return response.Id
}

func TestAJobsPageShowsItsCommandAndWhyItDoesNotRun(t *testing.T) {
	s := newSimulated(t, testkit.Commands(failing("bad")))
	s.submit("my run",
		&messages.Step{Name: "trim", Run: []string{"trim", "{}", "--out={#}.txt"}, Each: each("it's "+hostile, "bad"), Cwd: "/work"},
		&messages.Step{Name: "align", Run: []string{"align"}, Each: follows("trim"), Needs: &messages.Needs{Gpus: new(1.0)}},
		&messages.Step{Name: "later", Run: []string{"later", "bad"}, Retries: 1, RetryDelay: &messages.RetryDelay{First: durationpb.New(time.Hour)}})
	s.advance(time.Minute)
	b := s.open("workflows/1/job?step=trim&index=1")
	b.sees(".command", `trim 'it'\''s `+hostile+`' --out=1.txt`)
	b.sees(".folder", "/work")
	b.goesTo("workflows/1/job?step=align&index=1")
	b.sees(".standing", "Step align needs 1 gpu")
	b.goesTo("workflows/1/job?step=align&index=2")
	b.sees(".card:has(.standing)", "Why it was skipped")
	b.sees(".standing", "trim")
	b.goesTo("workflows/1/job?step=later&index=1")
	b.sees(".heading .badge", "delayed")
	b.sees(".standing", "retry in 59m")

	b.goesTo("workflows/1/job?step=trim&index=2")
	name, content := b.downloads("a", "Download")
	require.Equal(t, "my_run-trim-2.log", name)
	require.Equal(t, "cannot read bad\n", content)
}

func TestACommandCanBePastedWhateverItsBytes(t *testing.T) {
	if _, err := exec.LookPath("bash"); err != nil {
		t.Skip("it needs bash")
	}
	words := []string{"", "a b", "it's", "$HOME", "two\nlines", "\x1b[1m\\'", "\xff1", "a\tb", "日本"}
	printed, err := exec.CommandContext(t.Context(), "bash", "-c", pastable(append([]string{"printf", "%s|"}, words...))).Output()
	require.NoError(t, err)
	require.Equal(t, strings.Join(words, "|")+"|", string(printed))
}

func TestAStagedJobsFilesCanBeSaved(t *testing.T) {
	page := "<script>alert(1)</script>" + strings.Repeat("x", 2*filePiece)
	s := newSimulated(t, testkit.Commands(func(c testkit.Command) testkit.Exit {
		if c.Step == "make" {
			return testkit.Exit{Writes: &testkit.Writes{"out/a.html": page}}
		}
		return testkit.Exit{}
	}))
	workflow := &messages.Workflow{Stage: true, Steps: []*messages.Step{
		{Name: "make", Run: []string{"make", "{page}"}, Each: each("a"), Outputs: []*messages.Output{{Name: "page", Path: "out/{}.html"}}},
		{Name: "pack", Run: []string{"pack", "{page}"}, Each: follows("make"), Outputs: []*messages.Output{{Path: "{}.zip"}}},
	}}
	require.Equal(t, messages.State_STATE_SUCCEEDED, s.wait(s.submitWorkflow(workflow)).State)
	b := s.open("workflows/1/job?step=pack&index=1")
	b.sees(".command", "pack out/a.html")
	b.sees(".heading", "ran because a.zip has not been made")
	b.sees(".files .mono", "out/a.html|a.zip")
	b.photograph("staged-job")
	name, content := b.downloads("a", "Save out/a.html")
	require.Equal(t, "a.html", name)
	require.Equal(t, page, content)

	hash := get[jobDetail](s, "workflows/1/job?step=make&index=1").Outputs.Files[0].Hash
	got := send(t, http.MethodGet, s.URL()+"api/workflows/1/file?name=a.html&hash="+hash, nil)
	require.Equal(t, "application/octet-stream", got.header.Get("Content-Type"))
	require.Equal(t, "attachment; filename=a.html", got.header.Get("Content-Disposition"))
	require.Equal(t, http.StatusBadRequest, send(t, http.MethodGet, s.URL()+"api/workflows/1/file?hash=12", nil).status)

	s.wait(s.submitWorkflow(workflow))
	b.goesTo("workflows/2/grid")
	b.sees(".cell.tone-reused", "reused|reused")
}

func TestAFunctionShowsItsProgressAndItsChildren(t *testing.T) {
	leaf := cluster.Func("leaf", func(ctx context.Context, _ int) (int, error) {
		cluster.Progress(ctx, 30, 120, "resizing")
		<-ctx.Done()
		return 0, ctx.Err()
	})
	root := cluster.Func("root", func(ctx context.Context, n int) (int, error) {
		child, err := leaf.Submit(ctx, cluster.ClientOf(ctx), n)
		if err != nil {
			return 0, err
		}
		return child.Wait(ctx)
	})
	node := openNode(t, cluster.Config{Funcs: []cluster.Handler{leaf, root}, Worker: smallWorker("laptop")})
	_, err := root.Map(t.Context(), node, []int{1})
	require.NoError(t, err)
	b := serveSite(t, node, Fixed(node), time.Now).open("workflows/1/job")
	b.sees(".heading .badge", "parked")
	b.clicks(".card a.subject", "leaf")
	b.sees(".crumbs", "#2")
	b.goesTo("workflows/2/job")
	b.sees(".standing", "30/120 resizing")
	b.photograph("progress")
}

func TestPausingAndSteeringOneJob(t *testing.T) {
	s := newSimulated(t, testkit.Machines(testkit.Machine{Name: "w1", CPUs: 1}), testkit.JobsTake(time.Minute))
	id := s.submit("", &messages.Step{Name: "a b&c", Run: []string{"a"}, Each: upTo(3)})
	s.advance(time.Second)
	b := s.open("workflows/1")
	at := b.clicks("button", "Pause")
	b.aim("button", "Unpause")
	b.clicksAgain(at)
	s.advance(2 * time.Minute)
	b.sees(".node", "paused")
	b.sees(".heading .badge", "paused")
	b.goesTo("workflows")
	b.sees("td .badge", "paused")

	b.goesTo("workflows/1/job?index=3")
	b.sees(".standing", "is paused")
	b.clicks("button", "Cancel job…")
	b.clicks("dialog button", "Cancel job")
	b.sees(".card:has(.standing)", "Why it was cancelled")
	require.EqualValues(t, 1, s.status(id).Counts.Cancelled)
	at = b.clicks("button", "Retry job")
	b.sees("#toast", "once the workflow is unpaused")
	b.aim("main button", "Cancel job…")
	b.clicksAgain(at)
	require.Empty(t, b.text("dialog"))

	b.goesTo("workflows/1")
	b.clicks("button", "Unpause")
	b.sees("#toast", "goes on")
	require.Equal(t, messages.State_STATE_SUCCEEDED, s.wait(id).State)
}

func TestAShortenedLogStartsWithAWholeCharacter(t *testing.T) {
	s := newSimulated(t, testkit.Commands(func(testkit.Command) testkit.Exit {
		// The skip of 128 KiB lands in a character. The rest is cheap to lay out.
		return testkit.Exit{Stdout: strings.Repeat("語", logWindow/3+100) + strings.Repeat(strings.Repeat("x", 99)+"\n", logWindow/100+10) + "end"}
	}))
	s.wait(s.submit("", &messages.Step{Name: "a", Run: []string{"a"}}))
	b := s.open("workflows/1/job")
	b.sees(".note", "This is the end of")
	b.sees("#log", "end")
	require.Equal(t, "語", evaluate[string](b, "document.querySelector('#log').textContent[0]"))
}

func TestTheGraphShowsTheFailedStepAndKeepsNamesInTheirBoxes(t *testing.T) {
	s := newSimulated(t, testkit.Commands(failing("69")))
	var steps []*messages.Step
	for i := range 70 {
		steps = append(steps, &messages.Step{Name: fmt.Sprint("全ゲノム配列の整列と変異の検出", i), Run: []string{"run", fmt.Sprint(i)}})
		if i > 0 {
			steps[i].After = []string{steps[i-1].Name}
		}
	}
	s.wait(s.submit("", steps...))
	b := s.open("workflows/1")
	b.sees(".node.tone-failed .name", "69")
	require.True(t, evaluate[bool](b, "document.querySelector('.node.tone-failed').getBoundingClientRect().right <= innerWidth"))
	require.True(t, evaluate[bool](b, `[...document.querySelectorAll('.node')].every((node) =>
		node.querySelector('.name').getBoundingClientRect().right < node.querySelector('.box').getBoundingClientRect().right)`))
}
