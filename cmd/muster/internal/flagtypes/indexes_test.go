package flagtypes_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/cmd/muster/internal/flagtypes"
)

func TestIndexesAreReadAsPeopleAndProgramsWriteThem(t *testing.T) {
	for _, text := range []string{"3,7-9", "3, 7 - 9,", "#3 #7-#9", "3\n7\n8\n9\n"} {
		ranges, err := flagtypes.Indexes(text)
		require.NoError(t, err)
		got := ""
		for _, r := range ranges {
			got += fmt.Sprint("[", r.First, r.Last, "]")
		}
		require.Equal(t, "[3 3][7 9]", got, text)
	}
	for _, text := range []string{"", " , ", "0", "0-3", "9-7", "-3", "3-", "3 -5", "1-2-3", "1..3", "1.5", "all", "99999999999999999999"} {
		_, err := flagtypes.Indexes(text)
		require.Error(t, err, text)
	}
}
