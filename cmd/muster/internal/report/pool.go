package report

import (
	"fmt"
	"io"
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/muster/muster/cmd/muster/internal/units"
	"github.com/muster/muster/messages"
)

func fromMilli(n int64) float64 { return float64(n) / 1000 }

// Workers writes a table of workers, and says how many there were.
func Workers(out io.Writer, list iter.Seq2[*messages.WorkerStatus, error]) (int, error) {
	header := []string{"NAME", "STATE", "ACCEPTING", "JOBS", "CPUS", "MEMORY", "GPUS", "QUALITY", "LABELS"}
	return table(out, list, header, func(w *messages.WorkerStatus) []string {
		has, gpus, quality := w.Info.GetCapacity(), "", ""
		if n := len(has.GetGpuIds()); n > 0 {
			gpus = fmt.Sprintf("%g/%d", fromMilli(w.Used.GetMilliGpus()), n)
		}
		if w.State != messages.WorkerState_WORKER_STATE_OFFLINE {
			quality = fmt.Sprintf("%.2f", w.Quality)
		}
		var labels []string
		for _, key := range slices.Sorted(maps.Keys(w.Info.GetLabels())) {
			labels = append(labels, key+"="+w.Info.Labels[key])
		}
		return []string{
			w.Info.GetName(), stateOf(w), accepting(w), jobsOn(w),
			fmt.Sprintf("%g/%g", fromMilli(w.Used.GetMilliCpus()), fromMilli(has.GetMilliCpus())),
			units.FormatSize(w.Used.GetMemory()) + "/" + units.FormatSize(has.GetMemory()), gpus, quality, strings.Join(labels, ","),
		}
	})
}

func stateOf(w *messages.WorkerStatus) string {
	if w.TimeLeft == nil {
		return w.State.Word()
	}
	return fmt.Sprintf("%s (%s left)", w.State.Word(), units.FormatDuration(w.TimeLeft.AsDuration()))
}

func jobsOn(w *messages.WorkerStatus) string {
	running := number(int64(w.Running))
	if w.Parked == 0 {
		return running
	}
	return fmt.Sprintf("%s (+%s parked)", running, number(int64(w.Parked)))
}

func accepting(w *messages.WorkerStatus) string {
	switch {
	case w.Draining:
		return "no (drained)"
	case w.Exhausted:
		return "no (cannot start a job)"
	case w.BelowMinQuality:
		return "no (below the minimum quality)"
	}
	return yesOrNo(w.Accepting)
}

// Servers writes a table of servers.
func Servers(out io.Writer, servers []*messages.Server) error {
	header := []string{"ADDRESS", "ROLE", "REACHABLE", "LAG", "READY"}
	_, err := table(out, Each(servers), header, func(server *messages.Server) []string {
		role := "catching up"
		if server.Leader {
			role = "leader"
		} else if server.Voter {
			role = "follower"
		}
		lag, ready := "?", "?"
		if server.Lag != nil {
			lag = number(int64(server.GetLag()))
		}
		if server.GetReady() {
			ready = "yes"
		} else if server.Ready != nil {
			ready = "no: " + server.Problem
		}
		return []string{server.Address, role, yesOrNo(server.Reachable), lag, ready}
	})
	return err
}

func yesOrNo(yes bool) string {
	if yes {
		return "yes"
	}
	return "no"
}
