package expansion

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func lookup(name string) (string, bool) {
	value, isSet := map[string]string{"A": "a", "EMPTY": "", "ODD": "$A}"}[name]
	return value, isSet
}

func TestVariablesMeanWhatTheyDoToAShell(t *testing.T) {
	for text, want := range map[string]string{
		"/opt:$A":          "/opt:a",
		"${A}b$A.c":        "aba.c",
		"[$EMPTY]":         "[]",
		"$ODD":             "$A}",
		"$$A {} a~":        "$A {} a~",
		"${NO:-$A/x}":      "a/x",
		"${EMPTY:-x}":      "x",
		"${A:-$NO}":        "a",
		"/lib${NO:+:$NO}":  "/lib",
		"/lib${A:+:${A}}/": "/lib:a/",
	} {
		got, err := Expand(text, lookup, 100)
		require.NoError(t, err, text)
		assert.Equal(t, want, got, text)
	}
}

func TestAnUnsetVariableOrAnOverlongValueIsAnError(t *testing.T) {
	_, err := Expand("$NO/results", lookup, 100)
	require.ErrorContains(t, err, "${NO:-}")
	_, err = Expand("$A$A$A", lookup, 2)
	require.ErrorContains(t, err, "limit")
}

func TestAVariableComesAfterThoseThatItUses(t *testing.T) {
	entries, err := Order(map[string]string{"A": "${X:-$C}", "B": "$A:$B", "C": "c"}, map[string]string{"B": "plain"})
	require.NoError(t, err)
	assert.Equal(t, []string{"C=c", "A=${X:-$C}", "B=$A:$B"}, entries)
}

func TestWhatWouldNotBeExpandedAsMeantIsRefused(t *testing.T) {
	for text, want := range map[string]string{
		"$(date)":       "write $$",
		"$1":            "write $$",
		"5$":            "write $$",
		"${A%.txt}":     "write $$",
		"${A":           "write $$",
		"${A:-x":        "no closing",
		"/bin:~/bin":    "write $HOME",
		"$MUSTER_TOKEN": "no job is given",
		"a\x00":         "NUL",
		"$LOOP":         "in turn",

		strings.Repeat("${A:-", 99): "limit",
	} {
		_, err := Order(map[string]string{"V": text, "LOOP": "$V"}, nil)
		assert.ErrorContains(t, err, want, text)
	}
	_, err := Order(map[string]string{"V": "$HOME"}, map[string]string{"V": "x"})
	assert.ErrorContains(t, err, "both")
}
