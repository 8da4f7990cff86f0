package transfer

import (
	"context"
	"errors"
)

// Push returns once all the files are safely stored. It sends only what the store lacks, and files with one hash only once.
// It opens one file at a time, and gives an [ErrChanged] for one whose content is not as it was hashed.
func Push(ctx context.Context, send Send, files []File, open Open, options Options) error {
	return errors.ErrUnsupported
}
