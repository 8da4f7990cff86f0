// Package shrink finds a small part of a list that is enough for a failure.
package shrink

import "slices"

// Smallest drops elements from a list that fails, for as long as what is left still fails. No single element of its
// result can be dropped. It tries long stretches first, because most elements usually play no part.
func Smallest[T any](list []T, fails func(kept []T) bool) []T {
	for length := len(list); length > 1; length = (length + 1) / 2 {
		list = dropStretches(list, length, fails)
	}
	// One element can hide that another is not needed, so single elements are tried until none goes.
	for {
		shorter := dropStretches(list, 1, fails)
		if len(shorter) == len(list) {
			return list
		}
		list = shorter
	}
}

// dropStretches goes through the list once, and drops each stretch of this length that the failure does not need.
func dropStretches[T any](list []T, length int, fails func([]T) bool) []T {
	for start := 0; start < len(list); {
		end := min(start+length, len(list))
		rest := slices.Concat(list[:start], list[end:])
		if fails(rest) {
			list = rest
		} else {
			start = end
		}
	}
	return list
}
