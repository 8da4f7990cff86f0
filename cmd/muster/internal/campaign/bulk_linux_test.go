package campaign

import (
	"context"
	"encoding/base64"
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/muster/muster/cluster"
	"github.com/muster/muster/messages"
)

// bulkLoad is workflows of megabytes. The main load is too light to fill a slow link, or the room that a log sets aside.
type bulkLoad struct {
	t       *testing.T
	client  cluster.Client
	count   int
	running sync.WaitGroup
}

// add starts one, which must succeed. Its items do not compress, and go to every server and some workers.
func (b *bulkLoad) add(ctx context.Context, random *rand.Rand) {
	noise := rand.NewChaCha8([32]byte{byte(b.count)})
	items := make([]string, 10+random.IntN(30))
	for i := range items {
		data := make([]byte, 75_000)
		_, _ = noise.Read(data)
		items[i] = base64.StdEncoding.EncodeToString(data)
	}
	b.count++
	key := fmt.Sprint("bulk-", b.count)
	step := &messages.Step{Run: []string{"true", "{}"}, Each: &messages.Each{Sources: []*messages.Source{{Values: items}}}}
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
