package actors

import (
	"maps"
	"slices"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/muster/muster/actors/internal/plan"
	"github.com/muster/muster/messages/feature"
)

// endPrograms has a Slave tell its worker that a workflow's resident programs should end.
type endPrograms struct {
	internal
	workflow int64
}

// programHosts is the workers that may have resident programs which end with one workflow.
type programHosts struct {
	names map[string]bool
	// unknown says that the workflow has run before, perhaps under another leader, so that any worker may have some.
	unknown bool
}

func hasOwnPrograms(step *plan.Step) bool { return step.IsResident() && step.Spec.ResidentGroup == "" }

func (h *programHosts) add(worker string) {
	if h.names == nil {
		h.names = map[string]bool{}
	}
	h.names[worker] = true
}

func (m *lifecycleManager) endPrograms(ctx actor.Context, id int64, live *liveWorkflow) {
	var names []string
	switch {
	case live.hosts.unknown && slices.ContainsFunc(live.plan.Steps, hasOwnPrograms):
		names = slices.Sorted(maps.Keys(m.registry.members))
	case len(live.hosts.names) > 0:
		names = slices.Sorted(maps.Keys(live.hosts.names))
	}
	for _, name := range names {
		if member := m.registry.members[name]; member != nil {
			ctx.Send(member.slave, endPrograms{workflow: id})
		}
	}
}

func (s *slave) endPrograms(workflow int64) {
	if slices.Contains(s.record.Info.Features, feature.Resident) {
		s.pending.EndedWorkflows = append(s.pending.EndedWorkflows, workflow)
	}
}
