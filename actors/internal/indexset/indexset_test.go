package indexset_test

import (
	"flag"
	"log"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/muster/muster/actors/internal/indexset"
)

// TestMain makes every run try the same cases. To look for new ones, pass -rapid.seed=0 and a large -rapid.checks.
func TestMain(m *testing.M) {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			log.Fatal(err)
		}
	}
	m.Run()
}

// model has a flag for each index.
type model [60]bool

func (m *model) within(bounds indexset.Span) (spans []indexset.Span) {
	for index := bounds.First; index <= bounds.Last; index++ {
		switch last := len(spans) - 1; {
		case !m[index]:
		case last >= 0 && spans[last].Last == index-1:
			spans[last].Last = index
		default:
			spans = append(spans, indexset.One(index))
		}
	}
	return spans
}

// anySpan is sometimes empty.
func anySpan(t *rapid.T) indexset.Span {
	first := rapid.Int64Range(2, 45).Draw(t, "first")
	return indexset.Span{First: first, Last: first + rapid.Int64Range(-2, 12).Draw(t, "more")}
}

func requireAsModel(t *rapid.T, want *model, set *indexset.Set) {
	var size int64
	for index, member := range want {
		require.Equal(t, member, set.Has(int64(index)))
		if member {
			size++
		}
	}
	require.Equal(t, size, set.Len())
	bounds := anySpan(t)
	require.Equal(t, want.within(bounds), slices.Collect(set.Within(bounds)))
	var opposite model
	for index, member := range want {
		opposite[index] = !member
	}
	require.Equal(t, opposite.within(bounds), slices.Collect(set.Gaps(bounds)))
	require.Equal(t, len(opposite.within(bounds)) == 0, set.HasAll(bounds))
	rest := want.within(indexset.Span{First: bounds.First, Last: int64(len(want) - 1)})
	next, found := set.Next(bounds.First)
	require.Equal(t, len(rest) > 0, found)
	if found {
		require.Equal(t, rest[0], next)
	}
}

func TestASetHoldsWhatAListOfFlagsWould(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var set, other indexset.Set
		var flags, otherFlags model
		change := func(apply func(indexset.Span), flag func(index int64)) func(*rapid.T) {
			return func(t *rapid.T) {
				span := anySpan(t)
				apply(span)
				for index := span.First; index <= span.Last; index++ {
					flag(index)
				}
			}
		}
		t.Repeat(map[string]func(*rapid.T){
			"add":    change(set.Add, func(index int64) { flags[index] = true }),
			"remove": change(set.Remove, func(index int64) { flags[index] = false }),
			"move": change(func(span indexset.Span) { set.MoveTo(&other, span) }, func(index int64) {
				otherFlags[index] = otherFlags[index] || flags[index]
				flags[index] = false
			}),
			"": func(t *rapid.T) {
				requireAsModel(t, &flags, &set)
				requireAsModel(t, &otherFlags, &other)
			},
		})
	})
}

func TestGapsThatAreFilledLeaveOneSpan(t *testing.T) {
	all := indexset.Span{First: 1, Last: 1 << 40}
	var set indexset.Set
	set.Add(all)
	const gaps = 10_000
	for i := range int64(gaps) {
		set.Remove(indexset.One(2 + i*7919%gaps*2))
	}
	require.Len(t, slices.Collect(set.Within(all)), gaps+1)
	for i := range int64(gaps) {
		set.Add(indexset.One(2 + i*2))
	}
	require.Equal(t, []indexset.Span{all}, slices.Collect(set.Within(all)))
	require.Equal(t, all.Len(), set.Len())
}
