//go:build !linux && !darwin

package disk

// SpaceOf measures the file system that holds path, if it can.
func SpaceOf(string) (space Space, known bool) { return Space{}, false }
