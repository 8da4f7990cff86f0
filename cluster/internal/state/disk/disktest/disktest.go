//go:build unix

// Package disktest lets a test run out of disk without privileges.
package disktest

import (
	"os"
	"os/exec"
	"syscall"
	"testing"
)

const childVariable = "MUSTER_DISKTEST_CHILD"

// InOwnProcess runs the test again in a child, where it reports true. The limit of [Fill] holds for a
// whole process, and would break the files of the go command.
func InOwnProcess(t *testing.T) bool {
	if os.Getenv(childVariable) != "" {
		return true
	}
	child := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), childVariable+"=1")
	if out, err := child.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	return false
}

// Fill makes every write past the first 64 KiB of a file fail, until free is called.
func Fill(t *testing.T) (free func()) {
	must := func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	var before syscall.Rlimit
	must(syscall.Getrlimit(syscall.RLIMIT_FSIZE, &before))
	must(syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: 64 << 10, Max: before.Max}))
	return func() { must(syscall.Setrlimit(syscall.RLIMIT_FSIZE, &before)) }
}
