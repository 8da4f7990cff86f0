package terminal

import (
	"cmp"
	"strings"
	"unicode/utf8"
)

// CompareNaturally orders names as people do, with each run of digits as one number: w1, w2, w10.
func CompareNaturally(a, b string) int {
	for restA, restB := a, b; restA != "" || restB != ""; {
		partA, partB := firstPart(restA), firstPart(restB)
		if order := compareParts(partA, partB); order != 0 {
			return order
		}
		restA, restB = restA[len(partA):], restB[len(partB):]
	}
	// They differ at most in leading zeros.
	return strings.Compare(a, b)
}

// firstPart gives the digits with which s starts, or else its first byte.
func firstPart(s string) string {
	digits := 0
	for digits < len(s) && isDigit(s[digits]) {
		digits++
	}
	return s[:min(len(s), max(1, digits))]
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

func compareParts(a, b string) int {
	if a == "" || b == "" || !isDigit(a[0]) || !isDigit(b[0]) {
		return strings.Compare(a, b)
	}
	a, b = strings.TrimLeft(a, "0"), strings.TrimLeft(b, "0")
	return cmp.Or(cmp.Compare(len(a), len(b)), strings.Compare(a, b))
}

// ShortenMiddle cuts a name to limit characters, of which one is the ellipsis. It keeps more of the end than of the start,
// because names that are alike mostly differ there.
func ShortenMiddle(s string, limit int) string {
	length := utf8.RuneCountInString(s)
	if length <= limit {
		return s
	}
	kept := max(0, limit-1)
	head := kept / 3
	return s[:offsetOf(s, head)] + "…" + s[offsetOf(s, length-(kept-head)):]
}

// offsetOf gives the number of bytes in the first few characters of s.
func offsetOf(s string, characters int) (offset int) {
	for range characters {
		_, size := utf8.DecodeRuneInString(s[offset:])
		offset += size
	}
	return offset
}
