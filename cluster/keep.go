package cluster

import (
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/muster/muster/messages"
)

// Keep is how long a workflow is kept once it has ended, with its results, its logs and its [Key], in place of the cluster's
// setting. Zero keeps it for good.
func Keep(d time.Duration) Option {
	return Option{name: "Keep", workflow: func(r *messages.SubmitRequest) { r.Workflow.Keep = durationpb.New(d) }}
}
