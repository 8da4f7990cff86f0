package server

import (
	"context"

	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/cluster/internal/client"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/feature"
	"github.com/muster/muster/messages/wire"
)

// DoForJob is [Server.Do] on behalf of a function on the server's own worker.
func (s *Server) DoForJob(ctx context.Context, caller *wire.Caller, request proto.Message, receive func(proto.Message) error) error {
	return client.Retrier{Life: s.life}.DoForJob(ctx, caller, request, receive, s.serve)
}

// serveForJob answers ForJob on the leader. Its actors decide what the job may do, but have no logs to send.
func (s *Server) serveForJob(ctx context.Context, now *leaderView, request *wire.ForJobRequest, send func(proto.Message) error) error {
	if workflowOf(request.Unwrap()).GetStagedFiles() != nil {
		// It could otherwise name any stored file as an input of its own.
		return messages.Refuse(messages.Refusal_CODE_DENIED, "a job cannot submit a workflow with staged files")
	}
	if err := s.requireOfAll(ctx, feature.UsedByRequest(request)); err != nil {
		return err
	}
	err := now.Term.Serve(ctx, request, send)
	if err != nil || request.GetReadLog() == nil {
		return err
	}
	return s.serveLog(ctx, request.GetReadLog(), func(piece proto.Message) error { return send(request.Answer(piece)) })
}
