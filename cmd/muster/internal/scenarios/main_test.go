//go:build unix

package scenarios

import (
	"os"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/muster/muster/cluster"
	"github.com/muster/muster/cmd/muster/internal/commands"
)

// TestMain puts this binary on the PATH, as muster and as a gang's member. Unlike a separate build, it follows -race
// and is known to the test cache.
func TestMain(m *testing.M) {
	cluster.Main()
	testscript.Main(m, map[string]func(){
		"muster": func() { os.Exit(int(commands.Execute(os.Args[1:]))) },
		"member": runMember,
	})
}
