// Package table holds the keys and values that the raft log has built, and gives consistent views of them.
//
// Changes land in memory, in a short list and then in a copy-on-write tree, the overlay. A background flush
// moves them to a bbolt file together with the index of the last entry in them. The file only saves
// time: the log and the snapshots can always build it again.
//
// The state file's pages are given back. Each snapshot reads the whole file through its map, which would leave all of it in the
// process's resident memory. So on Linux a scan, and a flush, of a large file tells the system to unmap what was read.
//
// # Format
//
// The file is "state-INDEX.db", where INDEX is that of the snapshot it was built from, or 0. The
// highest counts. Bucket "data" holds the keys. Bucket "meta" holds "mark": the applied index and
// the digest, 8 little-endian bytes each. The digest is the sum of a hash of every pair, and stands in
// for the checksums that bbolt lacks.
//
// A stream, as in a snapshot or a backup, is the line "muster state 1"; an index and a term as
// varints; the pairs in order, each as two varint lengths, the key and the value; two zero lengths;
// and the little-endian CRC-32C of all that.
package table
