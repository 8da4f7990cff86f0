package wire_test

import (
	"path"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/messages/wire"
)

// FuzzStagedRow checks that a row of a staged folder's list never names what is outside the folder, and survives being written.
func FuzzStagedRow(f *testing.F) {
	f.Add("bin/fit.sh", strings.Repeat("9f", 32), "412", "x")
	f.Add("empty/", "", "", "")
	f.Add("a/../../b", strings.Repeat("9F", 32), "+1099511627776", "")
	f.Fuzz(func(t *testing.T, name, hash, size, executable string) {
		file, err := wire.ParseStagedRow([]string{name, hash, size, executable})
		if err != nil {
			return
		}
		require.Equal(t, "/folder/"+strings.TrimSuffix(name, "/"), path.Join("/folder", file.Path))
		again, err := wire.ParseStagedRow(wire.AppendStagedRow(nil, file))
		require.NoError(t, err)
		require.EqualExportedValues(t, file, again)
	})
}
