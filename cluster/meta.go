package cluster

import "github.com/muster/muster/messages"

// Meta gives each function of a workflow a value beside its input, such as a trace's id, to read from [Attempt]. It plays
// no part in comparing two submits that have one [Key], and those of the first are kept.
//
// A workflow has at most 64 keys, and 16 KiB in them and their values. Any client of the cluster can read them.
func Meta(key, value string) Option {
	return Option{name: "Meta", workflow: func(r *messages.SubmitRequest) { put(&r.Workflow.Meta, key, value) }}
}
