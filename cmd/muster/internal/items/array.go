package items

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/muster/muster/messages"
)

var rangeText = regexp.MustCompile(`^(-?[0-9]+)(?: *- *(-?[0-9]+)(?::([0-9]+))?)?$`)

// maxWidth is the most digits that a number is padded to.
const maxWidth = 20

// Array reads numbers as Slurm's --array writes them: 7, 1-100, 0-99:5, or a list such as 1,3,5-7.
// A leading zero pads a range to that many digits. One range stays a range, and a list is spelled out.
func Array(text string) (*messages.Source, error) {
	var ranges []*messages.Range
	var total uint64
	for part := range strings.SplitSeq(text, ",") {
		r, err := parseRange(strings.TrimSpace(part))
		if err != nil {
			return nil, fmt.Errorf("array %q: %w", text, err)
		}
		total += min(steps(r), messages.MaxJobs) + 1
		if total > messages.MaxJobs {
			return nil, standardLimits.tooMany(fmt.Sprintf("array %q", text))
		}
		ranges = append(ranges, r)
	}
	if len(ranges) == 1 {
		return &messages.Source{Range: ranges[0]}, nil
	}
	values := make([]string, 0, total)
	for _, r := range ranges {
		for i := range int64(steps(r)) + 1 {
			values = append(values, fmt.Sprintf("%0*d", int(r.Width), r.First+i*max(r.Stride, 1)))
		}
	}
	return &messages.Source{Values: values}, nil
}

// steps returns one less than the count of numbers in r, because the count itself might overflow.
func steps(r *messages.Range) uint64 { return uint64(r.Last-r.First) / uint64(max(r.Stride, 1)) }

func parseRange(text string) (*messages.Range, error) {
	match := rangeText.FindStringSubmatch(text)
	if match == nil {
		if strings.Contains(text, "%") {
			return nil, errors.New("to limit how many jobs run at once, use -j (max_parallel in a workflow file) in place of %")
		}
		return nil, errors.New("write whole numbers like 7, 1-100, 0-99:5 or 1,3,5-7")
	}
	first, last, stride := match[1], cmp.Or(match[2], match[1]), match[3]
	r := &messages.Range{Width: int32(min(max(padding(first), padding(last)), maxWidth+1))}
	var errs [3]error
	r.First, errs[0] = strconv.ParseInt(first, 10, 64)
	r.Last, errs[1] = strconv.ParseInt(last, 10, 64)
	r.Stride, errs[2] = strconv.ParseInt(cmp.Or(stride, "0"), 10, 64)
	switch {
	case errors.Join(errs[:]...) != nil || r.Width > maxWidth:
		return nil, errors.New("a number is too long; use up to 18 digits")
	case r.Last < r.First:
		return nil, fmt.Errorf("it counts down; write %s-%s", last, first)
	case stride != "" && r.Stride == 0:
		return nil, errors.New("the step after the colon must be 1 or more")
	case r.Width > 0 && r.First < 0:
		return nil, errors.New("negative numbers cannot be padded; remove the leading zeros")
	}
	return r, nil
}

// padding gives the width that a number's leading zeros ask for.
func padding(number string) int {
	if digits := strings.TrimPrefix(number, "-"); len(digits) > 1 && digits[0] == '0' {
		return len(digits)
	}
	return 0
}
