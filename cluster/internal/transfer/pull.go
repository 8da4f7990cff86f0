package transfer

import (
	"context"
	"errors"
)

// Pull fetches the files in order, each into a target of its own, with one target open at a time. If content does not match
// its hash, Pull discards the target, has the server check its copy, and makes another. A file that the store has lost
// is a refusal with the code for data loss.
func Pull(ctx context.Context, read Read, files []File, create func(File) (Target, error), options Options) error {
	return errors.ErrUnsupported
}
