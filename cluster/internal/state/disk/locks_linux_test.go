package disk

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestWhichMountOptionsKeepLocksOnOneMachine(t *testing.T) {
	assert.True(t, keepsLocksLocal(map[string]string{"vers": "3", "nolock": ""}))
	assert.True(t, keepsLocksLocal(map[string]string{"local_lock": "all"}))
	assert.True(t, keepsLocksLocal(map[string]string{"local_lock": "flock"}))
	assert.True(t, keepsLocksLocal(map[string]string{"localflock": ""}))
	assert.False(t, keepsLocksLocal(map[string]string{"vers": "4.2", "local_lock": "none"}))
	assert.False(t, keepsLocksLocal(map[string]string{"local_lock": "posix"}))
	assert.False(t, keepsLocksLocal(map[string]string{"flock": ""}))
	assert.False(t, HidesLocks("/proc"))
}
