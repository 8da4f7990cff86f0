// Package family decides what a job may do with its children: what it may submit, how a child is known, which workflows
// it can reach, when a child is retried and how long it is kept.
package family

import (
	"cmp"
	"crypto/sha256"
	"fmt"

	"github.com/muster/muster/messages"
)

// Parent is a job that may have children, in a form that can be compared.
type Parent struct {
	Workflow int64
	Step     string
	Index    int64
}

// ParentOf gives the job that submitted a workflow. It is the zero value if none did.
func ParentOf(status *messages.WorkflowStatus) Parent {
	ref := status.GetParent()
	return Parent{ref.GetWorkflow(), ref.GetStep(), ref.GetIndex()}
}

// Ref is the parent as a child's status names it.
func (p Parent) Ref() *messages.JobRef {
	return &messages.JobRef{Workflow: p.Workflow, Step: p.Step, Index: p.Index}
}

func (p Parent) String() string {
	return fmt.Sprintf("job %d of step %q in workflow %d", p.Index, p.Step, p.Workflow)
}

// ChildKey turns the key that a job gives a child into one for the whole cluster. workflowKey is the one that the job's own
// attempts are told. So the keys of a child's attempts stay the same for as long as its parent's do, even if the parent is
// submitted again after a restore.
func (p Parent) ChildKey(workflowKey, given string) string {
	scope := sum("%q/%q/%d/%q", cmp.Or(workflowKey, fmt.Sprint(p.Workflow)), p.Step, p.Index, given)
	if len(given)+1+len(scope) > messages.MaxName {
		return scope
	}
	return given + "@" + scope
}

// UploadID does the same for the id of an upload, so that a job can neither claim nor spoil another's.
func (p Parent) UploadID(given string) string {
	return sum("upload/%d/%q/%d/%q", p.Workflow, p.Step, p.Index, given)
}

func sum(format string, args ...any) string {
	digest := sha256.Sum256(fmt.Appendf(nil, format, args...))
	return fmt.Sprintf("%x", digest[:16])
}
