package server

import (
	"context"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/actors"
	"github.com/muster/muster/messages"
)

const (
	// The pause between sweeps is logSweepRest times as long as the last sweep took to find what to delete, and at
	// least logSweepPause.
	logSweepPause = time.Second
	logSweepRest  = 200
	// longestLogSweepPause keeps one sweep that was held up from putting off the next for hours.
	longestLogSweepPause = 5 * time.Minute
)

// RefuseForgotten gives the refusal for a workflow that view shows to be forgotten, and nil for any other. A server that
// lags takes a workflow that it has not heard of for unknown, never for forgotten.
func RefuseForgotten(view func(read func(actors.View) error) error, workflow int64) error {
	request := &messages.GetWorkflowRequest{Workflow: &messages.WorkflowRef{Id: workflow}}
	if err := actors.Read(view, request, func(proto.Message) error { return nil }); messages.CodeOf(err) == messages.Refusal_CODE_FORGOTTEN {
		return err
	}
	return nil
}

// sweepLogs deletes the logs of forgotten workflows. It compares the files with the state instead of relying on
// notifications, so it also finds workflows that were forgotten while the server was down, and output that arrived
// late.
func (s *Server) sweepLogs() {
	for pause := logSweepPause; ; {
		select {
		case <-time.After(pause):
		case <-s.life.Done():
			return
		}
		start := time.Now()
		forgotten, err := s.forgottenLogs(s.life)
		pause = min(max(logSweepPause, logSweepRest*time.Since(start)), longestLogSweepPause)
		for _, workflow := range forgotten {
			if s.life.Err() != nil {
				return
			}
			if failure := s.logs.Forget(workflow); failure != nil {
				err = failure
			}
		}
		if err != nil {
			s.logger.Warn("cannot delete the logs of forgotten workflows", "error", err)
			pause = longestLogSweepPause
		}
	}
}

func (s *Server) forgottenLogs(ctx context.Context) (forgotten []int64, err error) {
	workflows, err := s.logs.Workflows()
	for _, workflow := range workflows {
		if ctx.Err() == nil && RefuseForgotten(s.store.View, workflow) != nil {
			forgotten = append(forgotten, workflow)
		}
	}
	return forgotten, err
}
