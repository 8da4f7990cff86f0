package failure

import "strings"

// StageAdvice ends the error of a job that is not staged, and whose worker lacks its directory.
const StageAdvice = "; if the workers do not share your disk, use --stage"

// WithClause adds a clause to what an error states, and keeps its advice at the end.
func WithClause(text, clause string) string {
	if fact, advised := strings.CutSuffix(text, StageAdvice); advised {
		return fact + clause + StageAdvice
	}
	return text + clause
}
