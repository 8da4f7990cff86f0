// Package replication stands between raft and the other servers, and makes raft work over links that are slow or far.
//
// [Network] carries raft's requests, with deadlines that follow their size. [Transport] decides what goes into them,
// measures how far away and how far behind each server is, and keeps raft's fixed timeouts from ending the term of a
// leader that is merely distant. Neither changes what is on the wire, so they work with servers of any release.
//
// raft assumes a near, fast network and a disk that never fails halfway. So requests go one at a time, since raft's pipeline
// deadlocks when a follower refuses a batch, and none may commit past its own end. Where raft has dropped conflicting entries,
// the append that follows is repeated until it succeeds, because raft cannot recover from its failure.
package replication
