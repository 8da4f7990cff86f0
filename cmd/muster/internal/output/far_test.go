package output

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/muster/muster/cmd/muster/internal/terminal"
	"github.com/muster/muster/messages"
)

const roundTrip = 150 * time.Millisecond

// farCluster answers each call after a round trip of virtual time. Each of its jobs printed its index, and padding.
type farCluster struct {
	jobs    int64
	padding int
	// finishing has the jobs finish one by one under a watch, where otherwise they are listed as finished.
	finishing bool

	mu                     sync.Mutex
	inFlight, mostInFlight int64
}

func (c *farCluster) text(index int64) string {
	return fmt.Sprint(index, strings.Repeat(".", c.padding), "\n")
}

func (c *farCluster) job(index int64) *messages.Job {
	j := job(index, messages.State_STATE_SUCCEEDED)
	j.Attempts[0].LogBytes = int64(len(c.text(index)))
	return j
}

func (c *farCluster) all() string {
	var all strings.Builder
	for index := range c.jobs {
		all.WriteString(c.text(index + 1))
	}
	return all.String()
}

func (c *farCluster) count(bytes int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.inFlight += bytes
	c.mostInFlight = max(c.mostInFlight, c.inFlight)
}

func (c *farCluster) Do(_ context.Context, request proto.Message, receive func(proto.Message) error) error {
	if read, ok := request.(*messages.ReadLogRequest); ok {
		c.count(read.Size)
		defer c.count(-read.Size)
	}
	time.Sleep(roundTrip)
	switch request := request.(type) {
	case *messages.ReadLogRequest:
		text := c.text(int64(request.Attempt))
		return receive(&messages.ReadLogResponse{Data: []byte(text), NextOffset: int64(len(text))})
	case *messages.ListJobsRequest:
		return receive(c.list(request))
	}
	for index := int64(1); c.finishing && index <= c.jobs; index++ {
		if err := receive(&messages.WatchResponse{Jobs: []*messages.Job{c.job(index)}}); err != nil {
			return err
		}
	}
	return receive(&messages.WatchResponse{Status: &messages.WorkflowStatus{EndedAt: timestamppb.Now()}})
}

func (c *farCluster) list(request *messages.ListJobsRequest) *messages.ListJobsResponse {
	page := &messages.ListJobsResponse{}
	if request.Index > 0 {
		page.Jobs = append(page.Jobs, c.job(request.Index))
		return page
	}
	done, _ := strconv.ParseInt(request.PageToken, 10, 64)
	for ; !c.finishing && len(request.States) == 0 && done < c.jobs; done++ {
		if len(page.Jobs) == max(int(request.PageSize), 1000) {
			page.NextPageToken = fmt.Sprint(done)
			break
		}
		page.Jobs = append(page.Jobs, c.job(done+1))
	}
	return page
}

// printTo gives a printer, and a way to read both of its streams.
func printTo(t *testing.T, client messages.Client) (*Printer, func() string) {
	file, err := os.Create(filepath.Join(t.TempDir(), "out"))
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, file.Close()) })
	return &Printer{Client: client, Console: terminal.NewConsole(file, file)}, func() string {
		text, err := os.ReadFile(file.Name())
		require.NoError(t, err)
		return string(text)
	}
}

// roundTrips has print print all of a cluster's output, and counts the round trips that came one after another.
func roundTrips(t *testing.T, c *farCluster, print func(context.Context, *Printer) error) (count int) {
	synctest.Test(t, func(t *testing.T) {
		printer, printed := printTo(t, c)
		start := time.Now()
		require.NoError(t, print(t.Context(), printer))
		count = int(time.Since(start) / roundTrip)
		require.True(t, printed() == c.all(), "the output differs")
	})
	return count
}

func printAll(ctx context.Context, p *Printer) error {
	_, err := p.PrintAll(ctx, Selection{})
	return err
}

func follow(ctx context.Context, p *Printer) error { return p.Follow(ctx, Selection{}, 0) }

func TestTenThousandLogsTakeAFewRoundTrips(t *testing.T) {
	require.LessOrEqual(t, roundTrips(t, &farCluster{jobs: 10_000}, printAll), 10)
	require.LessOrEqual(t, roundTrips(t, &farCluster{jobs: 10_000}, follow), 15)
	require.LessOrEqual(t, roundTrips(t, &farCluster{jobs: 10_000, finishing: true}, follow), 20)
}

func TestJobsThatWereTooManyToHoldAreLookedUpTogether(t *testing.T) {
	c := &farCluster{jobs: 40_000}
	require.LessOrEqual(t, roundTrips(t, c, func(ctx context.Context, p *Printer) error {
		s := &Sequence{Printer: p, InOrder: true}
		for index := c.jobs; index > 0; index-- {
			if err := s.Add(ctx, c.job(index)); err != nil {
				return err
			}
		}
		return s.Finish(ctx)
	}), 50)
}

func TestWhatIsReadAheadIsBoundedInBytes(t *testing.T) {
	for _, padding := range []int{100 << 10, 1 << 20} {
		c := &farCluster{jobs: 30, padding: padding}
		roundTrips(t, c, printAll)
		require.LessOrEqual(t, c.mostInFlight, int64(2<<20))
	}
}
