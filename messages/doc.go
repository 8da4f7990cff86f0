// Package messages holds Muster's protobuf messages, and the few rules that both ends of them share.
//
// The workflow, status, event and API messages are for users: build a request and send it with
// [Call] or [Stream]. The link frames and stored records are Muster's own. They stay readable by
// later releases, but programs have no use for them.
package messages

//go:generate buf generate
