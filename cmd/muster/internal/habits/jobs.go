package habits

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"

	"github.com/muster/muster/messages"
)

// manySlots is what -j 0 gives on one machine. Each slot costs a helper process, so there has to be a limit, and this one is
// about what GNU parallel reaches with the usual 1,024 open files.
const manySlots = 256

// Jobs is the value of -j. The zero value is a flag that was not given.
type Jobs struct {
	// Typed is the value as it was typed.
	Typed string

	form   form
	amount float64
}

type form int

const (
	exactly form = iota
	asManyAsPossible
	fewerThanCores
	percentOfCores
)

var jobsSyntax = regexp.MustCompile(`^([+-]?\d+|\d+(\.\d+)?%)$`)

// ParseJobs reads N, and GNU parallel's 0, +0, -N and N%. Scripts may rely on +N being N, as it has always been here.
func ParseJobs(text string) (Jobs, error) {
	amount, err := strconv.ParseFloat(strings.TrimSuffix(text, "%"), 64)
	jobs := Jobs{Typed: text, amount: math.Abs(amount)}
	switch {
	case err != nil || !jobsSyntax.MatchString(text) || jobs.amount > messages.MaxSlots:
		return Jobs{}, fmt.Errorf("it must be a whole number up to %d, a share of the cores such as 50%%, or the cores to leave free such as -1", messages.MaxSlots)
	case strings.HasSuffix(text, "%"):
		jobs.form = percentOfCores
	case text[0] == '-', text[0] == '+' && amount == 0:
		jobs.form = fewerThanCores
	case amount == 0:
		jobs.form = asManyAsPossible
	}
	return jobs, nil
}

// Surplus is the N of +N, which GNU parallel would add to the cores. For any other form it is zero.
func (j Jobs) Surplus() int {
	if !strings.HasPrefix(j.Typed, "+") {
		return 0
	}
	return int(j.amount)
}

// OnMachine gives the slots of a machine with these cores, or zero if -j was not given.
func (j Jobs) OnMachine(cores int) int32 {
	var slots float64
	switch j.form {
	case exactly:
		return int32(j.amount)
	case asManyAsPossible:
		slots = manySlots
	case fewerThanCores:
		slots = float64(cores) - j.amount
	case percentOfCores:
		slots = math.Ceil(float64(cores) * j.amount / 100)
	}
	return int32(min(max(slots, 1), messages.MaxSlots))
}

// OnCluster gives the most jobs at once, or zero for as many as fit. It refuses a form that counts cores, since this
// machine's say nothing of the workers'.
func (j Jobs) OnCluster() (int32, error) {
	switch {
	case j.form == exactly, j.form == asManyAsPossible:
		return int32(j.amount), nil
	case j.form == fewerThanCores && j.amount == 0, j.form == percentOfCores && j.amount == 100:
		return 0, nil
	}
	return 0, fmt.Errorf("-j %s counts the cores of one machine; on a cluster give -j a number of jobs, or --cpus what each needs, as in --cpus 0.5 for 200%%", j.Typed)
}
