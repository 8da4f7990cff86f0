//go:build !race

package seeds

const underRaceDetector = false
