package workflowfile

import (
	"strings"

	"go.yaml.in/yaml/v4"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/muster/muster/cmd/muster/internal/flagtypes"
	"github.com/muster/muster/messages"
)

// retryDelay reads what --retry-delay takes, or the same as a list.
func (d *decoder) retryDelay(f field) *messages.RetryDelay {
	const want = "a duration like 10s, or the first and the longest, like [1s, 5m]"
	var text string
	if f.Kind == yaml.SequenceNode && len(f.Content) > 0 {
		text = strings.Join(d.texts(f, want), ",")
	} else {
		text = d.scalar(f, want)
	}
	delay, err := flagtypes.RetryDelay(text)
	d.check(f, err)
	return delay
}

func (d *decoder) keep(f field) *durationpb.Duration {
	keep, err := flagtypes.Keep(d.scalar(f, "a duration like 7d, or the word forever"))
	d.check(f, err)
	return keep
}
