package disk

import (
	"errors"
	"fmt"
	"runtime/debug"
)

// ErrDamaged marks a file that is missing or does not hold what was written to it.
var ErrDamaged = errors.New("damaged or missing")

// Damaged gives an [ErrDamaged] that names the file.
func Damaged(path string, cause error) error {
	return fmt.Errorf("%s is %w (%v)", path, ErrDamaged, cause)
}

// Guard runs code that reads a bbolt file. bbolt trusts its pages, so damage shows as a panic or a
// memory fault, which Guard turns into an [ErrDamaged].
func Guard(path string, use func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = Damaged(path, fmt.Errorf("%v", cause))
		}
	}()
	return use()
}
