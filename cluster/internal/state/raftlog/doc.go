// Package raftlog keeps raft's log and vote, at one sync for each append.
//
// It stands in for raft-boltdb, which syncs twice for each append, rewrites tree pages, cannot tell a
// damaged entry, and may need room to record a new term, where raft panics on an error.
//
// # Format
//
// Numbers are little-endian and checksums are CRC-32C.
//
// The file "control" is 512 bytes, overwritten in place. Disks write one sector whole or not at all.
//
//	0  checksum of the rest    24  first segment
//	4  salt                    32  last segment
//	8  current term            40  an index that the log is known to reach
//	16 term of the last vote   48  length (2 bytes) and bytes of the last vote
//
// Segments, "log-NUMBER", are numbered in a row. Those outside the control file's range are leftovers.
// A segment is a run of records, each padded to 8 bytes, and then zeros.
//
//	0  checksum of the header  16  index
//	4  checksum of the data    24  term
//	8  length of the data      32  offset of the first record of the same append
//	12 type of the entry       40  data
//
// The header's checksum also covers the record's offset, and starts from the salt and the segment's
// number, so that no entry's data can pass for a record. A bad record is a torn append, and is dropped,
// unless a later append or the control file shows that it had been synced.
package raftlog
