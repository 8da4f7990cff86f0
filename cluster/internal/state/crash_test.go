package state

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/actors"
	"github.com/muster/muster/messages/wire"
)

const childDirVariable = "MUSTER_STATE_TEST_DIR"

// commitUntilKilled counts on from what is stored, and prints each number that is acknowledged.
func commitUntilKilled(dir string) {
	s, err := Open(Config{Dir: dir, SnapshotBytes: tiny})
	if err != nil {
		panic(err)
	}
	term := <-s.Terms()
	var count int
	_ = s.View(func(v actors.View) error {
		count, _ = strconv.Atoi(string(v.Get([]byte("count"))))
		return nil
	})
	inFlight := make(chan struct{}, 4)
	for n := count + 1; ; n++ {
		inFlight <- struct{}{}
		writes := []*wire.Write{put("count", strconv.Itoa(n)), put("n/"+strconv.Itoa(n), fmt.Sprintf("%300d", n))}
		s.Commit(&wire.Batch{Term: term.Number, Writes: writes}, func(err error) {
			if err != nil {
				panic(err)
			}
			fmt.Println(n)
			<-inFlight
		})
	}
}

func TestAKillLosesNothingThatWasAcknowledged(t *testing.T) {
	dir := t.TempDir()
	for kills := range 8 {
		child := exec.Command(os.Args[0])
		child.Env = append(os.Environ(), childDirVariable+"="+dir)
		child.Stderr = os.Stderr
		out, err := child.StdoutPipe()
		require.NoError(t, err)
		require.NoError(t, child.Start())
		var acknowledged int
		for lines, seen := bufio.NewScanner(out), 0; lines.Scan(); seen++ {
			acknowledged, _ = strconv.Atoi(lines.Text())
			if seen == 17*kills {
				require.NoError(t, child.Process.Kill())
			}
		}
		require.Error(t, child.Wait())
		require.Positive(t, acknowledged)

		r, err := OpenReadOnly(dir)
		require.NoError(t, err)
		all := contents(t, r)
		require.NoError(t, r.Close())
		count, _ := strconv.Atoi(all["count"])
		require.GreaterOrEqual(t, count, acknowledged)
		require.Len(t, all, count+1)
	}
}
