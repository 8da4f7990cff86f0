// Package messages is Muster's API as protobuf: workflows, their status, events, and the requests
// that steer a cluster. Build a request and send it with [Call] or [Stream]. The limits are here too.
//
// All of it is for programs to use. Later releases add fields, enum values and requests, and remove none.
package messages
