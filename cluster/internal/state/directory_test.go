package state

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/cluster/internal/state/raftlog"
)

// tree gives the content of everything under dir.
func tree(t *testing.T, dir string) map[string]string {
	all := map[string]string{}
	require.NoError(t, filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		content, _ := os.ReadFile(path)
		all[path] = string(content)
		return err
	}))
	return all
}

func TestADirectoryInUseIsLocked(t *testing.T) {
	dir := t.TempDir()
	s := open(t, Config{Dir: dir})
	_, err := Open(Config{Dir: dir})
	require.ErrorIs(t, err, ErrLocked)
	require.ErrorContains(t, err, dir)
	if runtime.GOOS != "windows" {
		require.ErrorContains(t, err, "process "+strconv.Itoa(os.Getpid()))
	}
	_, err = OpenReadOnly(dir)
	require.ErrorIs(t, err, ErrLocked)

	require.NoError(t, s.Close())
	for range 2 {
		r, err := OpenReadOnly(dir)
		require.NoError(t, err)
		t.Cleanup(func() { require.NoError(t, r.Close()) })
	}
}

func TestANewerFormatIsRefused(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, open(t, Config{Dir: dir}).Close())
	require.NoError(t, os.WriteFile(filepath.Join(dir, folderName, formatName), []byte("muster format 3\nother things\n"), 0o600))
	_, err := Open(Config{Dir: dir})
	require.ErrorIs(t, err, ErrNewerFormat)
	_, err = OpenReadOnly(dir)
	require.ErrorIs(t, err, ErrNewerFormat)
}

func TestADamagedServerIDIsRefusedByName(t *testing.T) {
	dir := t.TempDir()
	s := open(t, Config{Dir: dir})
	require.NoError(t, s.Close())
	path := filepath.Join(dir, folderName, formatName)
	whole := tree(t, dir)[path]
	for _, text := range []string{strings.Replace(whole, s.ID(), "?"+s.ID()[1:], 1), whole[:len(whole)-20]} {
		require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
		_, err := Open(Config{Dir: dir})
		require.ErrorIs(t, err, ErrDamaged)
		require.ErrorContains(t, err, path)
	}
}

func TestOurFilesArePrivateAndTheUsersAreLeftAlone(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows has no file modes")
	}
	dir := t.TempDir()
	require.NoError(t, os.Chmod(dir, 0o755))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "lock"), []byte("mine"), 0o644))
	l := lead(t, Config{Dir: dir, SnapshotBytes: tiny})
	l.fillUntilCompacted(t)
	require.NoError(t, l.Close())

	mode := func(path string) fs.FileMode {
		info, err := os.Stat(path)
		require.NoError(t, err)
		return info.Mode().Perm()
	}
	require.Equal(t, "mine", tree(t, dir)[filepath.Join(dir, "lock")])
	require.EqualValues(t, 0o755, mode(dir))
	require.EqualValues(t, 0o700, mode(filepath.Join(dir, folderName)))
	for _, path := range stateFiles(t, dir, "*") {
		require.EqualValues(t, 0o600, mode(path), path)
	}
	open(t, Config{Dir: filepath.Join(dir, "new")})
	require.EqualValues(t, 0o700, mode(filepath.Join(dir, "new")))
}

func TestAForeignFolderWithOurNameIsRefusedUntouched(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.Mkdir(filepath.Join(dir, folderName), 0o755))
	require.NoError(t, os.WriteFile(filepath.Join(dir, folderName, "notes"), nil, 0o644))
	before := tree(t, dir)
	_, err := Open(Config{Dir: dir})
	require.ErrorContains(t, err, `"notes"`)
	require.Equal(t, before, tree(t, dir))
}

func TestReadOnlyCreatesNothing(t *testing.T) {
	dir := t.TempDir()
	for _, path := range []string{dir, filepath.Join(dir, "absent")} {
		_, err := OpenReadOnly(path)
		require.ErrorIs(t, err, ErrNoState)
	}
	require.Len(t, tree(t, dir), 1)
}

func TestAnInterruptedFirstStartOpens(t *testing.T) {
	for name, interrupt := range map[string]func(folder string) error{
		"in the control file": func(folder string) error { return os.WriteFile(filepath.Join(folder, "control"), nil, 0o600) },
		"before the format":   raftlog.Create,
		"before the first entry": func(folder string) error {
			s, err := Open(Config{Dir: filepath.Dir(folder), Transport: newTransport("a")})
			require.NoError(t, err)
			require.NoError(t, s.log.RaiseTerm(1))
			return s.Close()
		},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			require.NoError(t, os.Mkdir(filepath.Join(dir, folderName), 0o700))
			require.NoError(t, interrupt(filepath.Join(dir, folderName)))
			require.NoError(t, lead(t, Config{Dir: dir}).commit(put("a", "1")))
		})
	}
}

func TestDamageIsMendedOrRefusedByName(t *testing.T) {
	original := t.TempDir()
	l := lead(t, Config{Dir: original, SnapshotBytes: tiny})
	want := l.fillUntilCompacted(t)
	require.NoError(t, l.Close())

	harms := map[string]func(path string, content []byte) error{
		"removed": func(path string, _ []byte) error { return os.Remove(path) },
		"emptied": func(path string, _ []byte) error { return os.Truncate(path, 0) },
		"cut": func(path string, b []byte) error {
			return os.Truncate(path, int64(len(bytes.TrimRight(b, "\x00"))/3))
		},
		"altered": func(path string, b []byte) error {
			b = bytes.ReplaceAll(b, []byte("fill/"), []byte("fall/"))
			b[0]++
			return os.WriteFile(path, b, 0o600)
		},
	}
	segments := stateFiles(t, original, "log-*")
	first, last := filepath.Base(segments[0]), filepath.Base(segments[len(segments)-1])
	for _, pattern := range []string{"format", "control", first, last, "snapshot-*", "state-*.db"} {
		for name, harm := range harms {
			t.Run(pattern+" "+name, func(t *testing.T) {
				dir := t.TempDir()
				require.NoError(t, os.CopyFS(dir, os.DirFS(original)))
				path := stateFiles(t, dir, pattern)[0]
				content, err := os.ReadFile(path)
				require.NoError(t, err)
				require.NoError(t, harm(path, content))
				before := tree(t, dir)

				r, readErr := OpenReadOnly(dir)
				if readErr == nil {
					require.Equal(t, want, contents(t, r))
					require.NoError(t, r.Close())
				}
				require.Equal(t, before, tree(t, dir))

				s, err := Open(Config{Dir: dir})
				require.Equal(t, readErr, err)
				// The body of a snapshot is not needed while the state file is whole.
				if pattern == "state-*.db" || pattern == "snapshot-*" && name == "cut" {
					require.NoError(t, err)
					require.Equal(t, want, contents(t, awaitTerm(t, s)))
					require.NoError(t, s.Close())
					return
				}
				require.ErrorIs(t, err, ErrDamaged)
				require.ErrorContains(t, err, filepath.Join(folderName, pattern[:len(pattern)-1]))
				require.ErrorContains(t, err, "restore a backup")
			})
		}
	}
}
