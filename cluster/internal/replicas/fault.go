package replicas

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/muster/muster/cluster/internal/filestore"
	"github.com/muster/muster/messages"
)

// fault is why one server cannot take files.
type fault struct {
	address string
	err     error
}

// isOutdated reports whether the server has refused a method that it does not know.
func (f fault) isOutdated() bool { return messages.CodeOf(f.err) == messages.Refusal_CODE_INVALID }

// refuseFor has the caller try again only if all the faults may pass by themselves. With a full store among them, the
// refusal is also a [filestore.ErrFull].
func refuseFor(summary string, faults []fault) error {
	var clauses []string
	code, full := messages.Refusal_CODE_UNAVAILABLE, false
	for _, f := range faults {
		clause := fmt.Sprintf("at %s: %v", f.address, f.err)
		if f.isOutdated() {
			clause = fmt.Sprintf("the server at %s cannot take files, so upgrade Muster on it", f.address)
		}
		clauses = append(clauses, clause)
		full = full || errors.Is(f.err, filestore.ErrFull)
		if full || f.isOutdated() {
			code = messages.Refusal_CODE_CONFLICT
		}
	}
	slices.Sort(clauses)
	refusal := messages.Refuse(code, "%s: %s", summary, strings.Join(clauses, "; "))
	if full {
		return fullError{refusal}
	}
	return refusal
}

// fullError makes another error a [filestore.ErrFull] too.
type fullError struct{ error }

func (e fullError) Unwrap() []error { return []error{e.error, filestore.ErrFull} }
