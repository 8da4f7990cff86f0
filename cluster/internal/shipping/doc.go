// Package shipping gets what a job produces from its worker to the leader's disk. Today that is the job's output.
//
// A job writes to an [Output], which queues chunks in the worker's [Spool]. The spool outlasts connections, and keeps
// a chunk until a leader has acknowledged it. Each connection has a [Sender] on the worker and a [Receiver] on the
// leader. The sender keeps at most [Window] bytes unacknowledged, and holds an attempt's result back until its output is
// stored, which is why a log can be read once its job has ended. The receiver stores only the output of attempts that
// were assigned to its worker.
//
// The package has no connection of its own. The link carries the chunks and the acknowledgements beside its frames, and
// shows the frames to both ends.
package shipping
