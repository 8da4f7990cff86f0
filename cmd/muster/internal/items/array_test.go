package items

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/messages"
)

func TestOneRangeStaysARange(t *testing.T) {
	for text, want := range map[string]*messages.Range{
		"1-10000000": {First: 1, Last: messages.MaxJobs},
		"0-99:5":     {Last: 99, Stride: 5},
		"001-100":    {First: 1, Last: 100, Width: 3},
		"7":          {First: 7, Last: 7},
		"-5--1":      {First: -5, Last: -1},
	} {
		source, err := Array(text)
		require.NoError(t, err)
		assert.EqualExportedValues(t, want, source.Range, text)
	}
}

func TestAListOfRangesIsSpelledOut(t *testing.T) {
	source, err := Array("1, -3,5-7,08-12:3,9223372036854775807")
	require.NoError(t, err)
	assert.Equal(t, []string{"1", "-3", "5", "6", "7", "08", "11", "9223372036854775807"}, source.Values)
}

func TestBadArraysAreExplained(t *testing.T) {
	for text, want := range map[string]string{
		"": "1-100", "1..5": "1-100", "1,": "1-100", "9-1": "write 1-9", "1-9:0": "1 or more", "1-9%2": "-j", "-05-5": "padded",
		"99999999999999999999": "too long", "0-10000000": "limit of 10000000", "1-9000000,1-9000000": "limit",
		"-9223372036854775808-9223372036854775807": "limit",
	} {
		_, err := Array(text)
		assert.ErrorContains(t, err, want, text)
	}
}
