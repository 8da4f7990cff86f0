package report

import (
	"fmt"

	"github.com/muster/muster/cmd/muster/internal/terminal"
	"github.com/muster/muster/cmd/muster/internal/units"
	"github.com/muster/muster/messages"
)

// describeFetching says how far a staged job's inputs have come.
func describeFetching(fetching *messages.Progress) string {
	switch {
	case fetching.Note != "":
		return fetching.Note
	case fetching.Total == 0:
		return "fetching"
	}
	return "fetching " + bytesOf(fetching.Done, fetching.Total)
}

func bytesOf(done, total int64) string {
	return units.FormatSize(done) + " of " + units.FormatSize(total)
}

// fetchingLines has a line for each step with jobs that wait for their inputs.
func fetchingLines(steps []*messages.StepStatus) (lines []string) {
	for _, step := range steps {
		f := step.Fetching
		if f == nil {
			continue
		}
		line := fmt.Sprintf("Fetching:   the inputs of %s of step %s", terminal.Count(f.Jobs, "job"), step.Name)
		if f.TotalBytes > 0 {
			line += ", " + bytesOf(f.DoneBytes, f.TotalBytes)
		}
		if f.WaitingForRoom > 0 {
			line += fmt.Sprintf(" (%s waiting for room)", number(f.WaitingForRoom))
		}
		lines = append(lines, line)
	}
	return lines
}

type fetchesJSON struct {
	Jobs           int64 `json:"jobs"`
	DoneBytes      int64 `json:"done_bytes"`
	TotalBytes     int64 `json:"total_bytes"`
	WaitingForRoom int64 `json:"waiting_for_room"`
}

func shapeFetches(f *messages.Fetches) *fetchesJSON {
	if f == nil {
		return nil
	}
	return &fetchesJSON{f.Jobs, f.DoneBytes, f.TotalBytes, f.WaitingForRoom}
}

type jobFetchingJSON struct {
	DoneBytes      int64 `json:"done_bytes"`
	TotalBytes     int64 `json:"total_bytes"`
	WaitingForRoom bool  `json:"waiting_for_room"`
}

// shapeJobFetching relies on a worker giving a note only while it has no room for the inputs.
func shapeJobFetching(fetching *messages.Progress) *jobFetchingJSON {
	if fetching == nil {
		return nil
	}
	return &jobFetchingJSON{fetching.Done, fetching.Total, fetching.Note != ""}
}
