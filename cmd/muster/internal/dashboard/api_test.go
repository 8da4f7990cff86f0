package dashboard

import (
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/messages"
)

func TestNoReplyHoldsUsersTextAsMarkupOrTheToken(t *testing.T) {
	s := newSite(t)
	name := hostile + "\xff%41"
	s.wait(s.submit(hostile, &messages.Step{Name: name, Shell: "echo {} >&2; false", Each: each(hostile + "\x1b[2J\u202e")}))
	token, err := os.ReadFile(filepath.Join(s.dir, "client.token"))
	require.NoError(t, err)

	listed := get[jobPage](s, "workflows/1/jobs").Rows[0]
	require.Equal(t, hostile+`\x1b[2J\u202e`, listed.Item)
	jobPath := "workflows/1/job?index=1&step=" + url.QueryEscape(listed.Key)
	require.Equal(t, hostile+`\xff%41`, get[job](s, jobPath).Step, "a name that is not UTF-8 still leads to its job")

	logQuery := fmt.Sprint("?attempt=", listed.Attempts[0].ID)
	for _, path := range []string{
		"workflows", "workflows/1", "workflows/1/overview", "workflows/1/jobs", jobPath, "workflows/1/log" + logQuery,
		"workflows/1/timeline", "timeline", "pool", "workflows/1/jobs?step=" + url.QueryEscape(hostile),
	} {
		got := send(t, "GET", s.URL()+"api/"+path, nil)
		require.Equal(t, "application/json", got.header.Get("Content-Type"), path)
		require.Equal(t, "nosniff", got.header.Get("X-Content-Type-Options"), path)
		require.NotRegexp(t, "[<\x1b\u202e]", got.body, path)
		require.NotContains(t, got.body, strings.TrimSpace(string(token)), path)
	}
	require.NotContains(t, get[drawing](s, "timeline").SVG, "<img")

	file := send(t, "GET", s.URL()+"api/workflows/1/download"+logQuery, nil)
	require.Equal(t, hostile+"\x1b[2J\u202e\n", file.body)
	require.Equal(t, "application/octet-stream", file.header.Get("Content-Type"))
	require.Contains(t, file.header.Get("Content-Disposition"), "attachment")
}

func TestFailuresAreGroupedAcrossStepsAndRetried(t *testing.T) {
	s := newSite(t)
	mended := filepath.Join(t.TempDir(), "mended")
	s.wait(s.submit("",
		&messages.Step{Name: "a", Run: []string{"sh", "-c", `test -e "$0"`, mended}, Each: upTo(2)},
		&messages.Step{Name: "b", Run: []string{"test", "-e", mended}},
		&messages.Step{Name: "c", Run: []string{"true"}, After: []string{"a"}, Gather: []string{"b"}}))
	o := get[overview](s, "workflows/1/overview")
	require.Len(t, o.Causes, 1)
	require.EqualValues(t, 3, o.Causes[0].Count)
	require.ElementsMatch(t, [][2]int{{0, 2}, {1, 2}}, o.Edges)

	require.NoError(t, os.WriteFile(mended, nil, 0o600))
	require.Contains(t, s.post("workflows/1/retry").body, "will run again")
	require.Equal(t, messages.State_STATE_SUCCEEDED, s.wait(1).State)
	require.Empty(t, get[overview](s, "workflows/1/overview").Causes)
}

func TestFollowAndGatherAnyAreEdges(t *testing.T) {
	s := newSite(t)
	s.wait(s.submit("",
		&messages.Step{Name: "a", Run: []string{"true"}, Each: upTo(2)},
		&messages.Step{Name: "b", Run: []string{"true"}, Each: &messages.Each{Follow: []string{"a"}}},
		&messages.Step{Name: "c", Run: []string{"true"}, GatherAny: []string{"b"}}))
	require.ElementsMatch(t, [][2]int{{0, 1}, {1, 2}}, get[overview](s, "workflows/1/overview").Edges)
}

func TestAGangShowsItsGenerationAndFirstCause(t *testing.T) {
	s := newSite(t)
	s.wait(s.submit("",
		&messages.Step{Name: "plain", Run: []string{"true"}},
		&messages.Step{Name: "train", Shell: `test "$MUSTER_GENERATION" = 2`, Retries: 1, Gang: &messages.Gang{Size: 1}}))
	o := get[overview](s, "workflows/1/overview")
	require.Nil(t, o.Steps[0].Gang)
	require.Contains(t, o.Steps[1].Gang.Standing, "generation 2")
	require.Contains(t, o.Steps[1].Gang.Cause, "rank 0")
	require.Equal(t, o.Steps[1].Gang, o.Nodes[1].Gang)
}

