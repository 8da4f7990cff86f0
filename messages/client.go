package messages

import (
	"context"
	"fmt"

	"google.golang.org/protobuf/proto"
)

// Client is a way to a cluster: an embedded node, a remote client or a simulated pool.
type Client interface {
	// Do sends an API request and hands each response to receive, in order: one for most requests,
	// any number for a stream. It returns a [*Refusal] if the cluster said no, and stops at the first
	// error from receive. It rides out a change of leader, and a stream goes on where it was.
	Do(ctx context.Context, request proto.Message, receive func(response proto.Message) error) error
}

// Request is an API request that is answered with R.
type Request[R proto.Message] interface {
	proto.Message
	answeredBy(R)
}

// Call sends a request that has one response.
func Call[R proto.Message](ctx context.Context, client Client, request Request[R]) (R, error) {
	var only R
	err := Stream(ctx, client, request, func(response R) error {
		only = response
		return nil
	})
	return only, err
}

// Stream sends a request and hands each of its responses to receive.
func Stream[R proto.Message](ctx context.Context, client Client, request Request[R], receive func(R) error) error {
	return client.Do(ctx, request, func(message proto.Message) error {
		response, ok := message.(R)
		if !ok {
			return fmt.Errorf("%T was answered with %T", request, message)
		}
		return receive(response)
	})
}

func (*SubmitRequest) answeredBy(*SubmitResponse)                 {}
func (*SubmitWithFeaturesRequest) answeredBy(*SubmitResponse)     {}
func (*SubmitManyRequest) answeredBy(*SubmitManyResponse)         {}
func (*WatchOutcomesRequest) answeredBy(*WatchOutcomesResponse)   {}
func (*UploadRequest) answeredBy(*UploadResponse)                 {}
func (*SendFilesRequest) answeredBy(*SendFilesResponse)           {}
func (*ReadFilesRequest) answeredBy(*ReadFilesResponse)           {}
func (*GetWorkflowRequest) answeredBy(*GetWorkflowResponse)       {}
func (*ListWorkflowsRequest) answeredBy(*ListWorkflowsResponse)   {}
func (*ListJobsRequest) answeredBy(*ListJobsResponse)             {}
func (*WatchRequest) answeredBy(*WatchResponse)                   {}
func (*ReadLogRequest) answeredBy(*ReadLogResponse)               {}
func (*WhyRequest) answeredBy(*WhyResponse)                       {}
func (*CancelRequest) answeredBy(*CancelResponse)                 {}
func (*RetryRequest) answeredBy(*RetryResponse)                   {}
func (*ListWorkersRequest) answeredBy(*ListWorkersResponse)       {}
func (*DrainRequest) answeredBy(*DrainResponse)                   {}
func (*ListServersRequest) answeredBy(*ListServersResponse)       {}
func (*RemoveServerRequest) answeredBy(*RemoveServerResponse)     {}
func (*ForgetRequest) answeredBy(*ForgetResponse)                 {}
func (*PutScheduleRequest) answeredBy(*PutScheduleResponse)       {}
func (*ListSchedulesRequest) answeredBy(*ListSchedulesResponse)   {}
func (*PauseScheduleRequest) answeredBy(*PauseScheduleResponse)   {}
func (*RemoveScheduleRequest) answeredBy(*RemoveScheduleResponse) {}
func (*BackupRequest) answeredBy(*BackupResponse)                 {}
func (*RotateTokenRequest) answeredBy(*RotateTokenResponse)       {}
func (*EventsRequest) answeredBy(*EventsResponse)                 {}
func (*PauseRequest) answeredBy(*PauseResponse)                   {}
func (*SetRequest) answeredBy(*SetResponse)                       {}
func (*CancelJobsRequest) answeredBy(*CancelJobsResponse)         {}
func (*RetryJobsRequest) answeredBy(*RetryResponse)               {}
func (*GetUsageRequest) answeredBy(*GetUsageResponse)             {}
func (*GetDemandRequest) answeredBy(*GetDemandResponse)           {}
func (*ListLimitsRequest) answeredBy(*ListLimitsResponse)         {}
