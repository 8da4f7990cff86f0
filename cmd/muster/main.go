// Muster runs batches and workflows on this machine, or on a pool of machines that may fail.
//
// Run "muster --help" for its commands.
package main

import (
	"os"
	"runtime"

	"github.com/muster/muster/cluster"
	"github.com/muster/muster/cmd/muster/internal/commands"
)

// ballastBytes is a floor under the garbage collector's goal. A busy node keeps little and allocates
// fast, and would spend a fifth of its time collecting. Unlike a higher GOGC, a floor does not multiply
// a large heap; and as nothing touches it, it takes no memory itself.
const ballastBytes = 64 << 20

func main() {
	cluster.Main()
	ballast := make([]byte, ballastBytes)
	status := commands.Execute(os.Args[1:])
	runtime.KeepAlive(ballast)
	os.Exit(int(status))
}
