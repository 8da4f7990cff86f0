// Package results judges what a worker reports of an attempt, before the leader accepts it.
package results

import (
	"fmt"

	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// Check turns a result that no worker should send into a failure that says so.
func Check(result *wire.Result) *wire.Result {
	known := result.Outcome > messages.Outcome_OUTCOME_RUNNING && result.Outcome <= messages.Outcome_OUTCOME_OUT_OF_MEMORY
	succeeded := result.Outcome == messages.Outcome_OUTCOME_SUCCEEDED
	var fault string
	switch {
	case result.LostInCompany || result.LostParked:
		fault = "what only the leader can say of a loss"
	case !known || len(result.Value) > messages.MaxPackedValue:
		fault = fmt.Sprintf("outcome %d with a value of %d bytes", result.Outcome, len(result.Value))
	case len(result.Made) != 0 && len(result.Made) != wire.MadeBytes:
		fault = fmt.Sprintf("a sum of its outputs of %d bytes", len(result.Made))
	case result.Reused && (!succeeded || result.ExitCode != nil || result.LogBytes != 0):
		fault = "both that it was reused and that it ran or did not succeed"
	default:
		return result
	}
	return &wire.Result{Attempt: result.Attempt, Outcome: messages.Outcome_OUTCOME_FAILED, Error: "the worker reported " + fault + ", which is not valid"}
}
