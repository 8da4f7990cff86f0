package batch

import (
	"context"

	"github.com/muster/muster/cluster"
	"github.com/muster/muster/cmd/muster/internal/warnings"
	"github.com/muster/muster/messages"
)

// warnOfHiddenGPUs asks the private worker for its GPUs, because nvidia-smi can take seconds to answer a second time.
func (b *Batch) warnOfHiddenGPUs(ctx context.Context, node *cluster.Node) {
	countGPUs := func() (count int) {
		// If the node has failed, the run itself says so.
		response, _ := messages.Call(ctx, node, &messages.ListWorkersRequest{})
		for _, worker := range response.GetWorkers() {
			count = max(count, len(worker.Info.GetCapacity().GetGpuIds()))
		}
		return count
	}
	if warning := warnings.HiddenGPUs(b.Submission.Workflow.Steps, countGPUs); warning != "" {
		b.Console.Warn(warning)
	}
}
