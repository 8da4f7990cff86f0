//go:build unix

package state

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

const anotherMachine = "4242 another-machine.invalid\n"

func lockFile(dir string) string { return filepath.Join(Path(dir), lockName) }

func TestADirectoryInUseOnAnotherMachineNamesIt(t *testing.T) {
	dir := t.TempDir()
	open(t, Config{Dir: dir})
	require.NoError(t, os.WriteFile(lockFile(dir), []byte(anotherMachine), 0o600))
	_, err := Open(Config{Dir: dir})
	require.ErrorContains(t, err, "in use by Muster process 4242 on another-machine.invalid; stop it")
}

func TestWhereLocksAreHiddenOnlyAnotherMachinesUnclosedDirectoryIsRefused(t *testing.T) {
	for name, c := range map[string]struct {
		lock            string
		hidden, refused bool
	}{
		"another machine may be running": {lock: anotherMachine, hidden: true, refused: true},
		"its lock would have shown":      {lock: anotherMachine},
		"this machine crashed":           {lock: string(thisProcess().line()), hidden: true},
		"the first release wrote it":     {lock: "4242\n", hidden: true},
		"it was closed":                  {hidden: true},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			made, err := openDirectory(dir)
			require.NoError(t, err)
			require.NoError(t, made.close())
			require.Zero(t, readHolder(lockFile(dir)), "a directory that was closed names no holder")
			require.NoError(t, os.WriteFile(lockFile(dir), []byte(c.lock), 0o600))

			original := hidesLocks
			t.Cleanup(func() { hidesLocks = original })
			hidesLocks = func(string) bool { return c.hidden }
			// A refusal must leave the lock file as it was, or the next try would get in.
			for _, openIt := range []func(string) (*directory, error){openDirectoryReadOnly, openDirectory, openDirectory} {
				d, err := openIt(dir)
				if c.refused {
					require.ErrorIs(t, err, ErrLocked)
					require.ErrorContains(t, err, "delete "+lockFile(dir))
					continue
				}
				require.NoError(t, err)
				require.NoError(t, d.close())
			}
		})
	}
}
