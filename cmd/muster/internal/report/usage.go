package report

import (
	"context"
	"fmt"
	"io"
	"iter"
	"strconv"
	"strings"
	"time"

	"github.com/muster/muster/cmd/muster/internal/pages"
	"github.com/muster/muster/cmd/muster/internal/sizing"
	"github.com/muster/muster/cmd/muster/internal/terminal"
	"github.com/muster/muster/cmd/muster/internal/units"
	"github.com/muster/muster/messages"
)

// Usage writes what the jobs of each step used and what to ask for next time, and says how many steps there were.
func Usage(out io.Writer, list iter.Seq2[*messages.StepUsage, error]) (steps int, err error) {
	for usage, err := range list {
		if err != nil {
			return steps, err
		}
		var text strings.Builder
		if steps > 0 {
			text.WriteString("\n")
		}
		steps++
		describeUsage(&text, usage)
		if _, err := io.WriteString(out, text.String()); err != nil {
			return steps, err
		}
	}
	return steps, nil
}

func describeUsage(text *strings.Builder, usage *messages.StepUsage) {
	fmt.Fprintf(text, "Step %s, %s\n", terminal.Text(usage.Step), terminal.Count(usage.Jobs, "job"))
	timeout := ""
	if limit := usage.Timeout.AsDuration(); limit > 0 {
		timeout = units.FormatDuration(limit)
	}
	var sizes []string
	for _, size := range sizing.AskedMemory(usage.Needs) {
		sizes = append(sizes, units.FormatSize(size))
	}
	// Writing to a strings.Builder cannot fail.
	t := terminal.NewTable(text, "USED", "MEDIAN", "95%", "MOST", "ASKED")
	row := func(name string, d *messages.Distribution, format func(float64) string, asked string) {
		if d != nil {
			_ = t.Row(name, format(d.Median), format(d.P95), format(d.Max), asked)
		}
	}
	row("time", usage.Seconds, formatSeconds, timeout)
	row("cores", usage.Cores, formatCores, strconv.FormatFloat(sizing.AskedCPUs(usage.Needs), 'f', -1, 64))
	row("memory", usage.MemoryBytes, formatBytes, strings.Join(sizes, ","))
	_ = t.Flush()
	for _, caveat := range usageCaveats(usage) {
		fmt.Fprintf(text, "Note: %s\n", caveat)
	}
	if flags := sizing.Advise(usage).Flags(); len(flags) > 0 {
		fmt.Fprintf(text, "Next time: %s\n", strings.Join(flags, " "))
	}
}

func formatSeconds(seconds float64) string {
	return units.FormatDuration(time.Duration(seconds * float64(time.Second)))
}

func formatCores(cores float64) string { return strconv.FormatFloat(cores, 'f', 2, 64) }

func formatBytes(bytes float64) string { return units.FormatSize(int64(bytes)) }

// usageCaveats says where the figures are too low, or are missing.
func usageCaveats(usage *messages.StepUsage) (caveats []string) {
	if usage.TimedOut > 0 {
		caveats = append(caveats, terminal.Count(usage.TimedOut, "job")+" timed out, so the figures are too low")
	}
	if usage.OutOfMemory > 0 {
		caveats = append(caveats, terminal.Count(usage.OutOfMemory, "job")+" ran out of memory, so the figures are too low")
	}
	if usage.Cores == nil && usage.MemoryBytes == nil {
		return append(caveats, "cores and memory are unknown, as they are for functions, and for jobs on a worker of the first release")
	}
	if usage.Cores == nil {
		caveats = append(caveats, "cores are unknown, as they are for jobs on a worker of the first release")
	}
	if missing := usage.Jobs - usage.MemoryBytes.GetCount(); missing > 0 {
		caveats = append(caveats, fmt.Sprintf("the memory of %s is unknown, as it is for any that ends within milliseconds", terminal.Count(missing, "job")))
	}
	if sizing.TooShort(usage) {
		caveats = append(caveats, "most jobs took under a second, which is too short to tell how many cores they need")
	}
	return caveats
}

const (
	// shortRun is the length below which a run is spared the question of what it used.
	shortRun = 2 * time.Second
	// usagePatience bounds how long the end of a run waits for the answer.
	usagePatience = 2 * time.Second
	// excessesNamed is the most steps that a summary names.
	excessesNamed = 3
)

// sayExcesses mentions the steps that used far more than they asked for. It is only a hint, so it says nothing if the server
// cannot answer, as an older one cannot.
func sayExcesses(ctx context.Context, client messages.Client, console *terminal.Console, status *messages.WorkflowStatus) {
	if age(status) < shortRun {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, usagePatience)
	defer cancel()
	var found int64
	for usage, err := range pages.Usage(ctx, client, &messages.WorkflowRef{Id: status.Id}, "") {
		if err != nil {
			break
		}
		excess := sizing.Excess(usage)
		if excess == "" {
			continue
		}
		found++
		if found <= excessesNamed {
			console.Say("step %s %s", terminal.Text(usage.Step), excess)
		}
	}
	if found > excessesNamed {
		console.Say("%s used far more than was asked for", terminal.Count(found-excessesNamed, "other step"))
	}
}

// UsageJSON is what the jobs of a step used.
type UsageJSON struct {
	Step        string            `json:"step"`
	Jobs        int64             `json:"jobs"`
	TimedOut    int64             `json:"timed_out"`
	OutOfMemory int64             `json:"out_of_memory"`
	Seconds     *distributionJSON `json:"seconds"`
	Cores       *distributionJSON `json:"cores"`
	Memory      *distributionJSON `json:"memory_bytes"`
	Asked       askedJSON         `json:"asked"`
	Flags       []string          `json:"flags"`
}

type distributionJSON struct {
	Count  int64   `json:"count"`
	Median float64 `json:"median"`
	P95    float64 `json:"p95"`
	Max    float64 `json:"max"`
}

type askedJSON struct {
	CPUs    float64  `json:"cpus"`
	Memory  []int64  `json:"memory_bytes"`
	Timeout *float64 `json:"timeout_seconds"`
}

// ShapeUsage shapes a step's usage, with the flags to use next time.
func ShapeUsage(usage *messages.StepUsage) UsageJSON {
	shaped := UsageJSON{
		Step: usage.Step, Jobs: usage.Jobs, TimedOut: usage.TimedOut, OutOfMemory: usage.OutOfMemory,
		Seconds: shapeDistribution(usage.Seconds), Cores: shapeDistribution(usage.Cores), Memory: shapeDistribution(usage.MemoryBytes),
		Asked: askedJSON{CPUs: sizing.AskedCPUs(usage.Needs), Memory: sizing.AskedMemory(usage.Needs)},
		Flags: sizing.Advise(usage).Flags(),
	}
	if timeout := usage.Timeout.AsDuration(); timeout > 0 {
		shaped.Asked.Timeout = new(timeout.Seconds())
	}
	return shaped
}

func shapeDistribution(d *messages.Distribution) *distributionJSON {
	if d == nil {
		return nil
	}
	return &distributionJSON{Count: d.Count, Median: d.Median, P95: d.P95, Max: d.Max}
}
