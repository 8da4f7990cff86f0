//go:build unix

package executor

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

func TestAFailureToStartSaysWhatOfTheMachineWasInTheWay(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "plain"), []byte("#!/bin/sh\n"), 0o644))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "orphan"), []byte("#!/no/such/interpreter\n"), 0o755))
	for name, test := range map[string]struct {
		cwd  string
		args []string
		want wire.Result_Obstacle
	}{
		"no directory":             {dir + "/missing", []string{"true"}, wire.Result_OBSTACLE_DIRECTORY},
		"no directory, no program": {dir + "/missing", []string{"no-such-program"}, wire.Result_OBSTACLE_DIRECTORY},
		"not in PATH":              {dir, []string{"no-such-program"}, wire.Result_OBSTACLE_PROGRAM},
		"no file":                  {dir, []string{"./missing"}, wire.Result_OBSTACLE_PROGRAM},
		"no permission":            {dir, []string{"./plain"}, wire.Result_OBSTACLE_PROGRAM},
		"no interpreter":           {dir, []string{"./orphan"}, wire.Result_OBSTACLE_PROGRAM},
		"a long argument":          {dir, []string{"true", strings.Repeat("x", 4<<20)}, wire.Result_OBSTACLE_UNSPECIFIED},
		"a NUL":                    {dir, []string{"true", "\x00"}, wire.Result_OBSTACLE_UNSPECIFIED},
		"a shell that started":     {dir, []string{"sh", "-c", "no-such-program"}, wire.Result_OBSTACLE_UNSPECIFIED},
	} {
		result := run(t, &wire.Assignment{Cwd: test.cwd, Args: test.args})
		assert.Equal(t, messages.Outcome_OUTCOME_FAILED, result.Outcome, name)
		assert.Equal(t, test.want, result.Obstacle, name)
	}
}
