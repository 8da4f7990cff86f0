package server

import (
	"slices"
	"sync"

	"github.com/muster/muster/messages/feature"
)

// agreement decides, on the leader, when its actors may start to use a feature that no workflow asked for. Nobody waits
// for such a feature, so it is used only if every server answered when it was last asked. What a server announced before
// that does not count, because it may come back with the older release.
//
// A claim and a join exclude each other. Otherwise an older server could become a voter between the claim and its commit,
// and would then be sent no more state, which can cost the cluster its quorum.
type agreement struct {
	mu sync.Mutex
	// common holds the features that every server has, and claimed those that the actors have been allowed to use.
	common, claimed []string
	// joining counts the joins in progress. The list of servers does not show those yet.
	joining int
}

func inBoth(a, b []string) []string { return feature.Missing(a, feature.Missing(a, b)) }

// beginTerm forgets an earlier term, whose claims have by now either been committed or been lost.
func (a *agreement) beginTerm() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.common, a.claimed = nil, nil
}

// update replaces the common features. It calls find under its lock, so that no join can end in between.
func (a *agreement) update(find func() []string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	common := find()
	if a.joining > 0 {
		common = inBoth(common, a.common)
	}
	a.common = common
}

// claim reports whether the feature may be used. After it has said so, no server may join without the feature.
func (a *agreement) claim(name string) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	if slices.Contains(a.claimed, name) {
		return true
	}
	if !slices.Contains(a.common, name) {
		return false
	}
	a.claimed = append(a.claimed, name)
	return true
}

// beginJoin gives the features that a server must have to join, and lets no more be claimed that it lacks. Call end
// when it has joined or has failed to.
func (a *agreement) beginJoin(features []string) (claimed []string, end func()) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.joining++
	a.common = inBoth(a.common, features)
	return slices.Clone(a.claimed), func() {
		a.mu.Lock()
		defer a.mu.Unlock()
		a.joining--
	}
}
