package testkit

import (
	"cmp"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/asynkron/protoactor-go/actor"
)

// pointersFollowed bounds how deep the contents of a message are read, since pointers and slices may form a cycle.
const pointersFollowed = 3

// arrival is a goroutine that waits for a turn.
type arrival struct {
	task *task
	// subjects is what its call carries.
	subjects []any
	// text is the subjects as fmt prints them, and contents is what lies behind their pointers.
	text, contents string
}

// sortArrivals orders tasks by their numbers, and guests by what they carry. Guests that carry the same can usually
// stand in for one another, and are taken in the order in which they were started. That is the last resort, because
// Go starts the timers of one moment in a random order.
func sortArrivals(arrivals []arrival) {
	alike := map[string]int{}
	for i, a := range arrivals {
		if a.task.guest {
			arrivals[i].text = describeSubjects(a.subjects)
			alike[arrivals[i].text]++
		}
	}
	for i, a := range arrivals {
		if a.task.guest && alike[a.text] > 1 {
			arrivals[i].contents = describeContents(a.subjects)
		}
	}
	slices.SortFunc(arrivals, func(a, b arrival) int {
		return cmp.Or(
			cmp.Compare(a.task.number, b.task.number), cmp.Compare(a.text, b.text), cmp.Compare(a.contents, b.contents),
			cmp.Compare(a.task.goroutine, b.task.goroutine),
		)
	})
}

var address = regexp.MustCompile(`0x[0-9a-f]+`)

func describeSubjects(subjects []any) string {
	var out strings.Builder
	for _, subject := range subjects {
		_, message, sender := actor.UnwrapEnvelope(subject)
		if isFuture(sender) {
			// The root context draws a future's id before the sender has its turn, so the id is the outcome of a race.
			sender = nil
		}
		fmt.Fprintf(&out, "%T %+v %s\n", message, message, sender.GetId())
	}
	return address.ReplaceAllString(out.String(), "")
}

func isFuture(pid *actor.PID) bool { return strings.HasPrefix(pid.GetId(), "future") }

func describeContents(subjects []any) string {
	var out strings.Builder
	for _, subject := range subjects {
		writeContents(&out, reflect.ValueOf(actor.UnwrapEnvelopeMessage(subject)), pointersFollowed)
	}
	return out.String()
}

// writeContents leaves out maps, because it would be fatal to read one that a goroutine outside the bubble writes.
func writeContents(out *strings.Builder, value reflect.Value, depth int) {
	switch kind := value.Kind(); {
	case depth < 0:
	case kind == reflect.Pointer:
		writeContents(out, value.Elem(), depth-1)
	case kind == reflect.Interface:
		writeContents(out, value.Elem(), depth)
	case kind == reflect.Slice || kind == reflect.Array:
		for i := range value.Len() {
			writeContents(out, value.Index(i), depth-1)
		}
	case kind == reflect.Struct && isPlainData(value.Type()):
		for i := range value.NumField() {
			writeContents(out, value.Field(i), depth)
		}
	case kind == reflect.Bool || kind == reflect.String || value.CanInt() || value.CanUint() || value.CanFloat():
		fmt.Fprintf(out, "%v ", value)
	}
}

// isPlainData reports whether a struct is safe to read. One with a lock or an atomic may be in use outside the bubble.
func isPlainData(structure reflect.Type) bool {
	for field := range structure.Fields() {
		if from := field.Type.PkgPath(); from == "sync" || from == "sync/atomic" {
			return false
		}
	}
	// A protobuf message points to the state of its type, and a time to that of its zone, which are both filled in lazily.
	return !strings.HasPrefix(structure.PkgPath(), "google.golang.org/protobuf/internal") && structure != reflect.TypeFor[time.Location]()
}
