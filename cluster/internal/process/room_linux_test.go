package process

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/muster/muster/cluster/internal/machine"
)

func TestRoomLeavesTheHostItsShare(t *testing.T) {
	assert.Equal(t, 256, roomInDescriptors(machine.Limit{Most: 1024, Used: 12}, 0, 128))
	assert.Equal(t, 256, roomInDescriptors(machine.Limit{Most: 1024, Used: 12 + 3*256}, 256, 128))
	assert.Equal(t, 130, roomInDescriptors(machine.Limit{Most: 1024, Used: 500 + 3*50}, 50, 128), "the host holds more than was kept")
	assert.Equal(t, 18, roomInTasks(machine.Limit{Most: 200, Used: 10}, 0, 2))
	assert.Less(t, roomInTasks(machine.Limit{Most: 200, Used: 195}, 20, 2), 20, "the commands have grown")
}

func TestACommandThatItsHelperIsTooShortToStartHasNotRun(t *testing.T) {
	r := newRunner(t)
	require.NoError(t, unix.Prlimit(helperOf(t, r), unix.RLIMIT_NOFILE, &unix.Rlimit{Cur: 6, Max: 6}, nil))
	spec := Spec{Args: []string{"mkdir", filepath.Join(t.TempDir(), "once")}}
	var shortage *Shortage
	require.ErrorAs(t, run(t, r, spec).Err, &shortage)
	assert.Equal(t, Descriptors, shortage.Resource)
	assert.Zero(t, shortage.Room)
	assert.Zero(t, run(t, r, spec).Code, "a new helper takes its place")
}

// lastWordsVariable makes a helper die as it boots, with these words.
const lastWordsVariable = "PROCESS_TEST_LAST_WORDS"

func init() {
	if words := os.Getenv(lastWordsVariable); words != "" {
		_, _ = os.Stderr.WriteString(words)
		os.Exit(2)
	}
}

func TestAHelperThatDiesAsItBootsIsExplainedByItsLastWords(t *testing.T) {
	for words, resource := range map[string]Resource{
		"runtime: failed to create new OS thread (have 2 already; errno=11)\n": Processes,
		"fatal error: failed to reserve page summary memory\n":                 Memory,
		"panic: the program's own init\n\ngoroutine 1":                         "",
	} {
		t.Setenv(lastWordsVariable, words)
		err := run(t, newRunner(t), shell("true")).Err
		shortage, short := errors.AsType[*Shortage](err)
		require.Equal(t, resource != "", short, err)
		if short {
			assert.Equal(t, resource, shortage.Resource)
		} else {
			assert.EqualError(t, err, "the command's helper process died (exit status 2): panic: the program's own init")
		}
	}
}
