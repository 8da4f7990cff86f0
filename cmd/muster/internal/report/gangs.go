package report

import (
	"fmt"
	"strings"

	"github.com/muster/muster/cmd/muster/internal/terminal"
	"github.com/muster/muster/messages"
)

type gangJSON struct {
	Size       int64  `json:"size"`
	Phase      string `json:"phase"`
	Generation int32  `json:"generation"`
	Restarts   int32  `json:"restarts"`
	Cause      string `json:"cause"`
	CauseRank  *int32 `json:"cause_rank"`
}

// shapeGang gives nil for a step that is no gang.
func shapeGang(step *messages.StepStatus) *gangJSON {
	g := step.Gang
	if g == nil {
		return nil
	}
	shaped := &gangJSON{Size: step.Counts.Total(), Generation: g.Generation, Restarts: g.Restarts, Cause: g.Cause}
	if step.State == messages.State_STATE_RUNNING {
		shaped.Phase = strings.ToLower(strings.TrimPrefix(g.Phase.String(), "PHASE_"))
	}
	if g.Cause != "" {
		shaped.CauseRank = &g.CauseRank
	}
	return shaped
}

// gangs gives a paragraph for each step that is a gang.
func gangs(steps []*messages.StepStatus) string {
	var lines []string
	for _, step := range steps {
		if step.Gang == nil {
			continue
		}
		lines = append(lines, "", fmt.Sprintf("Gang %s: %s", step.Name, GangStanding(step)))
		if step.Gang.Cause != "" {
			lines = append(lines, "  first cause: "+step.Gang.Cause)
		}
	}
	return asText(lines)
}

// GangStanding sums up a step that is a gang, as in "4 members, generation 2, 1 restart used, running".
func GangStanding(step *messages.StepStatus) string {
	g := shapeGang(step)
	facts := []string{terminal.Count(g.Size, "member"), "not started"}
	if g.Generation > 0 {
		facts[1] = fmt.Sprintf("generation %d", g.Generation)
	}
	if g.Restarts > 0 {
		facts = append(facts, terminal.Count(int64(g.Restarts), "restart")+" used")
	}
	if g.Phase != "" {
		facts = append(facts, g.Phase)
	}
	return strings.Join(facts, ", ")
}
