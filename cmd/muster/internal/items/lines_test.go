package items

import (
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/muster/muster/messages"
)

// savedForms gives text as various programs would save it.
func savedForms(t *testing.T, text string) map[string]string {
	crlf := strings.ReplaceAll(text, "\n", "\r\n")
	little, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(crlf)
	require.NoError(t, err)
	big, err := unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewEncoder().String(text)
	require.NoError(t, err)
	return map[string]string{
		"clean": text, "BOM": "\ufeff" + text, "CRLF": crlf, "CR": strings.ReplaceAll(text, "\n", "\r"),
		"UTF-16LE": little, "UTF-16BE": big, "no last newline": strings.TrimSuffix(text, "\n"),
		"blank lines": "\n" + strings.ReplaceAll(text, "\n", "\n \t\n\n"),
	}
}

// endless repeats its text for ever.
type endless string

func (e endless) Read(p []byte) (int, error) { return copy(p, e), nil }

var smallLimits = limits{items: 100, lines: 400, cells: 1000, bytes: 5000, line: 200}

func TestEveryFormOfAListGivesTheSameItems(t *testing.T) {
	want := []string{"a b", " é ", `"$(x)",{}`}
	for form, text := range savedForms(t, strings.Join(want, "\n")+"\n") {
		source, err := Read(iotest.OneByteReader(strings.NewReader(text)), "list", Lines)
		require.NoError(t, err, form)
		assert.Equal(t, want, source.Values, form)
	}
}

func TestInvalidUTF8PassesThrough(t *testing.T) {
	for _, start := range []string{"", "\ufeff"} {
		source, err := Read(strings.NewReader(start+"caf\xe9\n\xff\n"), "list", Lines)
		require.NoError(t, err)
		assert.Equal(t, []string{"caf\xe9", "\xff"}, source.Values)
	}
}

func TestNulSeparatedItemsAreExact(t *testing.T) {
	for _, end := range []string{"", "\x00"} {
		source, err := Read(strings.NewReader("\xff\xfea\r\nb\x00\x00 \x00\r"+end), "list", NulSeparated)
		require.NoError(t, err)
		assert.Equal(t, []string{"\xff\xfea\r\nb", "", " ", "\r"}, source.Values)
	}
}

func TestAnEmptySourceHasNoItems(t *testing.T) {
	for _, format := range []Format{Lines, NulSeparated, CSV, CSVWithoutHeader} {
		source, err := Read(strings.NewReader(""), "list", format)
		require.NoError(t, err)
		assert.Empty(t, source.Values)
	}
}

func TestUnreadableListsAreExplained(t *testing.T) {
	_, err := Read(strings.NewReader("a\r\n\r\nb\x00c"), "list", Lines)
	assert.ErrorContains(t, err, "list:3: found a NUL byte, which no argument can hold; use -0")
	_, err = Read(io.MultiReader(strings.NewReader("a\nb"), iotest.ErrReader(errors.New("disk broke"))), "list", Lines)
	assert.EqualError(t, err, "cannot read list: disk broke")
}

func TestALineMayBeAsLongAsACommand(t *testing.T) {
	longest := strings.Repeat("x", messages.MaxCommand)
	source, err := Read(strings.NewReader(longest+"\r\ny"), "list", Lines)
	require.NoError(t, err)
	assert.Len(t, source.Values, 2)
	_, err = Read(strings.NewReader("y\n"+longest+"x\n"), "list", Lines)
	assert.ErrorContains(t, err, "list:2: the item is over the limit of 2MiB")
}

func TestAnEndlessStreamMeetsALimit(t *testing.T) {
	for text, want := range map[string]string{
		"y\n": "limit of 100 items", "\n": "limit of 400 lines", "y": "limit of 200B", strings.Repeat("y", 99) + "\n": "limit of 4.883KiB",
	} {
		_, err := readList(newLineScanner(endless(text), "-", smallLimits), Lines)
		assert.ErrorContains(t, err, want)
		_, err = readTable(newLineScanner(endless(text), "-", smallLimits), CSV)
		assert.ErrorContains(t, err, want)
	}
}

func FuzzLines(f *testing.F) {
	f.Add("a\r\nb\r\r\n \nc")
	f.Add("\xff\xfea\x00\n\x00")
	f.Fuzz(func(t *testing.T, text string) {
		whole, err := Read(strings.NewReader(text), "list", Lines)
		trickled, trickledErr := Read(iotest.OneByteReader(strings.NewReader(text)), "list", Lines)
		require.Equal(t, err, trickledErr)
		require.Equal(t, whole, trickled)
	})
}
