// Package campaign has only tests, all of real processes. The main one runs a cluster in network
// namespaces, under load and random faults: kills, freezes, partitions, slow links and brief disk faults.
// The main load has graphs, gangs, delays and limits. Beside it run pipelines, both staged and in place, schedules,
// steered workflows, parents and resident programs. The test checks what clients were told and what jobs
// really did against Muster's promises, that each of those features did occur, and that every server has caught up.
// The others fill disks, saturate the CPU, and kill a node as it starts.
// They need Linux, root, iproute2, nftables, flock and /dev/net/tun:
//
//	MUSTER_FAULTS=500 MUSTER_SEED=1 go test ./cmd/muster/internal/campaign -v -timeout 0
//
// Without MUSTER_FAULTS they are skipped. The seed repeats the faults and the load, though not the timing.
// MUSTER_KINDS="slow,full disk" keeps to some kinds of fault, so that no restart hides what they leave behind.
package campaign
