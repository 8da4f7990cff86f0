package report

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/messages"
)

func TestCellsCarryNoFormula(t *testing.T) {
	for _, cell := range []string{"=1+2", "+cmd", "-2+3", "@SUM(A1)", "\t=1", " =1", "\r=1", "-", "-Inf", "-0x1p2", "＝1"} {
		require.Equal(t, "'"+cell, inert(cell))
	}
	for _, cell := range []string{"", "-1", "-1.5e-3", "+7", "a=b", "a-b"} {
		require.Equal(t, cell, inert(cell))
	}
}

func TestParameterColumnsCollideWithNothing(t *testing.T) {
	steps := []*messages.Step{
		{Each: &messages.Each{Sources: []*messages.Source{{Columns: []string{"param_state", "state"}}, {}}}},
		{Each: &messages.Each{From: "first"}},
	}
	jobs := []*messages.Job{
		{Step: "first", Index: 1, Params: []*messages.Param{{Name: "param_state", Value: "a"}, {Name: "state", Value: "b"}, {Name: "3", Value: "c"}}},
		{Step: "second", Index: 1, Params: []*messages.Param{{Name: "1", Value: "d"}}},
	}
	var out strings.Builder
	require.NoError(t, JobsCSV(&out, &messages.Workflow{Steps: steps}, Each(jobs), false))
	require.Regexp(t, `^step,index,param_state,param_param_state,3,1,state,.*\nfirst,1,a,b,c,,.*\nsecond,1,,,,d,`, out.String())
}

func TestWhatIsUnknownOfAnAttemptIsNullInJSON(t *testing.T) {
	job := &messages.Job{Step: "fit", Index: 1, State: messages.State_STATE_SUCCEEDED, Attempts: []*messages.Attempt{
		{Number: 1, Worker: "w1", Outcome: messages.Outcome_OUTCOME_LOST, Error: "offline"},
		{Number: 2, Worker: "w2", Outcome: messages.Outcome_OUTCOME_SUCCEEDED, ExitCode: new(int32), PeakMemory: 4096, CpuNanos: 15e8, EndedUnixNano: 1e9},
	}}
	var out strings.Builder
	require.NoError(t, JSONLines(&out, Each([]*messages.Job{job}), ShapeJob))
	require.JSONEq(t, `{"step":"fit","index":1,"state":"succeeded","params":{},"error":"","reused":false,"why":"","attempts":[
		{"number":1,"worker":"w1","outcome":"lost","exit_code":null,"peak_memory_bytes":null,"log_bytes":null,
			"candidate":0,"error":"offline","stderr_tail":"","leftovers":[],"why":"","notices":[],"cpu_seconds":null},
		{"number":2,"worker":"w2","outcome":"succeeded","exit_code":0,"peak_memory_bytes":4096,"log_bytes":0,
			"candidate":0,"error":"","stderr_tail":"","leftovers":[],"why":"","notices":[],"cpu_seconds":1.5,"ended_at":"1970-01-01T00:00:01Z"}]}`, out.String())
}

func TestAnItemThatIsDataShowsAsItsSize(t *testing.T) {
	jobWith := func(value string) *messages.Job {
		return &messages.Job{Params: []*messages.Param{{Name: "1", Value: value}}}
	}
	require.Equal(t, "(16 bytes)", item(jobWith("\x80\x05\x95\x05\x00\x00\x00\x00\x00\x00\x00K\x01\x85\x94.")))
	require.Equal(t, "caf\xe9.txt", item(jobWith("caf\xe9.txt")))
}
