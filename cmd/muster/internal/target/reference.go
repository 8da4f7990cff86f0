package target

import (
	"cmp"
	"os"
	"os/user"
	"strconv"

	"github.com/muster/muster/cmd/muster/internal/exit"
	"github.com/muster/muster/messages"
)

// Last names the latest workflow from this user and machine.
const Last = "last"

// Reference reads a workflow's id, its name, or [Last].
func Reference(word string) (*messages.WorkflowRef, error) {
	id, err := strconv.ParseInt(word, 10, 64)
	switch {
	case word == "" || err == nil && id < 1:
		return nil, exit.Usage.Errorf("%q names no workflow; give an id, a name or %q", word, Last)
	case err == nil:
		return &messages.WorkflowRef{Id: id}, nil
	case word == Last:
		return &messages.WorkflowRef{Submitter: Submitter()}, nil
	}
	return &messages.WorkflowRef{Name: word}, nil
}

// Submitter is user@host.
func Submitter() string {
	name := cmp.Or(os.Getenv("USER"), strconv.Itoa(os.Getuid()))
	if current, err := user.Current(); err == nil {
		name = current.Username
	}
	return name + "@" + Host()
}

// Host is the name of this machine.
func Host() string {
	host, _ := os.Hostname()
	return cmp.Or(host, "localhost")
}
