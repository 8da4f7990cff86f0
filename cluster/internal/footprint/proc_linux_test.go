package footprint

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestThePagesOfFilesAreLeftOut(t *testing.T) {
	status := "Name:\ta\nVmHWM:\t 900 kB\nVmRSS:\t 700 kB\nRssAnon:\t 100 kB\nRssFile:\t 400 kB\nRssShmem:\t 200 kB\n"
	assert.Equal(t, sizes{resident: 300 << 10, files: 400 << 10, highWater: 900 << 10}, parseSizes([]byte(status)))
	for rollup, want := range map[string]int64{
		"[rollup]\nRss: 700 kB\nPss: 500 kB\nPss_File: 400 kB\n": 100 << 10,
		"[rollup]\nRss: 700 kB\nPss: 500 kB\n":                   300 << 10,
		"":                                                       300 << 10,
	} {
		assert.Equal(t, want, parseProportional([]byte(rollup), 300<<10), rollup)
	}
}
