// Package histogram sums up any number of positive values in a fixed amount of memory.
package histogram

import (
	"math"

	"github.com/muster/muster/messages"
)

// A value's bin is the top bits of its floating-point form: the exponent, and the first few of the fraction. So each doubling
// has 64 bins, which are under 2% wide.
const (
	fractionBits = 52
	binBits      = 6
	// binsPerBucket leaves four buckets for each doubling, which is enough to draw.
	binsPerBucket = 16

	// Values outside this range count in the first bin or the last.
	lowestPower, highestPower = -32, 64
	exponentBias              = 1023
	firstBin                  = (exponentBias + lowestPower) << binBits
	binCount                  = (highestPower - lowestPower) << binBits
)

// Histogram is ready to use when it is zero.
type Histogram struct {
	bins  [binCount]bin
	count int64
	// The bins in use lie from low up to, but not including, high.
	low, high int
}

type bin struct {
	count int64
	// most makes a percentile one of the values themselves, and exact wherever they lie apart.
	most float64
}

// Add counts a value, unless it is not above zero.
func (h *Histogram) Add(value float64) {
	if !(value > 0) {
		return
	}
	i := int(math.Float64bits(value)>>(fractionBits-binBits)) - firstBin
	i = min(max(i, 0), binCount-1)
	if h.count == 0 || i < h.low {
		h.low = i
	}
	h.high = max(h.high, i+1)
	h.count++
	b := &h.bins[i]
	b.count++
	if value > b.most {
		b.most = value
	}
}

// Take gives the distribution of the values, or nil if there are none, and empties the histogram.
func (h *Histogram) Take() *messages.Distribution {
	if h.count == 0 {
		return nil
	}
	d := &messages.Distribution{Count: h.count, Median: h.percentile(50), P95: h.percentile(95), Max: h.percentile(100)}
	for first := h.low - h.low%binsPerBucket; first < h.high; first += binsPerBucket {
		var count int64
		for _, b := range h.bins[first : first+binsPerBucket] {
			count += b.count
		}
		if count > 0 {
			d.Buckets = append(d.Buckets, &messages.Distribution_Bucket{Low: lowEdge(first), High: lowEdge(first + binsPerBucket), Count: count})
		}
	}
	clear(h.bins[h.low:h.high])
	h.count = 0
	h.high = 0
	return d
}

// percentile gives a value that this part of the values does not exceed. It is at most one bin above the least such value.
func (h *Histogram) percentile(percent int64) float64 {
	left := (h.count*percent + 99) / 100
	i := h.low
	for ; left > h.bins[i].count; i++ {
		left -= h.bins[i].count
	}
	return h.bins[i].most
}

func lowEdge(bin int) float64 {
	return math.Float64frombits(uint64(firstBin+bin) << (fractionBits - binBits))
}
