// Package replication stands between raft and the other servers, and makes raft work over links that are slow or far.
//
// [Network] carries raft's requests, with deadlines that follow their size. [Transport] decides what goes into them,
// measures how far away and how far behind each server is, and keeps raft's fixed timeouts from ending the term of a
// leader that is merely distant. Neither changes what is on the wire, so they work with servers of any release.
package replication
