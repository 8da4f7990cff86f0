//go:build !unix

package executor

import "os"

func notifyOfCONT(chan<- os.Signal) {}
