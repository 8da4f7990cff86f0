//go:build !linux

package submission

import (
	"os"

	"github.com/muster/muster/cmd/muster/internal/warnings"
)

// pipeInput never says that data is waiting, since without /proc a pipe to Muster cannot be told from one to a loop around it.
func pipeInput(*os.File, os.FileInfo) warnings.Input { return warnings.OpenInput }
