package programs_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/actors/internal/placement"
	"github.com/muster/muster/actors/internal/programs"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

var (
	worker = &messages.WorkerInfo{Capacity: &messages.Resources{MilliCpus: 1000, Memory: 10, GpuIds: []string{"0", "1"}}}
	start  = time.Unix(1000, 0)
)

func room(memory int64, gpus ...string) *messages.Resources {
	return &messages.Resources{Memory: memory, MilliGpus: 1000 * int64(len(gpus)), GpuIds: gpus}
}

func idle(l *programs.Ledger, job *wire.Assignment) *programs.Program {
	p := l.Add(job, 0)
	l.Release(p, start)
	return p
}

func TestOnlyTheProgramsInAJobsWayEndAndItWaitsUntilTheyAreGone(t *testing.T) {
	var l programs.Ledger
	var used placement.Usage
	idle(&l, &wire.Assignment{Resources: room(0)})
	oldest := idle(&l, &wire.Assignment{Resources: room(3, "0")})
	idle(&l, &wire.Assignment{Resources: room(3)})
	onItsGPU := idle(&l, &wire.Assignment{Resources: room(3, "1")})
	require.True(t, l.MakeRoom(worker, &used, room(1)))

	require.False(t, l.MakeRoom(worker, &used, room(4, "1")))
	require.Equal(t, []*programs.Program{onItsGPU}, l.Due())
	require.False(t, l.MakeRoom(worker, &used, room(4, "1")))
	require.Empty(t, l.Due())
	l.Gone(onItsGPU)
	require.True(t, l.MakeRoom(worker, &used, room(4, "1")))

	used.Add(room(4, "1"), 1)
	require.False(t, l.MakeRoom(worker, &used, room(1)))
	require.Equal(t, []*programs.Program{oldest}, l.Due())
}

func TestAProgramEndsWithItsWorkflowOnceItHasNoJob(t *testing.T) {
	var l programs.Ledger
	job := &wire.Assignment{Workflow: 7, Program: []byte("own")}
	first, second := idle(&l, job), idle(&l, job)
	idle(&l, &wire.Assignment{Workflow: 7, Program: []byte("shared"), ProgramIsShared: true})
	require.Same(t, second, l.Take(job))
	l.EndWorkflow(7)
	require.Equal(t, []*programs.Program{first}, l.Due())
	l.Release(second, start)
	require.Equal(t, []*programs.Program{second}, l.Due())
	require.Nil(t, l.Take(job))
}

func TestProgramsThatWorkedAtOnceAreNotTooManyUntilTheyAreOld(t *testing.T) {
	var l programs.Ledger
	var all []*programs.Program
	for range 50 {
		all = append(all, l.Add(&wire.Assignment{}, 0))
	}
	for _, p := range all {
		l.Release(p, start)
	}
	due := l.Expire(start, worker)
	require.Equal(t, start.Add(messages.ProgramIdleTime), due)
	require.Empty(t, l.Due())
	require.Zero(t, l.Expire(due, worker))
	require.Equal(t, all, l.Due())
}
