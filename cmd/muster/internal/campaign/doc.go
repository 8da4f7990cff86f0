// Package campaign has only a test, which runs a cluster of real processes in network namespaces,
// under load and random faults, and then checks what clients were told and what jobs really did
// against Muster's promises. It needs Linux, root, iproute2, nftables and flock:
//
//	MUSTER_FAULTS=500 MUSTER_SEED=1 go test ./cmd/muster/internal/campaign -v -timeout 0
//
// Without MUSTER_FAULTS it is skipped. The seed repeats the faults and the load, though not the timing.
package campaign
