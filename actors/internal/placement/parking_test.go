package placement_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// park takes a job out of the model, which knows only of what runs.
func (d *driver) park(j *job) {
	d.running = only(d.running, func(other *job) bool { return other != j })
	d.pool.Park(&wire.Parking{Attempt: j.attempt, Number: 1})
}

func (d *driver) wantRoom(j *job) {
	d.pool.Park(&wire.Parking{Attempt: j.attempt, Number: 1, WantsRoom: true})
}

// resumed gives the attempts that the next pass lets go on. It must place nothing.
func (d *driver) resumed() (attempts []uint64) {
	pass := d.pool.Pass(d.now)
	require.Empty(d.t, pass.Grants)
	for _, resume := range pass.Resumes {
		attempts = append(attempts, resume.Parking.Attempt)
	}
	return attempts
}

func TestParentsFromOneRunGoOnInOrderAsRoomAppears(t *testing.T) {
	d := newDriver(t)
	w := d.join("a", 3, func(w *worker) { w.Info.Functions = []string{"f"} })
	d.submit(3, function("f"))
	parents := d.settle()
	d.park(parents[0])
	d.park(parents[1])
	d.submit(5, command(1))
	children := d.settle()
	require.Len(t, children, 2)

	d.wantRoom(parents[1])
	d.wantRoom(parents[0])
	require.Empty(t, d.resumed())
	d.finish(children[0])
	require.Equal(t, []uint64{parents[1].attempt}, d.resumed())
	require.EqualValues(t, 3000, d.status(w).Used.MilliCpus)

	// One that is cancelled while it waits for room leaves the line.
	d.running = append(d.running, parents[0], parents[1])
	d.end(parents[0], messages.Outcome_OUTCOME_CANCELLED)
	d.finish(parents[1], parents[2])
	require.Len(t, d.settle(), 2)
	require.Zero(t, d.status(w).Parked)
	checkUsageIsExact(d)
}

func TestAStepStartsNoMoreJobsWhileTooManyAreParked(t *testing.T) {
	d := newDriver(t)
	d.join("a", 4, func(w *worker) { w.Info.Functions = []string{"f"} })
	d.submit(2*messages.MaxParkedOfStep, function("f"))
	var parents []*job
	for placed := d.settle(); len(placed) > 0; placed = d.settle() {
		for _, j := range placed {
			d.park(j)
		}
		parents = append(parents, placed...)
	}
	require.Len(t, parents, messages.MaxParkedOfStep)
	d.running = append(d.running, parents[0])
	d.finish(parents[0])
	require.NotEmpty(t, d.settle())
}
