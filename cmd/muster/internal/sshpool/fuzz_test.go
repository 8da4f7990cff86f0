package sshpool

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// FuzzHosts checks that ssh never gets a name which it could take for an option, or which a shell would act on.
func FuzzHosts(f *testing.F) {
	f.Add("lab1, 4/me@lab2,:,ssh://me@[::1]:22")
	f.Add("2/-oProxyCommand=x")
	f.Fuzz(func(t *testing.T, list string) {
		hosts, _ := AddHosts(nil, list)
		for _, host := range hosts {
			require.NotRegexp(t, "^$|^-|@-|[\\s\\x00;&|<>()$`'\"\\\\*?{}!#~,]", host.Name)
			require.LessOrEqual(t, host.Cores, maxCores)
		}
	})
}

// FuzzWhatAHostSends gives the handshake, and then the reader of reports, whatever a host might print.
func FuzzWhatAHostSends(f *testing.F) {
	f.Add([]byte("Welcome\n" + answerPrefix + "ready Linux x86_64\n\n{\"joined\":true}\n{\"ended\":\"why\",\"refused\":true}\n"))
	f.Fuzz(func(t *testing.T, printed []byte) {
		s := &session{stdout: bufio.NewReader(bytes.NewReader(printed))}
		if _, _, err := s.answer(); err != nil {
			return
		}
		require.Contains(t, string(printed), answerPrefix)
		for {
			got, err := receive[report](s.stdout)
			if err != nil {
				return
			}
			var line bytes.Buffer
			require.NoError(t, send(&line, got))
			if line.Len() <= maxLine {
				again, err := receive[report](&line)
				require.NoError(t, err)
				require.Equal(t, got, again)
			}
		}
	})
}

func TestTheLongestLineIsReadAndNoMoreOfALongerOne(t *testing.T) {
	longest := strings.Repeat("a", maxLine-1)
	line, err := readLine(strings.NewReader(longest + "\n"))
	require.NoError(t, err)
	require.Equal(t, longest, line)

	longer := strings.NewReader(longest + "ab\n")
	_, err = readLine(longer)
	require.ErrorContains(t, err, "limit of 64 KiB")
	rest, _ := io.ReadAll(longer)
	require.Equal(t, "b\n", string(rest))
}

func TestAPoolTakesTheMostHostsAndNoMore(t *testing.T) {
	var hosts []Host
	for i := range maxHosts {
		var err error
		hosts, err = AddHosts(hosts, fmt.Sprint("lab", i))
		require.NoError(t, err)
	}
	_, err := AddHosts(hosts, "another")
	require.ErrorContains(t, err, "more than 1000 hosts")
}
