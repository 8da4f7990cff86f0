package batch

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/go-hclog"

	"github.com/muster/muster/cluster"
	"github.com/muster/muster/cmd/muster/internal/warnings"
	"github.com/muster/muster/messages"
)

// warnOfHiddenGPUs asks the private worker for its GPUs, because nvidia-smi can take seconds to answer a second time.
func (b *Batch) warnOfHiddenGPUs(ctx context.Context, node *cluster.Node) {
	countGPUs := func() (count int) {
		// An error is ignored, because if the node has failed the run itself reports that.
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

// showingGPUWarnings lets a run that reserves GPUs see what its worker says of them, since a private run logs only errors.
func (b *Batch) showingGPUWarnings(logger hclog.Logger, steps []*messages.Step) hclog.Logger {
	if logger.IsWarn() || !slices.ContainsFunc(steps, warnings.ReservesGPUs) {
		return logger
	}
	return gpuLogger{Logger: logger, warn: b.Console.Warn}
}

type gpuLogger struct {
	hclog.Logger
	warn func(...string)
}

func (l gpuLogger) Warn(message string, args ...any) {
	if strings.HasPrefix(message, "GPUs ") && len(args) > 0 {
		l.warn(fmt.Sprint(message, ": ", args[len(args)-1]))
	}
}
