package gopool

import (
	"runtime"
	"sync"
	"testing"

	"go.uber.org/goleak"
)

func TestFunctionsThatWaitForEachOtherAllRun(t *testing.T) {
	defer goleak.VerifyNone(t)
	var p Pool
	defer p.Close()
	for range 20 {
		const n = 10 * maxIdle
		var started, ended sync.WaitGroup
		started.Add(n)
		ended.Add(n)
		for i := range n {
			p.Go(func() {
				defer ended.Done()
				started.Done()
				started.Wait()
				if i%7 == 0 {
					runtime.Goexit()
				}
			})
		}
		ended.Wait()
	}
}
