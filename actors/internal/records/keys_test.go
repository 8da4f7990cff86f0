package records_test

import (
	"bytes"
	"cmp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/muster/muster/actors/internal/records"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// Stored directories and backups hold these bytes, so no line here may change.
func TestTheKeysOfFormat1KeepTheirBytes(t *testing.T) {
	const (
		id       = "\x00\x00\x00\x00\x00\x00\x01\x02"
		inverted = "\xff\xff\xff\xff\xff\xff\xfe\xfd"
		step     = "\x00\x00\x00\x03"
		index    = "\x00\x00\x04\x05"
	)
	job := records.JobID{Step: 3, Index: 0x405}
	var rows, attempts, keyed records.Writes
	rows.PutRows("up", 0x101, 1, []string{"a", "b"})
	attempts.MoveAttemptsOut(0x102, job, &wire.JobRecord{Attempts: []*messages.Attempt{{Id: 1}, {Id: 2}, {Id: 3}, {Id: 4}, {Id: 5}}})
	keyed.SetKeyed("key", []byte("digest"), 0x102)
	require.Equal(t, "digest"+id, string(keyed[0].Value))

	for want, got := range map[string]records.Key{
		"c":                     records.Cluster(),
		"hname":                 records.Worker("name"),
		"w" + id:                records.Status(0x102),
		"d" + id:                records.Spec(0x102),
		"l" + id:                records.Live(0x102),
		"s" + id + step:         records.Step(0x102, 3),
		"o" + id + step + index: records.OpenJob(0x102, job),
		"j" + id + step + index: records.DoneJob(0x102, job),
		"p" + id + step + index: records.Checkpoint(0x102, job),

		"p" + id + step + index + "\x00\x00\x00\x01":             attempts[0].Key,
		"p" + id + step + "\x00\x00\x00\x00\x00\x00\x00\x06name": records.Bar(0x102, 3, 6, "name"),
		"f" + id + "\x00\x00\x00\x00" + index:                    records.Finished(0x102, 0x405),
		"e\x00\x00\x00\x00" + index + id:                         records.Ended(time.UnixMilli(0x405), 0x102),

		"kkey":                       keyed[0].Key,
		"nname\x00" + inverted:       records.Named("name", 0x102),
		"bme\x00" + inverted:         records.By("me", 0x102),
		"uup":                        records.Upload("up"),
		"rup\x00" + id:               rows[0].Key,
		"r\x01" + id + step + "\x00": records.Table(records.FromTable(0x102, 3)),
		"t" + id + "up":              records.Owned(0x102, "up"),
		"xj" + id:                    records.Doomed(records.DoneJobs(0x102)),
	} {
		require.Equal(t, want, string(got))
	}
}

// number often repeats a value, and often lies where a byte carries over.
func number(most int64) *rapid.Generator[int64] {
	return rapid.OneOf(rapid.Int64Range(255, 256), rapid.Int64Range(1, most))
}

func TestKeysSortAsTheirValuesDo(t *testing.T) {
	drawJob := func(t *rapid.T) records.JobID {
		return records.JobID{Step: int(number(messages.MaxSteps).Draw(t, "step")), Index: number(messages.MaxJobs).Draw(t, "index")}
	}
	rapid.Check(t, func(t *rapid.T) {
		a, b := number(1<<62).Draw(t, "a"), number(1<<62).Draw(t, "b")
		byID := cmp.Compare(a, b)
		for _, key := range []func(int64) records.Key{records.Status, records.Spec, records.Live} {
			require.Equal(t, byID, bytes.Compare(key(a), key(b)))
			require.Equal(t, a, records.LastID(key(a)))
		}

		jobA, jobB := drawJob(t), drawJob(t)
		byStep := cmp.Or(byID, cmp.Compare(jobA.Step, jobB.Step))
		require.Equal(t, byStep, bytes.Compare(records.Step(a, jobA.Step), records.Step(b, jobB.Step)))
		for _, key := range []func(int64, records.JobID) records.Key{records.OpenJob, records.DoneJob, records.Checkpoint} {
			require.Equal(t, cmp.Or(byStep, cmp.Compare(jobA.Index, jobB.Index)), bytes.Compare(key(a, jobA), key(b, jobB)))
			require.Equal(t, jobA, records.JobOf(key(a, jobA)))
		}

		m, n := number(1<<45).Draw(t, "m"), number(1<<45).Draw(t, "n")
		require.Equal(t, cmp.Or(byID, cmp.Compare(m, n)), bytes.Compare(records.Finished(a, m), records.Finished(b, n)))
		require.Equal(t, cmp.Or(cmp.Compare(m, n), byID), bytes.Compare(records.Ended(time.UnixMilli(m), a), records.Ended(time.UnixMilli(n), b)))

		names := rapid.StringMatching(`[ab]{0,2}`)
		x, y := names.Draw(t, "x"), names.Draw(t, "y")
		for _, key := range []func(string, int64) records.Key{records.Named, records.By} {
			require.Equal(t, cmp.Or(strings.Compare(x, y), -byID), bytes.Compare(key(x, a), key(y, b)), "the latest comes first")
		}
	})
}

func TestAPrefixAndItsEndEncloseExactlyItsKeys(t *testing.T) {
	keys := [][]byte{{'a'}, {'b'}}
	for i := 0; len(keys[i]) < 4; i++ {
		for _, last := range []byte{0, 0xfe, 0xff} {
			keys = append(keys, append(bytes.Clone(keys[i]), last))
		}
	}
	for _, prefix := range keys {
		end := records.Key(prefix).End()
		for _, key := range keys {
			enclosed := bytes.Compare(prefix, key) <= 0 && bytes.Compare(key, end) < 0
			require.Equal(t, bytes.HasPrefix(key, prefix), enclosed, "prefix %q, key %q", prefix, key)
		}
	}
}
