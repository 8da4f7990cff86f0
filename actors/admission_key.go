package actors

import (
	"bytes"
	"fmt"

	"github.com/muster/muster/actors/internal/difference"
	"github.com/muster/muster/actors/internal/records"
	"github.com/muster/muster/messages"
)

// answerForKnownKey answers a submit whose key belongs to the workflow with this id and digest.
func (a *admission) answerForKnownKey(view View, s *submission, id int64, digest []byte) (*messages.SubmitResponse, error) {
	response := &messages.SubmitResponse{Id: id, Existing: true}
	if bytes.Equal(digest, s.digest) {
		return response, nil
	}
	stored, err := a.keyedSpec(view, s.key, id)
	if err != nil {
		return nil, err
	}
	conflict := fmt.Sprintf("the key %q was used for workflow %d, which differs in %s", s.key, id, difference.Describe(stored, s.plan.Spec))
	if !s.acceptExisting {
		return nil, messages.Refuse(messages.Refusal_CODE_CONFLICT,
			"%s. If this is the same work, add AcceptExisting() in Go or --accept-existing to `muster submit`, and get that workflow as it is. "+
				"Only other work needs another key", conflict)
	}
	response.Warnings = []string{conflict + "; it stays as it is"}
	return response, nil
}

func (a *admission) keyedSpec(view View, key string, id int64) (*messages.Workflow, error) {
	if pending := a.catalog.keys[key]; pending != nil {
		return pending.plan.Spec, nil
	}
	// The key stands for what was submitted, whatever has been changed since.
	if submitted, err := records.Get[messages.Workflow](view, records.Submitted(id)); submitted != nil || err != nil {
		return submitted, err
	}
	stored, err := records.Get[messages.Workflow](view, records.Spec(id))
	if stored == nil && err == nil {
		err = records.Damaged(records.Spec(id), "it is missing")
	}
	return stored, err
}
