package resident

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/cluster/internal/footprint"
)

type parsed struct {
	status           int
	content, rest    string
	complete, failed bool
}

// parseInPieces reads the answer to the job j12.
func parseInPieces(data string, size int) (got parsed) {
	p := parser{wanted: 12}
	for piece := range slices.Chunk([]byte(data), size) {
		content, rest, err := p.feed(piece)
		if err != nil {
			return parsed{failed: true}
		}
		got.content += string(content)
		got.rest += string(rest)
	}
	got.status = p.status()
	got.complete = p.complete()
	return got
}

func TestAJobIsALineAndItsBytes(t *testing.T) {
	assert.Equal(t, "j12 3 17\na\n\x00\n", string(appendJob(nil, 12, 17, []byte("a\n\x00"))))
	assert.Equal(t, "j1 0 0\n\n", string(appendJob(nil, 1, 0, nil)))
}

var answers = map[string]parsed{
	"j12 0\n":                               {complete: true},
	"\n \r\nj12\t255\r\n":                   {status: 255, complete: true},
	"j12 0      3\n\n\x00\n\n":              {content: "\n\x00\n", rest: "\n", complete: true},
	"j12 1 2\nnoj12 0\n":                    {status: 1, content: "no", rest: "j12 0\n", complete: true},
	"j12 0 5\nabc":                          {content: "abc"},
	"j12 0":                                 {},
	"j1":                                    {},
	"ok":                                    {failed: true},
	"0\n":                                   {failed: true},
	"12 0\n":                                {failed: true},
	"j 0\n":                                 {failed: true},
	"j1 0\n":                                {failed: true},
	"j11 0\n":                               {failed: true},
	"j120 0\n":                              {failed: true},
	"j12\n":                                 {failed: true},
	"j12 \n":                                {failed: true},
	"j12 -1\n":                              {failed: true},
	"j12 256\n":                             {failed: true},
	"j12 0 1e+05\n":                         {failed: true},
	"j12 0 1 2\n":                           {failed: true},
	"j12 0 99999999999999999999\n":          {failed: true},
	"j99999999999999999999 0\n":             {failed: true},
	"j12 " + strings.Repeat("0", 61) + "\n": {failed: true},
}

func TestAnAnswerIsItsJobsIDAStatusAndPerhapsBytes(t *testing.T) {
	for data, want := range answers {
		assert.Equal(t, want, parseInPieces(data, len(data)), "%q", data)
	}
}

func FuzzAnswer(f *testing.F) {
	for data := range answers {
		f.Add(data, uint8(0))
	}
	f.Fuzz(func(t *testing.T, data string, cut uint8) {
		whole := parseInPieces(data, len(data)+1)
		require.Equal(t, whole, parseInPieces(data, int(cut)+1), "the pieces must not matter")
		if whole.complete {
			require.Regexp(t, `^\s*j0*12\s`, data, "only the job's own id may answer it")
		}
		framed := fmt.Sprintf("j12 %d %d\n%s", cut, len(data), data)
		require.Equal(t, parsed{status: int(cut), content: data, complete: true}, parseInPieces(framed, int(cut)+1))
	})
}

func TestALongJobIsMeasuredAndQuickOnesAreEstimated(t *testing.T) {
	var m meter
	m.add(time.Second)
	require.True(t, m.isDue())
	m.note(footprint.Usage{PeakMemory: 7, CPUTime: 3 * time.Second})
	assert.Equal(t, footprint.Usage{PeakMemory: 7, CPUTime: 3 * time.Second}, m.estimate(time.Second))

	m.add(time.Second)
	m.note(footprint.Usage{PeakMemory: 8, CPUTime: 3500 * time.Millisecond})
	m.add(time.Millisecond)
	assert.False(t, m.isDue())
	assert.Equal(t, footprint.Usage{PeakMemory: 8, CPUTime: time.Millisecond / 2}, m.estimate(time.Millisecond))
}
