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
	require.NoError(t, JobsCSV(&out, steps, Each(jobs), false))
	require.Regexp(t, `^step,index,param_state,param_param_state,3,1,state,.*\nfirst,1,a,b,c,,.*\nsecond,1,,,,d,`, out.String())
}
