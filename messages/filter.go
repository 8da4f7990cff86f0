package messages

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/protobuf/proto"
)

// Matches reports whether a workflow passes the request's filters. A server of the first release ignores all of them but
// Live, so a client applies them again.
func (r *ListWorkflowsRequest) Matches(w *WorkflowStatus) bool {
	if r.GetLive() && w.EndedAt != nil || r.GetName() != "" && !matchesName(r.Name, w.Name) {
		return false
	}
	if by := cmp.Or(w.Submitter, w.ScheduledBy); r.GetSubmitter() != "" && by != r.Submitter && !isUserOf(r.Submitter, by) {
		return false
	}
	if r.GetEnded() && w.EndedAt == nil || r.GetSearch() != "" && !isFoundBy(r.Search, w) {
		return false
	}
	if parent := r.GetParent(); parent != nil && !proto.Equal(parent, w.Parent) {
		return false
	}
	anyState := len(r.GetStates()) == 0 && !r.GetPaused()
	return anyState || r.Paused && w.Paused || slices.Contains(r.States, w.State)
}

func isFoundBy(search string, w *WorkflowStatus) bool {
	search = strings.ToLower(search)
	holds := func(text string) bool { return strings.Contains(strings.ToLower(text), search) }
	return holds(w.Name) || holds(cmp.Or(w.Submitter, w.ScheduledBy)) || strings.TrimPrefix(search, "#") == strconv.FormatInt(w.Id, 10)
}

func isUserOf(user, submitter string) bool {
	at := strings.LastIndexByte(submitter, '@')
	return at >= 0 && submitter[:at] == user
}

// matchesName does not use path.Match, because a name is no path, and often holds the other characters that are special there.
func matchesName(pattern, name string) bool {
	first, pattern, hasStar := strings.Cut(pattern, "*")
	rest, found := strings.CutPrefix(name, first)
	if !hasStar {
		return found && rest == ""
	}
	for found {
		part, more, hasStar := strings.Cut(pattern, "*")
		if !hasStar {
			return strings.HasSuffix(rest, part)
		}
		_, rest, found = strings.Cut(rest, part)
		pattern = more
	}
	return false
}
