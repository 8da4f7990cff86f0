// Package state is an ordered key-value store with atomic batches, replicated by raft. It knows
// nothing of jobs.
//
// One batch is one raft entry and one sync of the log. Every server applies it to its table, which
// serves views and is flushed in the background. Once the log has grown by as much as the last
// snapshot held, a new snapshot replaces its older part, so snapshots cost in proportion to what is
// written and disk use levels off.
//
// # Format
//
// All of it lies in the folder "muster-state" of the data directory, which may hold anything else.
//
//	format          the lines "muster format VERSION" and "server ID"; written last on first start. Version 2
//	                adds "features NAME...", before the log first holds a workflow that uses one
//	origin          which backup the store was loaded from, if any
//	lock            locked while in use; holds the process id and the host of the writer, until it closes
//	control, log-N  raft's term, vote and entries: see package raftlog
//	snapshot-INDEX  everything up to the entry INDEX
//	state-N.db      the keys and values: see package table; rebuilt if it is lost
//	*.tmp           unfinished, and removed on start
//
// A snapshot is the length and the CRC-32C of a header (4 little-endian bytes each), the header, which
// is raft's SnapshotMeta as JSON, and a stream as package table writes it. The data of a raft entry is
// a [wire.Batch].
package state
