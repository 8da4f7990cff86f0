package testkit

import (
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/feature"
	"github.com/muster/muster/messages/wire"
)

// This file checks the promises about the features that a workflow uses.

// features is what a worker on the machine announces.
func (m Machine) features() []string { return feature.Missing(feature.OfWorker(), m.Lacks) }

// claimFeature answers the leader's question whether every server has a feature.
func (p *Pool) claimFeature(string) bool {
	p.claimed = p.claimed || !p.oldServer
	return p.claimed
}

// upgradeFor has the servers upgraded before a workflow that uses a feature is submitted, since real ones would refuse it
// until then. No older server can join after that.
func (p *Pool) upgradeFor(workflow *messages.Workflow) {
	if len(feature.UsedBy(workflow)) > 0 {
		p.upgrade()
	}
}

// upgrade has the servers upgraded before any use of a feature.
func (p *Pool) upgrade() {
	if p.oldServer {
		p.upgradeServers()
	}
	p.claimed = true
}

func (p *Pool) upgradeServers() {
	p.sim.Logf("every server has been upgraded")
	p.oldServer = false
}

// checkFeatures checks that a new placement is on a worker with the features that its step needs.
func (c *promises) checkFeatures(a *attemptFacts) {
	key := a.job.key
	spec := c.workflows[key.workflow].spec
	needed := feature.NeededOnWorker(spec.Steps[key.step])
	if spec.Stage && spec.Steps[key.step].Function == "" {
		needed = append(needed, feature.Stage)
	}
	if missing := feature.Missing(needed, c.instances[a.placement.Instance].info.Features); len(missing) > 0 {
		c.broken("%v was placed on %s, which lacks %s", key, a.worker, feature.Phrase(missing))
	}
}

// checkFeaturesMarked checks that the store has a key for each feature of a committed workflow. A server uses those
// keys to tell whether it could lead.
func (c *promises) checkFeaturesMarked(w *workflowFacts) {
	for _, name := range feature.UsedBy(w.spec) {
		if c.pool.data.Get([]byte(feature.KeyPrefix+name)) == nil {
			c.broken("a workflow that uses %s is stored, and the store does not say so", name)
		}
	}
}

// checkRunsAgreed checks that no run passes, in either direction, on the link of a worker that lacks runs. A released
// worker or leader would see only the first job.
func (c *promises) checkRunsAgreed(w *Worker, frame proto.Message) {
	if !slices.Contains(w.machine.Lacks, feature.Runs) {
		return
	}
	hasRun := false
	switch frame := frame.(type) {
	case *wire.LeaderFrame:
		hasRun = slices.ContainsFunc(frame.GetActions().GetAssignments(), func(a *wire.Assignment) bool { return a.Followers != nil })
	case *wire.WorkerFrame:
		hasRun = slices.ContainsFunc(frame.GetReport().GetResults(), func(r *wire.Result) bool { return r.Followers != nil })
	}
	if hasRun {
		c.broken("a run of jobs passed on the link of %s, which lacks %s", w.Name(), feature.Phrase([]string{feature.Runs}))
	}
}
