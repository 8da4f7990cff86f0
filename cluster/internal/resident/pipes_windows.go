package resident

import (
	"errors"
	"os"

	"github.com/muster/muster/cluster/internal/process"
)

// Windows has no resident programs, so no pipes are ever opened there.
type (
	pipes struct{ stdout, stderr, jobs, answers *end }
	end   struct{ _ int }
)

func openPipes() (*pipes, [process.ConnectedFiles]*os.File, error) {
	return nil, [process.ConnectedFiles]*os.File{}, errors.ErrUnsupported
}

func (*pipes) unreadJobs() int        { return 0 }
func (*pipes) hasOutput() bool        { return false }
func (*pipes) interrupt()             {}
func (*pipes) close()                 {}
func (*end) close()                   {}
func (*end) unread() int              { return 0 }
func (*end) read([]byte) int          { return 0 }
func (*end) write([]byte) int         { return 0 }
func (*end) follow(func() int)        {}
func (*end) whenWritable(func() bool) {}
