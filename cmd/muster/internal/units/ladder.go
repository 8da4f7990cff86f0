package units

import (
	"fmt"
	"regexp"
	"strings"
)

var (
	// sharedUnit matches sizes of which only the last has a unit. 1,5G may also be a decimal comma.
	sharedUnit   = regexp.MustCompile(`^((?:[0-9.]+ *, *)+[0-9.]+) ?([A-Za-z]+)$`)
	decimalComma = regexp.MustCompile(`^[0-9]+,[0-9]+$`)
)

// ParseSizes reads one size, or several with commas between them, such as 4G,16G,64G.
func ParseSizes(text string) ([]int64, error) {
	text = strings.TrimSpace(text)
	if match := sharedUnit.FindStringSubmatch(text); match != nil {
		numbers, unit := strings.ReplaceAll(match[1], " ", ""), match[2]
		advice := fmt.Sprintf("for a ladder write %s%s", strings.ReplaceAll(numbers, ",", unit+","), unit)
		if decimalComma.MatchString(numbers) {
			advice += fmt.Sprintf(", and for one size %s%s", strings.Replace(numbers, ",", ".", 1), unit)
		}
		return nil, fmt.Errorf("%q has a size with no unit; %s", text, advice)
	}
	var sizes []int64
	for part := range strings.SplitSeq(text, ",") {
		size, err := ParseSize(part)
		if err != nil {
			return nil, err
		}
		sizes = append(sizes, size)
	}
	return sizes, nil
}
