package campaign

import (
	"context"
	"encoding/base64"
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/cluster"
	"github.com/muster/muster/messages"
)

// bulkLoad is heavy workflows, each of which must succeed. The main load is too light to fill a slow link or the room that
// a log sets aside, or to keep several commits on their way.
type bulkLoad struct {
	t       *testing.T
	client  cluster.Client
	count   int
	running sync.WaitGroup
}

// addLargeItems starts a workflow of megabytes that do not compress, which go to every server and some workers.
func (b *bulkLoad) addLargeItems(ctx context.Context, random *rand.Rand) {
	noise := rand.NewChaCha8([32]byte{byte(b.count)})
	items := make([]string, 10+random.IntN(30))
	for i := range items {
		data := make([]byte, 75_000)
		_, _ = noise.Read(data)
		items[i] = base64.StdEncoding.EncodeToString(data)
	}
	b.add(ctx, &messages.Source{Values: items})
}

// addShortJobs starts a workflow that commits as fast as the servers can.
func (b *bulkLoad) addShortJobs(ctx context.Context) {
	b.add(ctx, &messages.Source{Range: &messages.Range{First: 1, Last: 2000}})
}

func (b *bulkLoad) add(ctx context.Context, source *messages.Source) {
	b.count++
	key := fmt.Sprint("bulk-", b.count)
	// Its jobs need no core, so that they do not wait for those of the main load.
	step := &messages.Step{
		Run: []string{"true", "{}"}, Needs: &messages.Needs{Cpus: proto.Float64(0)}, MaxParallel: 16,
		Each: &messages.Each{Sources: []*messages.Source{source}},
	}
	b.running.Go(func() {
		id, err := runToSuccess(ctx, b.client, key, step)
		if assert.NoError(b.t, err, key) {
			// The servers' disks are memory.
			_, err = messages.Call(ctx, b.client, &messages.ForgetRequest{Id: id})
			assert.NoError(b.t, err, key)
		}
	})
}

func runToSuccess(ctx context.Context, client cluster.Client, key string, step *messages.Step) (id int64, err error) {
	submitted, err := cluster.Submit(ctx, client, &messages.SubmitRequest{Key: key, Workflow: &messages.Workflow{Steps: []*messages.Step{step}}})
	if err != nil {
		return 0, err
	}
	var last *messages.WorkflowStatus
	err = cluster.Watch(ctx, client, &messages.WatchRequest{Workflow: &messages.WorkflowRef{Id: submitted.Id}}, nil, func(r *messages.WatchResponse) error {
		last = r.Status
		return nil
	})
	if err == nil && last.GetState() != messages.State_STATE_SUCCEEDED {
		err = fmt.Errorf("it did not succeed: %v", last)
	}
	return submitted.Id, err
}
