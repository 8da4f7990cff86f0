package process

import (
	"os"
	"time"
)

// Touch sets a file's times to the present.
func Touch(path string) error { return os.Chtimes(path, time.Now(), time.Now()) }
