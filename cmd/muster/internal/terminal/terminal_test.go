package terminal

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/messages"
)

func TestTextSpellsOutWhatATerminalWouldActOn(t *testing.T) {
	for text, want := range map[string]string{
		"plain é 日本":         "plain é 日本",
		"a\x1b[2J\r\n\tb":    `a\x1b[2J\r\n\tb`,
		"\xff \u009b \u202e": `\xff \u009b \u202e`,
	} {
		require.Equal(t, want, Text(text))
	}
}

func TestShellLineQuotesAFirstWordThatIsNotAProgramToAShell(t *testing.T) {
	require.Equal(t, `'A=b' A=b '' 'it'\''s' '~'`, ShellLine("A=b", "A=b", "", "it's", "~"))
	require.Equal(t, `'time' time`, ShellLine("time", "time"))
}

func TestTheBarShowsRateAndTimeLeftAndFitsAnyWidth(t *testing.T) {
	var p pace
	start := time.Unix(0, 0)
	p.note(start, 0)
	p.note(start.Add(10*time.Second), 50)
	counts, now := &messages.Counts{Succeeded: 48, Failed: 2, Running: 2, Waiting: 48}, start.Add(11*time.Second)
	require.Equal(t, "[=====     ] 50/100  2 failed  2 running  5.0/s  11s left", bar(&Console{}, counts, p, now, 57))
	for width := -3; width < 100; width++ {
		require.LessOrEqual(t, len(bar(&Console{}, counts, p, now, width)), max(0, width))
	}
	require.Less(t, p.rate(start.Add(time.Minute)), 2.0, "a stall lowers the rate")
}

func TestTheStatusLineKeepsOutOfTheOutput(t *testing.T) {
	file, err := os.Create(filepath.Join(t.TempDir(), "screen"))
	require.NoError(t, err)
	c := NewConsole(file, file)
	draw := func() { c.showStatus(func(int) string { return "BAR" }) }
	write := func(text string) {
		_, err := c.Stderr.Write([]byte(text))
		require.NoError(t, err)
	}
	draw()
	write("half")
	draw()
	write(" a line\n")
	draw()
	write("open")
	c.Say("done")
	require.NoError(t, file.Close())
	screen, err := os.ReadFile(file.Name())
	require.NoError(t, err)
	const shownAndErased = "\rBAR\x1b[K" + eraseLine
	require.Equal(t, shownAndErased+"half a line\n"+shownAndErased+"open\nmuster: done\n", string(screen))
}

func TestEachWarningComesOnce(t *testing.T) {
	file, err := os.Create(filepath.Join(t.TempDir(), "screen"))
	require.NoError(t, err)
	c := NewConsole(file, file)
	c.Warn("a", "b", "a")
	c.Warn("b")
	require.NoError(t, file.Close())
	screen, err := os.ReadFile(file.Name())
	require.NoError(t, err)
	require.Equal(t, "muster: warning: a\nmuster: warning: b\n", string(screen))
}

func TestTablesLineUpWideAndCombiningCharacters(t *testing.T) {
	var out strings.Builder
	table := NewTable(&out, "ITEM", "N")
	for _, item := range []string{"日本語", "e\u0301", "🙂", "abc"} {
		require.NoError(t, table.Row(item, "1"))
	}
	require.NoError(t, table.Flush())
	require.Equal(t, "ITEM    N\n日本語  1\ne\u0301       1\n🙂      1\nabc     1\n", out.String())
}
