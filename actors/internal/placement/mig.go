package placement

import (
	"fmt"
	"slices"
	"strings"

	"github.com/muster/muster/messages"
)

// A MIG instance is a part of a card. CUDA shows a process one instance and nothing beside it, whatever it is given, so a
// job that needs several GPUs takes only whole cards.

// IsMIGInstance tells an instance from a card by its id.
func IsMIGInstance(id string) bool { return strings.HasPrefix(id, "MIG-") }

// mostGPUsForOneJob returns the most GPUs that one job can use on a worker, in thousandths of a GPU.
func mostGPUsForOneJob(info *messages.WorkerInfo) int64 {
	ids := info.GetCapacity().GetGpuIds()
	cards := slices.DeleteFunc(slices.Clone(ids), IsMIGInstance)
	return int64(max(len(cards), min(len(ids), 1))) * wholeGPU
}

// migShortfall explains the case in which some workers have enough GPUs only by counting MIG instances, and none has
// enough without them. In any other case it returns "".
func migShortfall(need *messages.Resources, workers []*worker) string {
	var most int64
	for _, w := range workers {
		most = max(most, mostGPUsForOneJob(w.Info))
	}
	enoughWithInstances := func(w *worker) bool { return int64(len(w.Info.Capacity.GetGpuIds()))*wholeGPU >= need.MilliGpus }
	if need.MilliGpus <= most || !slices.ContainsFunc(workers, enoughWithInstances) {
		return ""
	}
	return fmt.Sprintf("needs %s gpus; a job can use at most one MIG instance, so no worker can give it more than %s",
		formatThousandths(need.MilliGpus), formatThousandths(most))
}
