// Package protocol is the generated code of what only real nodes exchange: rosters, the envelopes of
// a link, calls between servers, and the header of a backup.
package protocol
