package timeline_test

import (
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/cmd/muster/internal/timeline"
	"github.com/muster/muster/messages"
)

const (
	succeeded = messages.Outcome_OUTCOME_SUCCEEDED
	failed    = messages.Outcome_OUTCOME_FAILED
	lost      = messages.Outcome_OUTCOME_LOST
)

func at(second int) time.Time { return time.Unix(1_700_000_000+int64(second), 0) }

func attempt(worker string, from, to int, outcome messages.Outcome) timeline.Attempt {
	return timeline.Attempt{Worker: worker, Label: "job", Start: at(from), End: at(to), Outcome: outcome}
}

// drawing is what an XML parser finds in the output.
type drawing struct {
	size     int
	elements map[string]int
	classes  map[string]int
	texts    []string
}

func draw(t *testing.T, attempts []timeline.Attempt, options timeline.Options) drawing {
	t.Helper()
	var svg strings.Builder
	require.NoError(t, timeline.Draw(&svg, attempts, options))
	require.NotRegexp(t, `NaN|Inf|%!`, svg.String())
	d := drawing{size: svg.Len(), elements: map[string]int{}, classes: map[string]int{}}
	for decoder := xml.NewDecoder(strings.NewReader(svg.String())); ; {
		token, err := decoder.Token()
		if errors.Is(err, io.EOF) {
			return d
		}
		require.NoError(t, err)
		switch token := token.(type) {
		case xml.CharData:
			d.texts = append(d.texts, string(token))
		case xml.StartElement:
			d.elements[token.Name.Local]++
			for _, attribute := range token.Attr {
				if attribute.Name.Local == "class" {
					d.classes[attribute.Value]++
				}
			}
		}
	}
}

func TestLostAttemptsAndIdleGapsHaveShapesOfTheirOwn(t *testing.T) {
	d := draw(t, []timeline.Attempt{
		attempt("w10", 0, 100, succeeded), attempt("w2", 0, 30, lost), attempt("w2", 70, 100, succeeded),
	}, timeline.Options{Workers: []string{"spare"}})
	require.Equal(t, 2, d.classes["mark lost"], "one in the row and one in the legend")
	require.Subset(t, d.texts, []string{"job: lost after 30s", "idle for 40s", "60%", "idle for 1m40s", "0%", "100%"})
	require.Regexp(t, `spare.*w2.*w10`, strings.ReplaceAll(strings.Join(d.texts, " "), "\n", ""))
}

func TestAWindowLeavesOutWhatEndedBeforeIt(t *testing.T) {
	running := timeline.Attempt{Worker: "new", Start: at(5), Outcome: messages.Outcome_OUTCOME_RUNNING}
	d := draw(t, []timeline.Attempt{attempt("old", 0, 10, failed), running}, timeline.Options{From: at(60), To: at(120), Clock: time.UTC})
	require.NotContains(t, d.texts, "old")
	require.Subset(t, d.texts, []string{"new", "100%", "22:15:00"})
}

func TestRunningOutOfMemoryHasALookOfItsOwn(t *testing.T) {
	d := draw(t, []timeline.Attempt{attempt("w", 0, 10, messages.Outcome_OUTCOME_OUT_OF_MEMORY), attempt("w", 10, 30, succeeded)}, timeline.Options{})
	require.Equal(t, 2, d.classes["mark out-of-memory"], "one in the row and one in the legend")
	require.Zero(t, d.classes["bar failed"])
	require.Subset(t, d.texts, []string{"job: out of memory after 10s", "1 out of memory"})
}

func TestLongNamesKeepWhatTellsThemApart(t *testing.T) {
	for _, names := range []map[string]string{
		{"compute-rack-four-node-17": "comput…our-node-17", "compute-rack-four-node-18": "comput…our-node-18"},
		{"n1.batch.internal.example.org": "n1.bat…example.org", "n2.batch.internal.example.org": "n2.bat…example.org"},
		{"compute1.internal.example.org": "compute1.internal…", "compute2.internal.example.org": "compute2.internal…"},
		{"high-memory-node-1.internal.example.org": "high-m…de-1.inter…", "high-memory-node-2.internal.example.org": "high-m…de-2.inter…"},
		{"计算集群东区机房节点一": "计算集…机房节点一", "计算集群东区机房节点二": "计算集…机房节点二"},
	} {
		d := draw(t, nil, timeline.Options{Workers: slices.Collect(maps.Keys(names))})
		require.Subset(t, d.texts, slices.Collect(maps.Values(names)))
	}
}

func TestHostileTextStaysText(t *testing.T) {
	const hostile = "</text><script>\"&\x1b\xff"
	a := timeline.Attempt{Worker: hostile, Label: hostile, Link: "#" + hostile, Start: at(0), End: at(1)}
	d := draw(t, []timeline.Attempt{a}, timeline.Options{Title: hostile})
	require.Zero(t, d.elements["script"])
	require.Contains(t, d.texts, `</text><script>"&\x1b\xff`)
}

func TestOddTimesStillDraw(t *testing.T) {
	for _, attempts := range [][]timeline.Attempt{nil, {attempt("w", 5, 5, failed)}, {attempt("w", 9, 2, lost)}} {
		require.Equal(t, 1, draw(t, attempts, timeline.Options{}).elements["svg"])
	}
}

func TestOnlyAFileCarriesItsStyle(t *testing.T) {
	require.Equal(t, 1, draw(t, nil, timeline.Options{}).elements["style"])
	require.Zero(t, draw(t, nil, timeline.Options{Embedded: true}).elements["style"])
}

func TestTheSizeIsBounded(t *testing.T) {
	for _, size := range []struct{ attempts, workers int }{{3000, 48}, {3000, 3000}, {200_000, 4}, {200_000, 5000}} {
		attempts := make([]timeline.Attempt, size.attempts)
		for i := range attempts {
			start := i * 7919 % 10_007
			attempts[i] = attempt(fmt.Sprint("w", i%size.workers), start, start+i%50, []messages.Outcome{succeeded, failed, lost}[i%3])
		}
		d := draw(t, attempts, timeline.Options{})
		require.Less(t, d.size, 1<<20, "%+v", size)
		require.Greater(t, d.classes["mark lost"], 1, "%+v", size)
	}
}
