package gang

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/muster/muster/messages"
)

func TestUnderTorchrunEachLocalRankNamesAVisibleDevice(t *testing.T) {
	on := func(worker string, milli int64, ids ...string) seat {
		return seat{worker, &messages.Resources{MilliGpus: milli, GpuIds: ids}}
	}
	for name, c := range map[string]struct {
		seats []seat
		want  []string
	}{
		"cards in the order of ranks": {
			[]seat{on("b", 1000, "3"), on("a", 1000, "0"), on("b", 1000, "1")},
			[]string{"group 0/2 local 0/2 [3 1]", "group 1/2 local 0/1 [0]", "group 0/2 local 1/2 [3 1]"},
		},
		"a master with no GPU": {
			[]seat{on("a", 0), on("a", 1000, "0"), on("a", 1000, "1")},
			[]string{"group 0/2 local 0/1 []", "group 1/2 local 0/2 [0 1]", "group 1/2 local 1/2 [0 1]"},
		},
		"halves of a card": {
			[]seat{on("a", 500, "0"), on("a", 500, "0")},
			[]string{"group 0/2 local 0/1 [0]", "group 1/2 local 0/1 [0]"},
		},
		"MIG instances": {
			[]seat{on("a", 1000, "MIG-x"), on("a", 1000, "MIG-y")},
			[]string{"group 0/2 local 0/1 [MIG-x]", "group 1/2 local 0/1 [MIG-y]"},
		},
	} {
		var got []string
		for _, m := range memberships(c.seats, true) {
			got = append(got, fmt.Sprintf("group %d/%d local %d/%d %v", m.GroupRank, m.GroupCount, m.LocalRank, m.LocalSize, m.GpuIds))
		}
		assert.Equal(t, c.want, got, name)
	}
}
