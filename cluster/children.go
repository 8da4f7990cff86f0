package cluster

import (
	"context"
	"fmt"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/actors"
	"github.com/muster/muster/cluster/internal/client"
	"github.com/muster/muster/messages"
)

// ClientOf gives a running function its cluster, on whichever worker it runs. Through it the job can submit functions, never
// commands, and can read, watch, cancel and retry only its own descendants. Outside a function every call fails.
//
// What it submits is a child of the job. A child is known by its [Key], which only has to be unique within the job, or else
// by its function, its input and how often the attempt has submitted those before. So a later attempt finds the children of
// the earlier ones, and retries those that failed. Children are kept while their parent's workflow runs, and are cancelled
// when the job ends.
//
// While the function waits for a child it gives up its cores, its slot and its limits, and keeps its memory and GPUs.
func ClientOf(ctx context.Context) Client {
	a := attemptOf(ctx)
	if a == nil {
		return noClient{}
	}
	cluster, connected := a.post.(actors.Delegate)
	if !connected {
		return noClient{}
	}
	parker, _ := a.post.(actors.Parker)
	return jobClient{cluster: cluster, parker: parker, submitted: &a.submitted}
}

type noClient struct{}

func (noClient) Do(context.Context, proto.Message, func(proto.Message) error) error {
	return fmt.Errorf("ClientOf has no cluster to give: %w", errNoAttempt)
}

// jobClient is the client of one attempt.
type jobClient struct {
	cluster actors.Delegate
	// parker is nil if a watch is not a wait of the function.
	parker    actors.Parker
	submitted *client.Occurrences
}

func (c jobClient) Do(ctx context.Context, request proto.Message, receive func(proto.Message) error) error {
	switch request := request.(type) {
	case *messages.SubmitRequest:
		return c.submit(ctx, request, receive)
	case *messages.SubmitWithFeaturesRequest:
		if request.GetSubmit() != nil {
			return c.submit(ctx, request.Submit, receive)
		}
	case *messages.WatchRequest, *messages.WatchOutcomesRequest:
		if c.parker != nil {
			return c.wait(ctx, request, receive)
		}
	}
	return c.cluster.DoForJob(ctx, request, receive)
}

// submit gets a request without a key of the caller's only if it did not come straight from [Submit].
func (c jobClient) submit(ctx context.Context, request *messages.SubmitRequest, receive func(proto.Message) error) error {
	if request.GetKey() != "" && !strings.HasSuffix(request.Key, madeUpSuffix) {
		return c.cluster.DoForJob(ctx, request, receive)
	}
	return c.submitted.Submit(request, func(keyed *messages.SubmitRequest) error { return c.cluster.DoForJob(ctx, keyed, receive) })
}

// wait parks the function between the responses of a watch. The first comes at once, so a child that has ended costs no room.
// receive may be the program's own code, and so has the room that the function asked for.
func (c jobClient) wait(ctx context.Context, request proto.Message, receive func(proto.Message) error) error {
	parked := false
	resume := func() error {
		if !parked {
			return nil
		}
		parked = false
		return c.parker.Resume()
	}
	err := c.cluster.DoForJob(ctx, request, func(response proto.Message) error {
		if err := resume(); err != nil {
			return err
		}
		if err := receive(response); err != nil {
			return err
		}
		if watched, _ := response.(*messages.WatchResponse); watched.GetStatus().GetEndedAt() == nil {
			parked = true
			c.parker.Park()
		}
		return nil
	})
	if stopped := resume(); stopped != nil {
		return stopped
	}
	return err
}

// inBackground gives a client whose watches do not park a function, which goes on working meanwhile.
func inBackground(from Client) Client {
	if job, isJob := from.(jobClient); isJob {
		job.parker = nil
		return job
	}
	return from
}

// madeUpSuffix ends a key that a function did not choose. The client may be that of [ClientOf] behind a wrapper, and must then
// tell, or each attempt would have children of its own.
const madeUpSuffix = "~unnamed"

// newKey makes a key for a submit that has none. It gives none for a child, whose key depends on the submit.
func newKey(ctx context.Context, to Client) string {
	if _, isJob := to.(jobClient); isJob {
		return ""
	}
	key := hostOf(ctx).NewKey()
	if attemptOf(ctx) != nil {
		key += madeUpSuffix
	}
	return key
}

// submitChild gives a child its key before its tables are uploaded, so that a later attempt finds those too.
func submitChild(ctx context.Context, to jobClient, request *messages.SubmitRequest) (response *messages.SubmitResponse, err error) {
	err = to.submitted.Submit(request, func(keyed *messages.SubmitRequest) error {
		response, err = client.Submit(ctx, to, keyed, nil)
		return err
	})
	return response, err
}
