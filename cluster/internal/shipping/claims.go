package shipping

import (
	"context"
	"sync"

	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/cluster/internal/protocol"
	"github.com/muster/muster/cluster/internal/rpc"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// maxClaims is more attempts than any worker holds. Claims can be looked up again, so a full table is simply emptied.
const maxClaims = 4 * messages.MaxSlots

// claims knows which attempts the worker on one connection may write logs for.
type claims struct {
	serve rpc.Serve

	mu       sync.Mutex
	name     string
	welcomed bool
	// workflows maps the worker's attempts to their workflows.
	workflows map[uint64]int64
	// held is the attempts that the worker listed in its hello, less those that the leader has since acknowledged or
	// given up.
	held map[uint64]bool
}

func newClaims(serve rpc.Serve) *claims {
	return &claims{serve: serve, workflows: map[uint64]int64{}}
}

// introduce notes what a hello says.
func (c *claims) introduce(hello *wire.Hello) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.name = hello.GetInfo().GetName()
	c.held = map[uint64]bool{}
	for _, entry := range hello.GetHeartbeat().GetHeld() {
		c.held[entry.GetAttempt()] = true
	}
}

// note updates the claims from the frames that are about to be sent to the worker.
func (c *claims) note(frames []*wire.LeaderFrame) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, frame := range frames {
		c.welcomed = c.welcomed || frame.GetWelcome() != nil
		for _, assignment := range frame.GetActions().GetAssignments() {
			for attempt := range assignment.Attempts() {
				c.grant(attempt, assignment.GetWorkflow())
			}
		}
		for _, attempt := range frame.GetActions().GetAcknowledged() {
			delete(c.workflows, attempt)
			delete(c.held, attempt)
		}
		for _, abort := range frame.GetActions().GetAborts() {
			if abort.GetOutcome() == messages.Outcome_OUTCOME_LOST {
				delete(c.workflows, abort.GetAttempt())
				delete(c.held, abort.GetAttempt())
			}
		}
	}
}

// grant is called with mu held.
func (c *claims) grant(attempt uint64, workflow int64) {
	if len(c.workflows) >= maxClaims {
		clear(c.workflows)
	}
	c.workflows[attempt] = workflow
}

// allow reports whether the chunk is of an attempt that was assigned to this worker. One that was assigned over an
// earlier connection is looked up among its job's attempts.
func (c *claims) allow(ctx context.Context, chunk *protocol.LogChunk) (bool, error) {
	c.mu.Lock()
	name, welcomed, held := c.name, c.welcomed, c.held[chunk.GetAttempt()]
	workflow, known := c.workflows[chunk.GetAttempt()]
	c.mu.Unlock()
	switch {
	case !welcomed:
		return false, violation("it came before the worker was welcomed")
	case known:
		return workflow == chunk.GetWorkflow(), nil
	}

	request := &messages.ListJobsRequest{
		Workflow: &messages.WorkflowRef{Id: chunk.GetWorkflow()}, Step: chunk.GetStep(), Index: chunk.GetIndex(), PageSize: 1,
	}
	err := c.serve(ctx, request, func(response proto.Message) error {
		for _, job := range response.(*messages.ListJobsResponse).GetJobs() {
			// An attempt that was sent ahead is not listed until the leader knows that it has started.
			known = held && job.GetState() == messages.State_STATE_WAITING
			for _, attempt := range job.GetAttempts() {
				known = known || attempt.GetId() == chunk.GetAttempt() && attempt.GetWorker() == name
			}
		}
		return nil
	})
	if ctx.Err() != nil || messages.CodeOf(err) == messages.Refusal_CODE_UNAVAILABLE {
		return false, err
	}
	if known {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.grant(chunk.GetAttempt(), chunk.GetWorkflow())
	}
	return known, nil
}
