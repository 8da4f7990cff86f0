package report

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/muster/muster/messages"
)

func TestManyReasonsTakeALineForEachStep(t *testing.T) {
	var reasons Reasons
	ran := func(step string, whys ...string) {
		job := &messages.Job{Step: step, State: messages.State_STATE_SUCCEEDED}
		for _, why := range whys {
			job.Attempts = append(job.Attempts, &messages.Attempt{Why: why})
		}
		reasons.Add(job)
	}
	for i := range 1000 {
		ran("split", fmt.Sprintf("%03d.txt changed", i))
		ran("split", "words.sh changed")
		ran("count", "count.py changed", "its output is missing")
		ran("tidy", "")
	}
	assert.Equal(t, []string{
		"2,000 jobs of step split ran: words.sh changed (1,000 jobs); 000.txt changed; and 999 more",
		"1,000 jobs of step count ran: count.py changed",
	}, reasons.Lines(true))
}

func TestAJobThatWasRedoneSaysWhyItRanAgain(t *testing.T) {
	job := &messages.Job{Attempts: []*messages.Attempt{
		{Why: "report is missing", Outcome: messages.Outcome_OUTCOME_SUCCEEDED},
		{Why: "a changed", Outcome: messages.Outcome_OUTCOME_FAILED},
		{Why: "report is missing", Outcome: messages.Outcome_OUTCOME_SUCCEEDED},
	}}
	assert.Equal(t, "a changed", WhyItRan(job))
}
