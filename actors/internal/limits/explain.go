package limits

import (
	"fmt"
	"strings"
	"time"
)

// Explain names the gates that have no room for the line, with their numbers, or gives "" if all have.
func (l *Line) Explain() string {
	var reasons []string
	for _, g := range l.gates {
		if g.room(l) <= 0 {
			reasons = append(reasons, g.explain(l))
		}
	}
	if len(reasons) == 0 {
		return ""
	}
	return "waits for " + strings.Join(reasons, "; and for ")
}

func (g *gate) explain(l *Line) string {
	text := fmt.Sprintf("the %s %q of %s: ", g.Kind(), g.Name, g.Amount())
	if g.Rate {
		text += fmt.Sprintf("%d started", g.window.total)
	} else {
		text += fmt.Sprintf("%d running", g.taken)
	}
	if g.Rate && g.taken > 0 {
		text += fmt.Sprintf(", %d about to", g.taken)
	}
	if g.claimant != nil && g.claimant != l {
		text += ", and one place is kept for a job that was passed over"
	}
	if at, found := g.window.nth(1 - g.room(l)); found {
		text += ", so the next may start at " + at.Add(g.Per).UTC().Format(time.DateTime+" MST")
	}
	return text
}
