package cluster_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/protojson"

	"github.com/muster/muster/cluster"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/testkit"
)

func TestEachOptionReachesTheStoredWorkflow(t *testing.T) {
	testkit.Explore(t, 1, func(sim *testkit.Sim) {
		pool, w := sim.Cluster(), cluster.NewWorkflow("all")
		fit := w.Command([]string{"fit"}, cluster.Items("a", "b"), cluster.CPUs(0.5), cluster.Memory(1024), cluster.GPUs(2), cluster.Where("rack", "r1"),
			cluster.Retries(3), cluster.Timeout(time.Minute), cluster.KillAfter(4*time.Second), cluster.MaxFails(5), cluster.MaxParallel(6),
			cluster.Priority(7), cluster.Estimate(8*time.Second), cluster.Exclusive(), cluster.Dir("/data"), cluster.Env("A", "b"),
			cluster.Inputs("in/"), cluster.Outputs("{}.log"), cluster.NamedOutput("model", "models/{}/"), cluster.Rerun())
		w.Shell("train", cluster.AfterAny(fit), cluster.Gang(3), cluster.Master(cluster.CPUs(2)), cluster.AllowedFailures(0), cluster.Restarts(9), cluster.Spread(),
			cluster.Torchrun())
		run, err := w.Submit(sim.Context(), pool, cluster.CancelFile("/STOP"), cluster.Deadline(time.Hour), cluster.PollEvery(time.Minute))
		require.NoError(sim, err)
		stored, err := messages.Call(sim.Context(), pool, &messages.GetWorkflowRequest{Workflow: ref(run.ID()), WithSpec: true})
		require.NoError(sim, err)
		require.JSONEq(sim, `{"name": "all", "cancelWhen": {"file": "/STOP", "deadline": "3600s", "interval": "60s"}, "steps": [
			{"name": "fit", "run": ["fit"], "each": {"sources": [{"values": ["a", "b"]}]},
			 "needs": {"cpus": 0.5, "memory": "1024", "gpus": 2, "where": {"rack": "r1"}},
			 "retries": 3, "timeout": "60s", "killAfter": "4s", "maxFails": "5", "maxParallel": 6,
			 "priority": 7, "estimate": "8s", "exclusive": true, "cwd": "/data", "env": {"A": "b"},
			 "inputs": ["in/"], "outputs": [{"path": "{}.log"}, {"name": "model", "path": "models/{}/"}], "rerun": true},
			{"name": "train", "shell": "train", "afterAny": ["fit"],
			 "gang": {"size": 3, "master": {"needs": {"cpus": 2}}, "allowedFailures": 0, "restarts": 9, "spread": true, "torchrun": true}}
		]}`, protojson.Format(stored.Spec))
	})
}
