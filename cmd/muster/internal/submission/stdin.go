package submission

import (
	"io"
	"os"

	"github.com/muster/muster/cmd/muster/internal/warnings"
)

// inputOf tells whether standard input seems meant for Muster. It reads nothing, since in
// "while read x; do muster ...; done < list" the rest of the input is the loop's.
func inputOf(stdin *os.File) warnings.Input {
	info, err := stdin.Stat()
	switch {
	case err != nil:
	case info.Mode()&os.ModeNamedPipe != 0:
		return pipeInput(stdin, info)
	case info.Mode().IsRegular() && info.Size() > 0:
		if offset, err := stdin.Seek(0, io.SeekCurrent); err == nil && offset == 0 {
			return warnings.WaitingInput
		}
	}
	return warnings.NoInput
}
