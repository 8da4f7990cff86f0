package failure

import (
	"fmt"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"

	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

func causeOf(result *wire.Result, item string) Cause {
	result.Outcome = messages.Outcome_OUTCOME_FAILED
	return Cause{Message(result), Pattern(result, &wire.Assignment{Params: []string{item}})}
}

func exited(item, stderr string) Cause {
	return causeOf(&wire.Result{Error: "exit status 1", ExitCode: new(int32(1)), StderrTail: stderr}, item)
}

func grouped(causes ...Cause) (lines []string) {
	var groups []*messages.FailureGroup
	for i, cause := range causes {
		groups = Count(groups, cause, int64(i+1))
	}
	for _, group := range groups {
		lines = append(lines, fmt.Sprint(group.Count, " ", group.Cause))
	}
	return lines
}

func TestAGroupShowsARealMessageUntilItsMessagesDiffer(t *testing.T) {
	a, b := exited("a", "start\ngzip: a.gz: bad at 4096\n"), exited("b", "gzip: b.gz: bad at 8192\n")
	assert.Equal(t, []string{"1 exit status 1: gzip: a.gz: bad at 4096"}, grouped(a))
	assert.Equal(t, []string{"3 exit status 1: gzip: {}.gz: bad at N"}, grouped(a, b, a))
}

func TestTheSameMessageIsOneGroupThoughAnItemIsAWordOfIt(t *testing.T) {
	const line = "sh: 1: port 8080 is closed"
	assert.Equal(t, []string{"3 exit status 1: " + line}, grouped(exited("1", line), exited("2", line), exited("closed", line)))
}

func TestMustersOwnWordsAreNotRewritten(t *testing.T) {
	for item, text := range map[string]string{
		"program": `"fit": program not found in PATH`,
		"9":       "killed by signal 9",
		"1":       "exit status 1",
		"a":       "a result is over the limit of 4096 KiB",
	} {
		assert.Equal(t, Cause{text, text}, causeOf(&wire.Result{Error: text}, item))
	}
	missing := func(item string) Cause {
		return causeOf(&wire.Result{Error: `"./` + item + `": program not found`}, item)
	}
	assert.Equal(t, []string{`2 "./{}": program not found`}, grouped(missing("found"), missing("program")))
}

func TestAFunctionsErrorIsItsOwnWords(t *testing.T) {
	result := &wire.Result{Outcome: messages.Outcome_OUTCOME_FAILED, Error: "no user 12345\nat line 2"}
	assert.Equal(t, "no user N", Pattern(result, &wire.Assignment{Function: "f"}))
	assert.Equal(t, "no user 12345", Message(result))
}

func TestALongLineIsCutBetweenCharacters(t *testing.T) {
	message := exited("a", strings.Repeat("語", 100)).Message
	assert.True(t, utf8.ValidString(message))
	assert.Less(t, len(message), 220)
}

func TestRareCausesShareOneGroup(t *testing.T) {
	var causes []Cause
	for i := range mostGroups + 5 {
		causes = append(causes, Cause{Message: fmt.Sprint("cause ", i)})
	}
	assert.Equal(t, []string{"5 other causes"}, grouped(causes...)[mostGroups:])
}
