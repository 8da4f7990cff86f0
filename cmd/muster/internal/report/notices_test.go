package report

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/messages"
)

func TestANoticeThatSeveralJobsGaveIsShownOnce(t *testing.T) {
	lines := noticeLines(&messages.Notices{Count: 5, First: []string{"dropped a", "dropped b", "dropped a"}})
	require.Equal(t, []string{"dropped a", "dropped b", "and 2 more notices about files, which muster jobs --json lists"}, lines)
}
