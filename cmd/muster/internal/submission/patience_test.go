package submission

import (
	"io"
	"testing"
	"testing/synctest"
	"time"

	"github.com/spf13/pflag"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAStreamThatIsSlowToEndIsSpokenOfOnce(t *testing.T) {
	for delay, want := range map[time.Duration]int{quietWait - time.Millisecond: 0, time.Hour: 1} {
		synctest.Test(t, func(t *testing.T) {
			stdin, producer := io.Pipe()
			go func() {
				_, _ = io.WriteString(producer, "a\n")
				time.Sleep(delay)
				_ = producer.Close()
			}()
			var flags Flags
			flags.Register(pflag.NewFlagSet("run", pflag.ContinueOnError))
			said := make(chan string, 10)
			_, err := flags.Build([]string{"echo", "::::", "-"}, stdin, func(warnings ...string) { said <- warnings[0] })
			require.NoError(t, err)
			time.Sleep(time.Hour)
			require.Len(t, said, want)
			if want > 0 {
				assert.Contains(t, <-said, "waiting for the end of standard input")
			}
		})
	}
}
