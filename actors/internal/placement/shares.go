package placement

import (
	"cmp"
	"math"

	"github.com/muster/muster/actors/internal/limits"
)

// Under fair sharing the workflow that holds the least for its weight goes first. When the pool is divided among users, the
// user who holds the least goes first, and that order applies only among one user's workflows.
//
// A user's rank changes with each job of any of their workflows. So that those need not all be moved, users share no class:
// each has an index, whose order does not depend on their rank. A choice costs one more comparison for each user who waits.

// Share is what a workflow's part of the pool depends on.
type Share struct {
	// Weight is one if it is zero.
	Weight float64
	User   string
}

// standing is how a workflow or a user ranks. Under fair sharing major is how much it holds, and minor its last turn. Under
// first-come sharing only minor is set, to the arrival of its oldest waiting job.
type standing struct {
	major int64
	minor uint64
}

func (s standing) compare(other standing) int {
	return cmp.Or(cmp.Compare(s.major, other.major), cmp.Compare(s.minor, other.minor))
}

// user is a submitter who has jobs waiting or placed. There are none unless the pool is divided among them.
type user struct {
	name  string
	flows int
	standing
	// classes holds those that the user's workflows share.
	classes index
	// lines holds the user's lines for limits and rates, as far as their ranks follow the user's.
	lines []*line
}

// unitWeight is a weight of one, as a flow keeps it. Whole numbers make equal shares compare as equal.
const unitWeight = 1000

func (s Share) thousandths() int64 {
	return max(1, int64(math.Round(cmp.Or(s.Weight, 1)*unitWeight)))
}

// Admit gives the share of a workflow whose attempts are about to be adopted. There must be at least one.
func (p *Pool) Admit(workflow int64, share Share) { p.flow(workflow, share) }

// flow finds a workflow's flow, or makes it with this share.
func (p *Pool) flow(workflow int64, share Share) *flow {
	f := p.flows[workflow]
	if f != nil {
		return f
	}
	f = &flow{id: workflow, weight: share.thousandths()}
	p.flows[workflow] = f
	p.countWeighted(f, 1)
	// The flow has no user yet, so a submit does not cost its user their turn.
	p.reweigh(f, 0)
	if p.settings.ByUser {
		f.user = p.users[share.User]
		if f.user == nil {
			f.user = &user{name: share.User, standing: f.standing}
			p.users[share.User] = f.user
		}
		f.user.flows++
	}
	return f
}

func (p *Pool) dropFlow(f *flow) {
	delete(p.flows, f.id)
	p.countWeighted(f, -1)
	if u := f.user; u != nil {
		u.flows--
		if u.flows == 0 {
			delete(p.users, u.name)
		}
	}
}

// setWeight has nothing to do for a workflow that is not in the pool, since its next offer brings its weight along.
func (p *Pool) setWeight(workflow int64, share Share) {
	if f := p.flows[workflow]; f != nil && !p.settings.FIFO {
		p.countWeighted(f, -1)
		f.weight = share.thousandths()
		p.countWeighted(f, 1)
		f.major = f.weighed()
		p.rerank(f)
	}
}

func (p *Pool) countWeighted(f *flow, sign int) {
	if f.weight != unitWeight {
		p.weighted += sign
	}
}

// weighed is what the flow holds for its weight. It is scaled up so that the largest weight still counts the smallest job.
func (f *flow) weighed() int64 { return f.held * unitWeight * unitWeight / f.weight }

// takeTurn sends a flow and its user behind the others that hold as much, after what they hold has changed by so much.
func (p *Pool) takeTurn(f *flow, by int64) {
	p.turn++
	f.standing = standing{f.weighed(), p.turn}
	if u := f.user; u != nil {
		u.standing = standing{u.major + by, p.turn}
	}
}

// regainTurn gives a flow and its user an earlier turn back, as far as they have no job running.
func (p *Pool) regainTurn(f *flow, turn uint64) {
	if f.held > 0 {
		return
	}
	f.minor = min(f.minor, turn)
	if u := f.user; u != nil && u.major == 0 {
		u.minor = min(u.minor, turn)
	}
	p.rerank(f)
}

func (f *flow) compare(other *flow) int {
	if f.user != other.user {
		return cmp.Or(f.user.compare(other.user.standing), cmp.Compare(f.user.name, other.user.name))
	}
	return cmp.Or(f.standing.compare(other.standing), cmp.Compare(f.id, other.id))
}

// holdsLessThan is compare without regard to whose turn it is.
func (f *flow) holdsLessThan(other *flow) bool {
	if f.user != other.user {
		return f.user.major < other.user.major
	}
	return f.major < other.major
}

// rankInLine is the rank among those who wait for a limit or a rate. One that does not follow every change counts as holding
// nothing.
func (s standing) rankInLine(follows bool) limits.Rank {
	if !follows {
		return limits.Rank{Turn: s.minor}
	}
	return limits.Rank{Held: s.major, Turn: s.minor}
}
