package campaign

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/muster/muster/cluster"
	"github.com/muster/muster/messages"
)

const (
	cpusEach = 3
	// leftover is the argument of the daemon that every job leaves behind.
	leftover = "86399.5"
)

// script is every job. It keeps a diary that Muster knows nothing of, and uses locks, which end with
// their process, to see whether its worker is over-full, a limit is exceeded or another attempt of it is running.
const script = `
me="$MUSTER_WORKFLOW $MUSTER_STEP $MUSTER_INDEX $MUSTER_ATTEMPT $MUSTER_WORKER"
note() { echo "$1 $me $(date +%s%N)" >> diary; }
note start
setsid sleep ` + leftover + ` >/dev/null 2>&1 &
room() { for core in 1 2 3; do exec 8> "locks/$MUSTER_WORKER-$core"; flock -n 8 && return; done; false; }
room || { sleep 0.3; room; } || note overfull
if [ "$EXCLUSIVE" ]; then exec 9> "locks/$MUSTER_WORKFLOW-$MUSTER_STEP-$MUSTER_INDEX"; flock -n 9 || note overlap; fi
place() { exec 7> "locks/limit-$1"; flock -n 7; }
if [ "$LIMITED" ]; then place 1 || { place 2 && note last-place; } || note excess; fi
sleep "$TAKES"
if [ "$FLAKY" ] && [ "$MUSTER_ATTEMPT" = 1 ]; then note fail; exit 1; fi
note end
echo "$me"
`

// told is what a client was told of one workflow.
type told struct {
	key       string
	id        int64
	spec      *messages.Workflow
	submitted time.Time
	cancelled time.Time
	// finished holds each job as it was first seen to have finished.
	finished map[string]*messages.Job
	final    *messages.WorkflowStatus
	err      error
}

func jobName(workflow int64, step string, index int64) string {
	return fmt.Sprint(workflow, " ", step, " ", index)
}

func randomWorkflow(random *rand.Rand, dir string) *messages.Workflow {
	step := func(name string) *messages.Step {
		s := &messages.Step{
			Name: name, Run: []string{"sh", "-c", script}, Cwd: dir, Capture: true, Retries: 1, KillAfter: durationpb.New(time.Second),
			Linger: durationpb.New(100 * time.Millisecond),
			Env:    map[string]string{"TAKES": []string{"0.2", "0.5", "1", "4"}[random.IntN(4)]},
		}
		switch random.IntN(8) {
		case 0:
			s.Gang = &messages.Gang{Size: 3, Restarts: proto.Int32(100)}
			return s
		case 1:
			s.Exclusive, s.Env["EXCLUSIVE"] = true, "1"
		case 2:
			s.Env["FLAKY"] = "1"
		case 3, 4:
			s.Limits = []*messages.Limit{{Key: "shared", Count: 2}}
			s.Env["LIMITED"], s.Env["TAKES"] = "1", "0.5"
		}
		s.Each = eachUpTo(1 + random.Int64N(6))
		return s
	}
	w := &messages.Workflow{Steps: []*messages.Step{step("a")}}
	if random.IntN(2) == 0 {
		w.Steps = append(w.Steps, step("b"))
		w.Steps[1].After = []string{"a"}
	}
	if random.IntN(3) == 0 {
		w.StartIn = durationpb.New(time.Duration(1+random.IntN(3)) * time.Second)
	}
	return w
}

// load keeps several workflows going until stop is called, which waits for them to end.
func load(ctx context.Context, client cluster.Client, seed uint64, dir string) (stop func() []*told) {
	const clients = 5
	stopping, all := make(chan struct{}), make([][]*told, clients)
	var group sync.WaitGroup
	for i := range clients {
		group.Go(func() {
			for random := rand.New(rand.NewPCG(seed, uint64(i)+1)); ctx.Err() == nil; {
				select {
				case <-stopping:
					return
				default:
				}
				t := &told{key: fmt.Sprint(i, "-", len(all[i])), spec: randomWorkflow(random, dir), finished: map[string]*messages.Job{}}
				all[i] = append(all[i], t)
				t.err = t.follow(ctx, client, time.Duration(random.Int64N(int64(25*time.Second))))
			}
		})
	}
	return func() (list []*told) {
		close(stopping)
		group.Wait()
		for _, one := range all {
			list = append(list, one...)
		}
		return list
	}
}

// follow submits the workflow and watches it, and cancels it if it is still running after a while.
func (t *told) follow(ctx context.Context, client cluster.Client, patience time.Duration) error {
	t.submitted = time.Now()
	response, err := cluster.Submit(ctx, client, &messages.SubmitRequest{Workflow: t.spec, Key: t.key})
	if err != nil {
		return err
	}
	t.id = response.Id
	ref, cancelled := &messages.WorkflowRef{Id: t.id}, make(chan error, 1)
	timer := time.AfterFunc(patience, func() {
		response, err := messages.Call(ctx, client, &messages.CancelRequest{Workflow: ref})
		if response.GetStatus().GetState() == messages.State_STATE_CANCELLED {
			t.cancelled = time.Now()
		}
		cancelled <- err
	})
	err = cluster.Watch(ctx, client, &messages.WatchRequest{Workflow: ref, WithJobs: true, WithResults: true}, nil, func(r *messages.WatchResponse) error {
		for _, job := range r.Jobs {
			name := jobName(t.id, job.Step, job.Index)
			if t.finished[name] != nil {
				return fmt.Errorf("job %s finished twice", name)
			}
			t.finished[name] = job
		}
		t.final = r.Status
		return nil
	})
	if !timer.Stop() && err == nil {
		err = <-cancelled
	}
	return err
}
