package query_test

import (
	"github.com/stretchr/testify/require"
	"github.com/tidwall/btree"
	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/actors/internal/records"
	"github.com/muster/muster/messages"
)

const (
	waiting   = messages.State_STATE_WAITING
	running   = messages.State_STATE_RUNNING
	succeeded = messages.State_STATE_SUCCEEDED
	failed    = messages.State_STATE_FAILED
	cancelled = messages.State_STATE_CANCELLED
	skipped   = messages.State_STATE_SKIPPED
)

// store counts its reads, so that a test can bound the work of a request without a clock.
type store struct {
	values btree.Map[string, []byte]
	reads  int
}

func (s *store) Get(key []byte) []byte {
	s.reads++
	value, _ := s.values.Get(string(key))
	return value
}

func (s *store) Scan(from, to []byte, visit func(key, value []byte) bool) {
	s.reads++
	s.values.Ascend(string(from), func(key string, value []byte) bool {
		return key < string(to) && visit([]byte(key), value)
	})
}

// put stores an empty value for a nil record.
func (s *store) put(key records.Key, record proto.Message) {
	var w records.Writes
	w.Put(key, record)
	s.putAll(w)
}

func (s *store) putAll(writes records.Writes) {
	for _, write := range writes {
		s.values.Set(string(write.Key), append([]byte{}, write.Value...))
	}
}

// joinPages follows the tokens to the end. No page may hold more than size entries.
func joinPages[T any](t require.TestingT, size int32, page func(token string) (entries []T, next string)) (all []T) {
	seen := map[string]bool{}
	for token := ""; !seen[token]; {
		seen[token] = true
		entries, next := page(token)
		require.LessOrEqual(t, len(entries), int(size))
		all = append(all, entries...)
		if next == "" {
			return all
		}
		token = next
	}
	require.Fail(t, "a page token came twice")
	return nil
}
