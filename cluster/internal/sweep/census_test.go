package sweep_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/cluster/internal/sweep"
	"github.com/muster/muster/messages/wire"
)

const mib = 1 << 20

func file(name byte, size int64) sweep.File { return sweep.File{Hash: wire.Hash{name}, Size: size} }

func names(hashes []wire.Hash) (text string) {
	for _, hash := range hashes {
		text += string(hash[:1])
	}
	return text
}

func TestSpareFilesGoByTheirLastUseAndThenByTheirAge(t *testing.T) {
	var census sweep.Census
	for age, name := range []byte("nhlbadc") {
		census.Add(0, file(name, mib), int64(age))
	}
	census.Add(1, file('b', mib), 100)
	census.Need(wire.Hash{'n'})
	census.Hold(wire.Hash{'h'})
	var leases sweep.Leases
	for _, name := range []byte("cdl") {
		leases.Advance(time.Minute)
		leases.Use([]wire.Hash{{name}})
	}

	spare := census.Spare(&leases, leases.Now())
	require.Empty(t, spare.Excess(4*mib, 0), "what is needed, held or leased does not count towards the bound")
	require.Equal(t, "a", names(spare.Excess(4*mib-1, 0)))
	require.Equal(t, "abcd", names(spare.Excess(0, 0)))
	require.Equal(t, "a", names(spare.Excess(100*mib, 1)), "a full store frees a quarter")
	require.Equal(t, "abc", names(spare.Excess(100*mib, 2*mib+1)))
}

func TestEmptyFilesCountTowardsTheBound(t *testing.T) {
	var census sweep.Census
	census.Add(0, file('a', 0), 1)
	census.Add(0, file('b', 1), 2)
	require.Equal(t, "a", names(census.Spare(&sweep.Leases{}, 0).Excess(sweep.LeastCharge, 0)))
}

func TestAServerLacksWhatIsWantedAndCanBeHad(t *testing.T) {
	var census sweep.Census
	for _, name := range []byte("nlsb") {
		census.Add(0, file(name, 1), 0)
	}
	census.Add(1, file('b', 1), 0)
	for _, name := range []byte("nbx") {
		census.Need(wire.Hash{name})
	}
	var leases sweep.Leases
	leases.Use([]wire.Hash{{'l'}, {'y'}})

	require.ElementsMatch(t, []sweep.File{file('n', 1), file('l', 1)}, census.Lacking(1, &leases, 0))
	require.Empty(t, census.Lacking(0, &leases, 0))
	require.Equal(t, 1, census.Unfound())

	leases.Prune(&census, 1)
	require.True(t, leases.UsedSince(wire.Hash{'l'}, 0))
	require.False(t, leases.UsedSince(wire.Hash{'y'}, 0), "a question about a file that never came is forgotten")
}
