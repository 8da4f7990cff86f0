package client

import (
	"crypto/sha256"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/muster/muster/messages"
)

// Occurrences gives keys to the children of one attempt that have none. Another attempt that makes the same submits gets
// the same keys. The zero value is ready, and it is safe for concurrent use.
type Occurrences struct {
	mu     sync.Mutex
	counts map[work]*occurrences
}

// work identifies a workflow by its functions and inputs.
type work [16]byte

type occurrences struct {
	last int
	// failed holds the numbers of submits that returned an error. Such a submit may have made a child all the same, which the
	// next one must find and not double.
	failed []int
}

// Submit calls send with a copy of the request that has its key.
func (o *Occurrences) Submit(request *messages.SubmitRequest, send func(*messages.SubmitRequest) error) error {
	identity := workOf(request.GetWorkflow())
	number := o.take(identity)
	keyed := ShallowCopy(request)
	keyed.Key = fmt.Sprintf("%x#%d", identity, number)
	// The options may have changed since an earlier attempt, with a deploy or with the time of day.
	keyed.AcceptExisting = true
	err := send(keyed)
	if err != nil {
		o.giveBack(identity, number)
	}
	return err
}

func (o *Occurrences) take(identity work) int {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.counts == nil {
		o.counts = map[work]*occurrences{}
	}
	count := o.counts[identity]
	if count == nil {
		count = &occurrences{}
		o.counts[identity] = count
	}
	if len(count.failed) > 0 {
		number := count.failed[0]
		count.failed = count.failed[1:]
		return number
	}
	count.last++
	return count.last
}

func (o *Occurrences) giveBack(identity work, number int) {
	o.mu.Lock()
	defer o.mu.Unlock()
	count := o.counts[identity]
	count.failed = append(count.failed, number)
	slices.Sort(count.failed)
}

// workOf sums up all that decides a workflow's results, and none of its options.
func workOf(workflow *messages.Workflow) work {
	hash := sha256.New()
	steps := workflow.GetSteps()
	for _, step := range steps {
		each := step.GetEach()
		_, _ = fmt.Fprintf(hash, "step %q %s %t %d", step.GetFunction(), digestOf([]string{step.GetInput()}), each != nil, step.GetGang().GetSize())
		if len(steps) > 1 {
			// Steps take their inputs from each other by name.
			_, _ = fmt.Fprintf(hash, " %q %q %q %q %q", step.GetName(), step.GetGather(), step.GetGatherAny(), each.GetFrom(), each.GetFollow())
		}
		for _, source := range each.GetSources() {
			describeSource(hash, source)
		}
	}
	return work(hash.Sum(nil))
}

// describeSource writes the same for a table whether or not it has been uploaded.
func describeSource(to io.Writer, source *messages.Source) {
	digest := source.GetUpload().GetDigest()
	if digest == "" {
		digest = digestOf(source.GetValues())
	}
	numbers := source.GetRange()
	_, _ = fmt.Fprintf(to, " source %q %q %t %d %d %d %d", digest, source.GetColumns(), source.GetZip(),
		numbers.GetFirst(), numbers.GetLast(), numbers.GetStride(), numbers.GetWidth())
}
