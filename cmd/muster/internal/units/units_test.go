package units

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestDurationsCarryUnits(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"90s": 90 * time.Second, "1h30m": 90 * time.Minute, "7d": 168 * time.Hour, "1.5d": 36 * time.Hour,
		" 500ms ": time.Second / 2, "0": 0, "0.0": 0,
	} {
		got, err := ParseDuration(text)
		assert.NoError(t, err)
		assert.Equal(t, want, got, text)
	}
	for text, want := range map[string]string{
		"90": `"90" has no unit; add one, as in 90s`, "": "not a duration", "1M": "not a duration", "1h30": "not a duration",
		"1:30:00": "1h30m", "-1s": "negative", "999999d": "290 years",
	} {
		_, err := ParseDuration(text)
		assert.ErrorContains(t, err, want)
	}
}

func TestSizesArePowersOf1024(t *testing.T) {
	for text, want := range map[string]int64{
		"4G": 4 << 30, "4gb": 4 << 30, "4Gi": 4 << 30, "512MiB": 512 << 20, "1.5GB": 3 << 29, "2 k": 2048, "9B": 9, "0": 0,
	} {
		got, err := ParseSize(text)
		assert.NoError(t, err)
		assert.Equal(t, want, got, text)
	}
	for text, want := range map[string]string{
		"4096": "has no unit", "": "not a size", "1,5G": "not a size", "-1G": "not a size", "1e3": "not a size",
		"4X": "not a size", "4i": "not a size", "NaN G": "not a size", "8192P": "too large",
	} {
		_, err := ParseSize(text)
		assert.ErrorContains(t, err, want, text)
	}
}

func TestMaxFailsIsACountOrAShare(t *testing.T) {
	count, percent, err := ParseMaxFails("3")
	assert.True(t, err == nil && count == 3 && percent == 0)
	count, percent, err = ParseMaxFails("2.5%")
	assert.True(t, err == nil && count == 0 && percent == 2.5)
	for _, text := range []string{"", "-1", "0.5", "0%", "101%", "NaN%", "%"} {
		_, _, err := ParseMaxFails(text)
		assert.Error(t, err, text)
	}
}

func TestWhatIsFormattedCanBeTypedBack(t *testing.T) {
	for typed, want := range map[string]string{
		"0": "0s", "250.4ms": "250ms", "999.9ms": "1s", "4.24s": "4.2s", "59.99s": "1m", "200.3s": "3m20s",
		"2h5m10s": "2h5m", "23h59m50s": "1d", "30d3h10m": "30d3h",
	} {
		d, _ := ParseDuration(typed)
		assert.Equal(t, want, FormatDuration(d))
		_, err := ParseDuration(want)
		assert.NoError(t, err)
	}
	for size, want := range map[int64]string{0: "0B", 1023: "1023B", 3 << 29: "1.5GiB", 16 << 30: "16GiB"} {
		assert.Equal(t, want, FormatSize(size))
		back, _ := ParseSize(want)
		assert.Equal(t, size, back)
	}
}
