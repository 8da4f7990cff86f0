package placement_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/messages"
)

func gang(size int32, cpus float64) *messages.Step {
	spec := command(cpus)
	spec.Gang = &messages.Gang{Size: size}
	return spec
}

// asFunctions makes a gang one whose members outlive the loss of another.
func asFunctions(spec *messages.Step) *messages.Step {
	spec.Run, spec.Function = nil, "f"
	spec.Each = &messages.Each{Sources: []*messages.Source{{Values: make([]string, spec.Gang.Size-1)}}}
	return spec
}

func withFunction(w *worker) { w.Info.Functions = []string{"f"} }

func TestAGangTakesNoPlaceUntilItsMasterFitsToo(t *testing.T) { // G1
	d := newDriver(t)
	a := d.join("a", 3)
	spec := gang(3, 1)
	spec.Gang.Master = &messages.Candidate{Needs: &messages.Needs{Cpus: new(4.0)}}
	d.submitGang(spec)
	require.Empty(t, d.settle())
	require.Zero(t, d.status(a).Running)

	b := d.join("b", 4)
	members := d.settle()
	require.Len(t, members, 3)
	for _, j := range members {
		require.Equal(t, j.index == 1, j.worker == b)
		require.Equal(t, j.index == 1, j.resources.MilliCpus == 4000)
	}
}

func TestTwoGangsThatDoNotFitTogetherRunInTurn(t *testing.T) { // G1
	d := newDriver(t)
	d.join("a", 2)
	d.join("b", 2)
	older, younger := d.submitGang(gang(3, 1)), d.submitGang(gang(3, 1))
	require.Equal(t, d.settle(), d.jobsOf(older))
	d.finish(d.running...)
	d.settle()
	require.Len(t, d.jobsOf(younger), 3)
}

func TestARecoveringGangKeepsItsPlacesForAWhile(t *testing.T) {
	d := newDriver(t)
	d.join("a", 1)
	b := d.join("b", 1)
	d.submitGang(gang(2, 1))
	d.settle()
	d.lose(b)
	other := d.submit(1, command(1))
	require.Empty(t, d.settle())
	d.wait(time.Minute)
	require.Same(t, other, d.next().step)
}

func TestTheYoungerOfTwoHalfPlacedGangsLetsGo(t *testing.T) { // G1
	d := newDriver(t)
	for _, name := range []string{"a", "b", "c", "d"} {
		d.join(name, 1, withFunction)
	}
	older, younger := d.submitGang(asFunctions(gang(2, 1))), d.submitGang(asFunctions(gang(2, 1)))
	d.settle()
	survivor := d.jobsOf(older)[0]
	d.lose(d.jobsOf(older)[1].worker)
	d.lose(d.jobsOf(younger)[1].worker)
	replacement := d.next()
	require.Equal(t, []*job{survivor, replacement}, d.running)
}
