package records_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/actors/internal/records"
)

func TestAPageOfPlacedJobsDoesNotSupersedeItsStep(t *testing.T) {
	var writes records.Writes
	putRuns(&writes, 1, records.JobID{Index: 1})
	want := slices.Clone(writes)
	writes.DropSuperseded()
	require.Equal(t, want, writes)
}

func TestOnlyTheLastWriteOfARecordThatEveryChangeWritesIsKept(t *testing.T) {
	var writes, want records.Writes
	for _, key := range []records.Key{records.Cluster(), records.Status(1), records.Step(1, 0)} {
		writes.Set(key, []byte("old"))
	}
	for _, key := range []records.Key{records.Spec(1), records.Step(1, 1), records.Step(1, 0), records.Status(2), records.Cluster()} {
		want.Set(key, []byte("new"))
	}
	want.Delete(records.Status(1))
	writes = append(writes, want...)
	writes.DropSuperseded()
	require.Equal(t, want, writes)
}
