package limits

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestPagesListEachKeyOnce(t *testing.T) {
	var table Table
	waiting := Waiting{}
	waiting.Add(table.Use([]Rule{{Key: Key{"a b", false}}, {Key: Key{"a", true}}, {Key: Key{"b", false}}, {Key: Key{"a", false}}}), 1)
	table.Use([]Rule{{Key: Key{"unused", false}}})
	var keys []string
	for token, more := "", true; more; more = token != "" {
		page := table.List(time.Time{}, waiting, token, 1)
		keys = append(keys, page.Limits[0].Key)
		token = page.NextPageToken
	}
	require.Equal(t, []string{"a", "a", "a b", "b"}, keys)
}
