package dashboard

import (
	"strconv"
	"strings"
	"time"

	"github.com/muster/muster/cmd/muster/internal/output"
	"github.com/muster/muster/cmd/muster/internal/report"
	"github.com/muster/muster/cmd/muster/internal/terminal"
	"github.com/muster/muster/messages"
)

const (
	maxItem   = 300
	maxParams = 100
	maxValue  = 2000
)

type job struct {
	Key      string    `json:"key"`
	Step     string    `json:"step"`
	Index    int64     `json:"index"`
	State    string    `json:"state"`
	Error    string    `json:"error"`
	Reused   bool      `json:"reused"`
	Why      string    `json:"why"`
	Item     string    `json:"item"`
	Tries    int       `json:"tries"`
	Params   []param   `json:"params,omitempty"`
	Attempts []attempt `json:"attempts"`
	// Standing is the state as it is shown, and Meanwhile what an unfinished job is at.
	Standing  string `json:"standing"`
	Meanwhile string `json:"meanwhile"`
}

type param struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

type attempt struct {
	// ID is a string since it is too large for a JavaScript number.
	ID         uint64    `json:"id,string"`
	Number     int32     `json:"number"`
	Worker     string    `json:"worker"`
	Outcome    string    `json:"outcome"`
	ExitCode   *int32    `json:"exitCode"`
	Error      string    `json:"error"`
	Started    time.Time `json:"started,omitzero"`
	Seconds    float64   `json:"seconds"`
	PeakMemory int64     `json:"peakMemory"`
	LogBytes   int64     `json:"logBytes"`
}

// lastAttempts gives the last few, and an earlier one if it has the number that a link asks for.
func lastAttempts(attempts []*messages.Attempt, few int, number int64) []*messages.Attempt {
	first := max(0, len(attempts)-few)
	for _, earlier := range attempts[:first] {
		if int64(earlier.Number) == number {
			return append([]*messages.Attempt{earlier}, attempts[first:]...)
		}
	}
	return attempts[first:]
}

// describeJob gives a job with the last few of its attempts.
func describeJob(c call, from *messages.Job, attempts int) *job {
	now := c.now()
	j := &job{
		Key: key(from.Step), Step: terminal.Text(from.Step), Index: from.Index, State: from.State.Word(),
		Error: terminal.Lines(from.Error), Tries: report.Tries(from), Attempts: []attempt{},
		Reused: from.Reused, Why: cell(report.WhyItRan(from)),
		Standing: standingOf(from, now), Meanwhile: terminal.Text(report.Meanwhile(from, now)),
	}
	words := make([]string, len(from.Params))
	for i, p := range from.Params {
		words[i] = terminal.Item(p.Value)
		if p.Name != strconv.Itoa(i+1) {
			words[i] = p.Name + "=" + words[i]
		}
	}
	j.Item = terminal.Text(terminal.ShortenMiddle(strings.Join(words, " "), maxItem))
	for _, a := range lastAttempts(from.Attempts, attempts, c.number("attempt")) {
		described := attempt{
			ID: a.Id, Number: a.Number, Worker: terminal.Text(a.Worker), Outcome: a.Outcome.Word(), ExitCode: a.ExitCode,
			Error: terminal.Lines(a.Error), PeakMemory: a.PeakMemory, LogBytes: a.LogBytes,
		}
		if a.StartedUnixNano != 0 {
			described.Started = time.Unix(0, a.StartedUnixNano)
			if a.EndedUnixNano != 0 {
				described.Seconds = time.Duration(a.EndedUnixNano - a.StartedUnixNano).Seconds()
			} else if !c.stopped {
				described.Seconds = now.Sub(described.Started).Seconds()
			}
		}
		j.Attempts = append(j.Attempts, described)
	}
	return j
}

// standingOf is a job's state, or the plainer word for it that its last attempt or its worker gives.
func standingOf(j *messages.Job, now time.Time) string {
	outcome := output.LastAttempt(j).GetOutcome()
	switch {
	case j.Reused:
		return "reused"
	case j.Fetching != nil:
		return "fetching"
	case j.Parked:
		return "parked"
	case j.StartsAt != nil && j.StartsAt.AsTime().After(now):
		return "delayed"
	case j.State == messages.State_STATE_FAILED && (outcome == messages.Outcome_OUTCOME_OUT_OF_MEMORY || outcome == messages.Outcome_OUTCOME_TIMED_OUT):
		return outcome.Word()
	}
	return j.State.Word()
}
