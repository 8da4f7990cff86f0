package exception_test

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/actors/internal/exception"
	"github.com/muster/muster/actors/internal/indexset"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

func TestRangesSayWhatARuleForEachJobWould(t *testing.T) {
	const jobs = 30
	r := rand.New(rand.NewPCG(1, 1))
	var list exception.List
	var step exception.Rule
	var model [jobs + 1]exception.Rule
	for range 500 {
		var selected indexset.Set
		for range 3 {
			first := 1 + r.Int64N(jobs)
			selected.Add(indexset.Span{First: first, Last: min(jobs, first+r.Int64N(5))})
		}
		before := step
		change := func(rule exception.Rule) exception.Rule {
			return exception.Rule{Revival: rule.Revival, Rest: messages.State_STATE_CANCELLED, Cause: "no", Picked: true}
		}
		if r.IntN(2) == 0 {
			step.Revival++
			change = func(exception.Rule) exception.Rule { return step }
		}
		list = list.Rewrite(before, step, &selected, change)
		stored, whole := exception.Decode(list.Encode())
		require.True(t, whole)
		for index := int64(1); index <= jobs; index++ {
			if selected.Has(index) {
				model[index] = change(model[index])
			}
			require.Equal(t, model[index], stored.At(index, step).Rule)
		}
		require.LessOrEqual(t, len(list), jobs+1)
	}
}

func TestADamagedRecordIsNotDecoded(t *testing.T) {
	for _, record := range []*wire.ExceptionsRecord{nil, {Gaps: []uint32{1}}} {
		_, whole := exception.Decode(record)
		require.False(t, whole)
	}
}
