// Muster runs batches and workflows on this machine, or on a pool of machines that may fail.
//
// Run "muster --help" for its commands.
package main

import (
	"os"

	"github.com/muster/muster/cluster"
	"github.com/muster/muster/cmd/muster/internal/commands"
)

func main() {
	cluster.Main()
	os.Exit(int(commands.Execute(os.Args[1:])))
}