func TestALargeWorkflowComesInPages(t *testing.T) {
	s := newSite(t)
	require.Equal(t, http.StatusOK, s.post("drain?worker="+url.QueryEscape(key(hostile))).status)
	steps := make([]*messages.Step, 1000)
	for i := range steps {
		steps[i] = &messages.Step{Name: fmt.Sprint("s", i), Run: []string{"true"}, Each: upTo(1000)}
	}
	s.submit("", steps...)

	o := get[overview](s, "workflows/1/overview?page=50")
	require.Equal(t, []int{pageSize, 100, 1000, maxWaits}, []int{len(o.Steps), o.Next, o.AllSteps, len(o.Waits)})
	require.Equal(t, "995 more steps", o.Nodes[len(o.Nodes)-1].Name)
	require.Len(t, get[overview](s, "workflows/1/overview?find=S99").Steps, 11)

	first := get[jobPage](s, "workflows/1/jobs?step=s7")
	require.EqualValues(t, pageSize+1, get[jobPage](s, "workflows/1/jobs?step=s7&page="+first.Next).Rows[0].Index)
	require.Equal(t, http.StatusNotFound, send(t, "GET", s.URL()+"api/workflows/2/overview", nil).status)
}

func TestTheTimelineKeepsTheLatestAttemptsAndSaysSo(t *testing.T) {
	s := newSite(t)
	status := s.wait(s.submit("", &messages.Step{Name: "a", Run: []string{"true"}, Each: upTo(40), MaxParallel: 1}))
	var some, all recent
	require.NoError(t, some.add(t.Context(), s.client, status, 10))
	require.LessOrEqual(t, len(some.attempts), 10)
	require.Equal(t, "a #40, attempt 1", some.attempts[len(some.attempts)-1].Label)
	require.Equal(t, some.attempts[0].End, some.since)

	require.NoError(t, all.add(t.Context(), s.client, status, 40))
	require.Len(t, all.attempts, 40)
	require.Zero(t, all.since)
}

func TestALongLogIsReadFromNearItsEnd(t *testing.T) {
	s := newSite(t)
	s.wait(s.submit("", &messages.Step{Name: "a", Shell: "head -c 3000000 /dev/zero; printf end"}))
	tail := get[logTail](s, fmt.Sprint("workflows/1/log?attempt=", get[job](s, "workflows/1/job").Attempts[0].ID))
	require.EqualValues(t, 3_000_003, tail.Next)
	require.InDelta(t, 1.5*logWindow, len(tail.Pieces[0].Data), 0.5*logWindow)
	require.EqualValues(t, tail.Next-tail.From, len(tail.Pieces[0].Data))
}

func TestAStoppedDirectoryIsReadAndLeftFreeForItsNode(t *testing.T) {
	s := newSite(t)
	s.wait(s.submit("earlier", &messages.Step{Name: "a", Run: []string{"false"}}))
	require.NoError(t, s.node.Close())
	for _, path := range []string{"workflows", "workflows/1/overview", "workflows/1/jobs", "timeline", "pool"} {
		got := send(t, "GET", s.URL()+"api/"+path, nil)
		require.Equal(t, http.StatusOK, got.status, got.body)
		require.Contains(t, got.body, `"stopped":true`)
	}
	require.Equal(t, http.StatusConflict, s.post("workflows/1/retry").status)

	s.startNode()
	require.Contains(t, s.post("workflows/1/retry").body, `"stopped":false`)
}

func TestTheRateFollowsRecentWork(t *testing.T) {
	var p paces
	note := func(second, finished int64) (float64, bool) {
		return p.rate(1, sample{time.Unix(second, 0), finished, true})
	}
	_, known := note(0, 1000)
	require.False(t, known)
	note(30, 4000)
	note(60, 4060)
	rate, _ := note(90, 4120)
	require.InDelta(t, 2, rate, 0.001)
	_, known = note(91, 10)
	require.False(t, known, "a retry starts the measurement again")
}
