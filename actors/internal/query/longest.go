package query

import (
	"cmp"
	"encoding/base64"
	"encoding/binary"
	"math"
	"slices"

	"github.com/muster/muster/actors/internal/records"
	"github.com/muster/muster/messages"
)

// maxLongestPage bounds a page in the order of time, and with it the page's token.
const maxLongestPage = 1000

// rank is a job's place in the order of time.
type rank struct {
	nanos int64
	records.JobID
}

func (r rank) compare(other rank) int {
	if r.nanos != other.nanos {
		return cmp.Compare(other.nanos, r.nanos)
	}
	return cmp.Or(cmp.Compare(r.Step, other.Step), cmp.Compare(r.Index, other.Index))
}

// ranking is a pass over all jobs that looks for the next page in the order of time. No index of times is stored, because
// that would cost each job a write. A pass that takes several calls travels in the page's token, so the server keeps nothing.
type ranking struct {
	untilUnixNano int64
	// after is the last job of the page before.
	after rank
	// at is the job from which the pass goes on, and best is the longest so far, in order.
	at   records.JobID
	best []rank
}

func (r *ranking) token() string {
	encoded := binary.AppendVarint(nil, r.untilUnixNano)
	for _, job := range append([]rank{r.after, {JobID: r.at}}, r.best...) {
		for _, n := range [...]int64{job.nanos, int64(job.Step), job.Index} {
			encoded = binary.AppendVarint(encoded, n)
		}
	}
	return base64.RawURLEncoding.EncodeToString(encoded)
}

func (s *search) rankingOf(token string) (*ranking, error) {
	if token == "" {
		r := &ranking{after: rank{math.MaxInt64, s.start()}, at: s.start()}
		if until := s.request.RunningUntil; until != nil {
			r.untilUnixNano = until.AsTime().UnixNano()
		}
		return r, nil
	}
	encoded, err := base64.RawURLEncoding.DecodeString(token)
	whole := err == nil
	next := func() int64 {
		n, size := binary.Varint(encoded)
		whole = whole && size > 0
		encoded = encoded[max(0, size):]
		return n
	}
	until := next()
	var jobs []rank
	for whole && len(encoded) > 0 {
		job := rank{next(), records.JobID{Step: int(next()), Index: next()}}
		jobs = append(jobs, job)
		inRange := job.Step >= s.firstStep && job.Step <= s.lastStep && job.Index >= 1 && job.Index <= messages.MaxJobs
		whole = whole && inRange && len(jobs) <= maxLongestPage+3
	}
	if !whole || len(jobs) < 2 {
		return nil, badToken(token)
	}
	return &ranking{untilUnixNano: until, after: jobs[0], at: jobs[1].JobID, best: jobs[2:]}, nil
}

// listLongest gives no job until it has looked at all, so that no page is ever out of order.
func (s *search) listLongest(page *jobsPage) (token string, err error) {
	r, err := s.rankingOf(s.request.PageToken)
	if err != nil {
		return "", err
	}
	s.sieve.Timed, s.sieve.UntilUnixNano = true, r.untilUnixNano
	page.most = min(page.most, maxLongestPage)
	// One job more than fits tells whether there is another page.
	keep := page.most + 1
	var ended bool
	r.at, ended, err = s.each(r.at, func(c candidate) (bool, error) {
		job := rank{c.nanos, records.JobID{Step: c.step.Number, Index: c.index}}
		if len(r.best) >= keep && job.compare(r.best[keep-1]) > 0 || job.compare(r.after) <= 0 {
			return true, nil
		}
		found, err := s.hasItem(c)
		if found {
			place, _ := slices.BinarySearchFunc(r.best, job, rank.compare)
			r.best = slices.Insert(r.best[:min(len(r.best), keep-1)], min(place, keep-1), job)
			s.sieve.Effort -= 3 + (len(r.best)-place)/32
		}
		return true, err
	})
	if err != nil || !ended {
		return r.token(), err
	}
	for _, job := range r.best {
		if page.isFull() {
			r.at, r.best = s.start(), nil
			return r.token(), nil
		}
		if err := s.addRanked(page, job.JobID); err != nil {
			return "", err
		}
		r.after = job
	}
	return "", nil
}

func (s *search) addRanked(page *jobsPage, job records.JobID) error {
	progress, err := records.StepRecordOf(s.view, s.ID, s.Plan, job.Step)
	// A step that has been redone since an earlier call may have fewer jobs.
	if err != nil || job.Index > progress.Counts.Total() {
		return err
	}
	return s.add(page, candidate{step: s.Plan.Steps[job.Step], jobs: records.JobsOf(s.view, s.ID, job.Step, progress), index: job.Index})
}
