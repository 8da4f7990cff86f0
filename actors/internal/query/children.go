package query

import (
	"fmt"
	"strings"

	"github.com/muster/muster/actors/internal/plan"
	"github.com/muster/muster/actors/internal/records"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// childrenNamed is the most children that one reason names.
const childrenNamed = 5

// addChildren adds a wait for each step whose running jobs have children that have not ended.
func addChildren(view records.View, workflow int64, p *plan.Plan, steps []*wire.StepRecord, response *messages.WhyResponse) {
	counts, named := map[string]int{}, map[string][]string{}
	records.EachLiveChild(view, workflow, func(child int64, step string) {
		counts[step]++
		if counts[step] <= childrenNamed {
			named[step] = append(named[step], fmt.Sprint(child))
		}
	})
	for i, step := range p.Steps {
		count, running := counts[step.Name], steps[i].Counts.GetRunning()
		if count == 0 || running == 0 || len(response.Waits) >= defaultPage {
			continue
		}
		reason := "has a child that has not ended: workflow "
		if count > 1 {
			reason = fmt.Sprintf("has %d children that have not ended: workflows ", count)
		}
		reason += strings.Join(named[step.Name], ", ")
		if count > childrenNamed {
			reason += fmt.Sprintf(" and %d more", count-childrenNamed)
		}
		response.Waits = append(response.Waits, &messages.Wait{Step: step.Name, Jobs: running, Reason: reason})
	}
}
