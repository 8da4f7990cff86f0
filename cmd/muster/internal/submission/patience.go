package submission

import (
	"io"
	"os"
	"sync"
	"time"

	"github.com/muster/muster/cmd/muster/internal/warnings"
)

// quietWait is how long a stream is read before the user is told why nothing runs.
const quietWait = 2 * time.Second

// A patience tells the user, once, of a stream that is slow to end.
type patience struct {
	warn func(...string)
	once sync.Once
}

// watch warns the user if reading from takes long, until stop is called. A regular file is not watched,
// because it is sure to end, however large it is.
func (p *patience) watch(from io.Reader, name string) (stop func()) {
	if file, ok := from.(*os.File); ok {
		info, err := file.Stat()
		if err == nil && info.Mode().IsRegular() {
			return func() {}
		}
	}
	timer := time.AfterFunc(quietWait, func() {
		p.once.Do(func() { p.warn(warnings.UnendedInput(name)) })
	})
	return func() { timer.Stop() }
}
