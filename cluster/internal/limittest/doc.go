// Package limittest has only tests. They try the limits from both sides, and many of the largest requests at once, against a
// server in a child process that dies if it passes a cap on its memory. They need Linux and a few gigabytes:
//
//	MUSTER_FAULTS=1 go test ./cluster/internal/limittest -v
package limittest
