package actors_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/messages"
	"github.com/muster/muster/testkit"
)

func randomMachines(r *rand.Rand) (machines []testkit.Machine) {
	for range 1 + r.IntN(4) {
		machines = append(machines, testkit.Machine{
			CPUs: float64(int(1) << r.IntN(4)), Memory: int64(1+r.IntN(8)) << 30, GPUs: r.IntN(3), Labels: map[string]string{"rack": fmt.Sprint(r.IntN(2))},
		})
		m := &machines[len(machines)-1]
		if len(machines) > 1 && r.IntN(6) == 0 {
			m.CPUs = 0.5
		}
		m.MIGInstances = r.IntN(2) * r.IntN(m.GPUs+1)
		if r.IntN(4) == 0 {
			m.Lacks = []string{"runs"}
		}
		if r.IntN(3) > 0 {
			m.Env = map[string]string{"SITE": "/site"}
		}
	}
	return machines
}

// randomNeeds gives needs that one of the machines can meet.
func randomNeeds(r *rand.Rand, machines []testkit.Machine) *messages.Needs {
	m := machines[r.IntN(len(machines))]
	n := cpus([]float64{0, 0.5, 1, 1, 1, m.CPUs}[r.IntN(6)])
	if n.GetCpus() == 1 && (m.CPUs < 1 || r.IntN(2) == 0) {
		n.Cpus = nil
	}
	if r.IntN(3) == 0 {
		n.Memory = proto.Int64(r.Int64N(m.Memory + 1))
	}
	if m.GPUs > 0 && r.IntN(3) == 0 {
		n.Gpus = proto.Float64([]float64{0.25, 0.5, 1, float64(max(1, m.GPUs-m.MIGInstances))}[r.IntN(4)])
	}
	if r.IntN(5) == 0 {
		n.Where = m.Labels
	}
	return n
}

func randomWorkflow(r *rand.Rand, machines []testkit.Machine, m mix) *messages.Workflow {
	w := &messages.Workflow{}
	// Most workflows follow nothing, because one that does rules out a server of the first release.
	flows := m.draws(r, 3)
	delays := m.draws(r, 3)
	for i := range 1 + r.IntN(6) {
		takes := []time.Duration{time.Millisecond, 5 * time.Millisecond, time.Second, 8 * time.Second, 30 * time.Second}[r.IntN(5)]
		jobs := int64(1 + r.IntN(6))
		if takes < time.Second && r.IntN(2) == 0 {
			jobs = 80
		}
		step := batch(fmt.Sprint("s", i), jobs, takes, needs(randomNeeds(r, machines)), retries(r.Int32N(3)))
		step.Priority, step.Exclusive, step.MaxParallel = r.Int32N(3), r.IntN(8) == 0, r.Int32N(4)*r.Int32N(2)
		if delays && r.IntN(2) == 0 {
			step.RetryDelay = &messages.RetryDelay{First: dur(time.Millisecond << r.IntN(15)), Max: dur(time.Minute)}
		}
		if r.IntN(8) == 0 {
			step.MaxFails = 1 + r.Int64N(2)
		}
		if jobs > 1 && r.IntN(6) == 0 {
			step.Run = []string{"./{}"}
		}
		if r.IntN(8) == 0 {
			step.Timeout = dur(5 * time.Second)
		}
		if r.IntN(4) == 0 {
			step.Linger = dur(time.Second)
		}
		if r.IntN(6) == 0 {
			step.Candidates = []*messages.Candidate{{Needs: cpus(99)}, {}}
		}
		for j := range i {
			switch parent := fmt.Sprint("s", j); r.IntN(10) {
			case 0, 1:
				step.After = append(step.After, parent)
			case 2:
				step.AfterAny = append(step.AfterAny, parent)
			case 3:
				step.Gather = append(step.Gather, parent)
			case 4:
				if takes < time.Second {
					step.Each = &messages.Each{From: parent}
				}
			}
		}
		if r.IntN(5) == 0 {
			step.Each, step.Candidates, step.MaxFails, step.MaxParallel, step.Needs = nil, nil, 0, 0, cpus(0.5)
			step.Run = []string{step.Name}
			step.Gang = &messages.Gang{Size: 1 + r.Int32N(int32(len(machines))), Spread: r.IntN(2) == 0, Torchrun: r.IntN(2) == 0}
			if !slices.ContainsFunc(machines, func(m testkit.Machine) bool { return m.GPUs == 0 }) {
				step.Needs.Gpus = proto.Float64([]float64{0, 0.5, 1}[r.IntN(3)])
			}
			if r.IntN(2) == 0 {
				step.Gang.AllowedFailures = proto.Int32(r.Int32N(2))
			}
		}
		if flows {
			addRandomFlow(r, w, step)
		}
		if step.Each != nil && r.IntN(5) == 0 {
			step.ItemsPerJob = 2 + r.Int32N(2)
		}
		if r.IntN(8) == 0 {
			step.Bash, step.Run = step.Run[0], nil
		}
		if r.IntN(8) == 0 {
			step.ExpandedEnv = map[string]string{"OUT": "$SITE/$MUSTER_SLOT"}
		}
		w.Steps = append(w.Steps, step)
	}
	return w
}

// addRandomFlow may make the next step of a workflow follow earlier ones, or gather their survivors.
func addRandomFlow(r *rand.Rand, w *messages.Workflow, step *messages.Step) {
	if len(w.Steps) == 0 {
		return
	}
	pick := func() *messages.Step { return w.Steps[r.IntN(len(w.Steps))] }
	for r.IntN(3) == 0 {
		step.GatherAny = append(step.GatherAny, pick().Name)
	}
	var itemsOf func(*messages.Step) *messages.Each
	itemsOf = func(s *messages.Step) *messages.Each {
		if followed := s.Each.GetFollow(); len(followed) > 0 {
			return itemsOf(w.Steps[slices.IndexFunc(w.Steps, func(other *messages.Step) bool { return other.Name == followed[0] })])
		}
		return s.Each
	}
	first := pick()
	if first.Each == nil || step.Gang != nil || r.IntN(4) == 0 {
		return
	}
	step.Each = &messages.Each{Follow: []string{first.Name}}
	for _, other := range w.Steps {
		if proto.Equal(itemsOf(other), itemsOf(first)) && r.IntN(2) == 0 {
			step.Each.Follow = append(step.Each.Follow, other.Name)
		}
	}
}
