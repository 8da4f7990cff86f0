package shipping

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/cluster/internal/protocol"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

var welcome = &wire.LeaderFrame{Body: &wire.LeaderFrame_Welcome{Welcome: &wire.Welcome{}}}

func orders(actions *wire.Actions) *wire.LeaderFrame {
	return &wire.LeaderFrame{Body: &wire.LeaderFrame_Actions{Actions: actions}}
}

func assign(attempt uint64, workflow int64) *wire.LeaderFrame {
	return orders(&wire.Actions{Assignments: []*wire.Assignment{{Attempt: attempt, Workflow: workflow}}})
}

// records stands for the leader's records, and answers every lookup with one job or an error.
type records struct {
	job     *messages.Job
	err     error
	lookups int
}

func (r *records) serve(_ context.Context, _ proto.Message, send func(proto.Message) error) error {
	r.lookups++
	if r.err != nil {
		return r.err
	}
	return send(&messages.ListJobsResponse{Jobs: []*messages.Job{r.job}})
}

// welcomedClaims gives the claims of worker w, which held attempt 3 when it said hello.
func welcomedClaims(r *records) *claims {
	c := newClaims(r.serve)
	c.introduce(&wire.Hello{Info: &messages.WorkerInfo{Name: "w"}, Heartbeat: &wire.Heartbeat{Held: []*wire.Held{{Attempt: 3}}}})
	c.note([]*wire.LeaderFrame{welcome})
	return c
}

func allows(t *testing.T, c *claims, attempt uint64, workflow int64) bool {
	allowed, err := c.allow(t.Context(), &protocol.LogChunk{Attempt: attempt, Workflow: workflow})
	require.NoError(t, err)
	return allowed
}

func TestAnAssignmentAllowsOutputWithoutALookupUntilItsAttemptIsOver(t *testing.T) {
	for name, c := range map[string]struct {
		order   *wire.Actions
		allowed bool
	}{
		"acknowledged":   {&wire.Actions{Acknowledged: []uint64{5}}, false},
		"given up":       {&wire.Actions{Aborts: []*wire.Abort{{Attempt: 5, Outcome: messages.Outcome_OUTCOME_LOST}}}, false},
		"still stopping": {&wire.Actions{Aborts: []*wire.Abort{{Attempt: 5, Outcome: messages.Outcome_OUTCOME_CANCELLED}}}, true},
	} {
		leader := &records{}
		claims := welcomedClaims(leader)
		claims.note([]*wire.LeaderFrame{assign(5, 1)})
		assert.True(t, allows(t, claims, 5, 1))
		assert.False(t, allows(t, claims, 5, 2), "the log of another workflow")
		assert.Zero(t, leader.lookups)

		claims.note([]*wire.LeaderFrame{orders(c.order)})
		assert.Equal(t, c.allowed, allows(t, claims, 5, 1), name)
	}
}

func TestEveryJobOfARunMayWriteOutput(t *testing.T) {
	claims := welcomedClaims(&records{})
	run := &wire.Assignment{Attempt: 5, Workflow: 1, Followers: &wire.AssignmentFollowers{Indexes: []int64{2, 3}}}
	claims.note([]*wire.LeaderFrame{orders(&wire.Actions{Assignments: []*wire.Assignment{run}})})
	assert.True(t, allows(t, claims, 7, 1))
	assert.False(t, allows(t, claims, 8, 1))
}

func TestAnAttemptFromAnEarlierConnectionIsLookedUpOnce(t *testing.T) {
	leader := &records{job: &messages.Job{
		State: messages.State_STATE_RUNNING, Attempts: []*messages.Attempt{{Id: 3, Worker: "other"}, {Id: 7, Worker: "w"}},
	}}
	claims := welcomedClaims(leader)
	assert.True(t, allows(t, claims, 7, 1))
	assert.True(t, allows(t, claims, 7, 1))
	assert.Equal(t, 1, leader.lookups)
	assert.False(t, allows(t, claims, 3, 1), "another worker's, although the hello listed it")
	assert.False(t, allows(t, claims, 6, 1), "nobody's")
}

func TestOutputForAWaitingJobIsTakenOnlyFromAWorkerThatHeldTheAttempt(t *testing.T) {
	claims := welcomedClaims(&records{job: &messages.Job{State: messages.State_STATE_WAITING}})
	assert.True(t, allows(t, claims, 3, 1))
	assert.False(t, allows(t, claims, 4, 1))
}

func TestOutputIsNotJudgedWithoutAWelcomeOrALeader(t *testing.T) {
	chunk := &protocol.LogChunk{Attempt: 7}
	_, err := newClaims(nil).allow(t.Context(), chunk)
	assert.Equal(t, messages.Refusal_CODE_INVALID, messages.CodeOf(err))

	gone := messages.Refuse(messages.Refusal_CODE_UNAVAILABLE, "this server no longer leads")
	_, err = welcomedClaims(&records{err: gone}).allow(t.Context(), chunk)
	assert.Equal(t, gone, err)

	forgotten := messages.Refuse(messages.Refusal_CODE_NOT_FOUND, "no such workflow")
	assert.False(t, allows(t, welcomedClaims(&records{err: forgotten}), 7, 1))
}
