package server

import (
	"context"
	"errors"
	"fmt"

	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/actors"
	"github.com/muster/muster/cluster/internal/filestore"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/feature"
	"github.com/muster/muster/messages/wire"
)

// maxInputList is the most bytes in the list of a job's inputs, where each takes about 45 beside its path. A worker reads no
// larger answer.
const maxInputList = 4 * messages.MaxValue

// sendClientFiles refuses files before they are sent if an older server would have the workflow refused afterwards. It asks
// the servers only if one is not known to have the feature, since it is called for every piece.
func (s *Server) sendClientFiles(ctx context.Context, request *messages.SendFilesRequest) (*messages.SendFilesResponse, error) {
	needed := []string{feature.Stage}
	if known, err := s.storedAnnouncements(); err != nil || len(s.lacking(needed, known)) > 0 {
		if err := s.requireOfAll(ctx, needed); err != nil {
			return nil, err
		}
	}
	return s.sendFiles(ctx, request)
}

func (s *Server) sendJobFiles(ctx context.Context, now *leaderView, request *wire.SendJobFilesRequest) (*messages.SendFilesResponse, error) {
	if err := now.leader.MaySendFiles(request.GetJob()); err != nil {
		return nil, err
	}
	hashes, err := filestore.HashesToSend(request.GetSend())
	if err != nil {
		return nil, err
	}
	holdForJob(now, request.GetJob(), hashes)
	return s.sendFiles(ctx, request.GetSend())
}

func (s *Server) readJobFiles(ctx context.Context, now *leaderView, request *wire.ReadJobFilesRequest) (*messages.ReadFilesResponse, error) {
	if _, err := filestore.HashesToRead(request.GetRead()); err != nil {
		return nil, err
	}
	if err := now.leader.MayReadFiles(request); err != nil {
		return nil, err
	}
	return s.readFiles(ctx, request.GetRead())
}

// openJob lets a job be reused only if its files are stored, which the actors cannot know.
func (s *Server) openJob(ctx context.Context, now *leaderView, request *wire.OpenJobRequest) (*wire.OpenJobResponse, error) {
	response, err := askToOpen(ctx, now, request)
	if err != nil || response.GetReuse() == nil {
		return response, err
	}
	holdForJob(now, request.GetJob(), hashesOf(response.GetReuse().GetOutputs()))
	gone, err := s.unsafeAmong(ctx, response.GetReuse().GetOutputs())
	if err != nil || len(gone) == 0 {
		return response, err
	}
	request = proto.CloneOf(request)
	request.MustRun = fmt.Sprintf("the cluster no longer has its output %s", gone[0].GetPath())
	return askToOpen(ctx, now, request)
}

func askToOpen(ctx context.Context, now *leaderView, request *wire.OpenJobRequest) (response *wire.OpenJobResponse, err error) {
	err = now.Term.Serve(ctx, request, func(answer proto.Message) error {
		response = answer.(*wire.OpenJobResponse)
		return nil
	})
	if size := proto.Size(response); size > maxInputList {
		failure := fmt.Sprintf("the list of its inputs takes %d MiB, over the limit of %d MiB", size>>20, maxInputList>>20)
		return &wire.OpenJobResponse{Failure: failure}, nil
	}
	return response, err
}

// unsafeAmong gives the files whose content is not safely stored. Links and folders have none.
func (s *Server) unsafeAmong(ctx context.Context, files []*messages.StagedFile) (unsafe []*messages.StagedFile, err error) {
	var hashes []wire.Hash
	isUnsafe := map[wire.Hash]bool{}
	for _, file := range files {
		if len(file.GetHash()) == 0 {
			continue
		}
		hash, err := wire.ParseHash(file.GetHash())
		if err != nil {
			return nil, err
		}
		if _, seen := isUnsafe[hash]; !seen {
			isUnsafe[hash] = false
			hashes = append(hashes, hash)
		}
	}
	if len(hashes) == 0 {
		return nil, nil
	}
	missing, err := s.unsafeFiles(ctx, hashes)
	if err != nil || len(missing) == 0 {
		return nil, err
	}
	for _, hash := range missing {
		isUnsafe[hash] = true
	}
	for _, file := range files {
		if len(file.GetHash()) > 0 && isUnsafe[wire.Hash(file.GetHash())] {
			unsafe = append(unsafe, file)
		}
	}
	return unsafe, nil
}

// workflowOf gives the workflow of a submit or a schedule, and nil for any other request.
func workflowOf(request proto.Message) *messages.Workflow {
	switch request := request.(type) {
	case *messages.SubmitRequest:
		return request.GetWorkflow()
	case *messages.SubmitWithFeaturesRequest:
		return request.GetSubmit().GetWorkflow()
	case *messages.PutScheduleRequest:
		return request.GetWorkflow()
	}
	return nil
}

// requireSnapshot refuses a workflow unless all its staged files are safely stored.
func (s *Server) requireSnapshot(ctx context.Context, workflow *messages.Workflow) error {
	if workflow.GetStagedFiles() == nil {
		return nil
	}
	var files []*messages.StagedFile
	var refusal error
	err := s.store.View(func(view actors.View) error {
		files, refusal = actors.SnapshotOf(view, workflow)
		return nil
	})
	if err != nil {
		return unavailable("cannot read the list of staged files: %v", err)
	}
	if refusal != nil {
		return refusal
	}
	unsent, err := s.unsafeAmong(ctx, files)
	if err != nil || len(unsent) == 0 {
		return err
	}
	return messages.Refuse(messages.Refusal_CODE_CONFLICT,
		"the cluster lacks %d of the workflow's staged files, such as %q; submit it again from its folder, which sends them",
		len(unsent), unsent[0].GetPath())
}

func hasSnapshot(submit *messages.SubmitRequest) bool {
	return submit.GetWorkflow().GetStagedFiles() != nil
}

// submitManyStaged leaves out the submits whose files are not stored, and answers for those itself.
func (s *Server) submitManyStaged(ctx context.Context, now *leaderView, request *messages.SubmitManyRequest, send func(proto.Message) error) error {
	if len(request.Submits) > messages.MaxSubmits {
		// The actors word the refusal.
		return now.Term.Serve(ctx, request, send)
	}
	answers := make([]*messages.SubmitManyResponse_Answer, len(request.Submits))
	whole := &messages.SubmitManyRequest{}
	for i, submit := range request.Submits {
		err := s.requireSnapshot(ctx, submit.GetWorkflow())
		refusal, _ := errors.AsType[*messages.Refusal](err)
		switch {
		case err == nil:
			whole.Submits = append(whole.Submits, submit)
		case refusal == nil || refusal.GetCode() == messages.Refusal_CODE_UNAVAILABLE:
			return err
		default:
			answers[i] = &messages.SubmitManyResponse_Answer{Refusal: refusal}
		}
	}
	if len(whole.Submits) == 0 {
		return send(&messages.SubmitManyResponse{Answers: answers})
	}
	return now.Term.Serve(ctx, whole, func(response proto.Message) error {
		given := response.(*messages.SubmitManyResponse).GetAnswers()
		for i := range answers {
			if answers[i] == nil {
				answers[i] = given[0]
				given = given[1:]
			}
		}
		return send(&messages.SubmitManyResponse{Answers: answers})
	})
}
