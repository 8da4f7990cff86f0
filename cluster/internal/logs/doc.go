// Package logs keeps the output of jobs on one server's disk. It is not replicated, so after a change
// of leader a server may hold only parts of an attempt's output.
//
// Output never takes the last of the disk, which is left to the state.
//
// # Format
//
// The folder "logs" of the data directory appears with the first output. It may hold other files.
//
// "workflow-ID.musterlog" holds the output of all of a workflow's attempts, as records in the order
// of their arrival. Numbers are little-endian.
//
//	0  CRC-32C of the rest  16  offset in the attempt's output
//	4  length of the data   24  flags: 1 for stderr, 2 for the marker of a cut
//	8  attempt              25  data, at most 256 KiB
//
// "workflow-ID.musterindex" is a bbolt file that appears once a workflow has much output. Its bucket
// maps the attempt and the offset at which a record ends (big-endian; the largest for a marker) to the
// record's offset, position and length, and a CRC-32C of all five. The bucket's sequence is how much
// of the log it covers, all of which was synced first. The rest is scanned when the workflow is opened,
// up to the first bad record. An index that is lost or damaged is rebuilt.
package logs
