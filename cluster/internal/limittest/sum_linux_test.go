package limittest

import (
	"bytes"
	"crypto/rand"
	"encoding/binary"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/cluster/internal/protocol"
	"github.com/muster/muster/cluster/internal/rpc"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

const (
	api  = "/muster.v1.Muster/"
	busy = "the server is at its limit of"
	// callers is enough that their requests together are several times the cap.
	callers  = 48
	crowdCap = 2560
)

var (
	plain      = http.Header{"Content-Type": {"application/proto"}}
	compressed = http.Header{"Content-Type": {"application/proto"}, "Content-Encoding": {"zstd"}}
)

func encode(t *testing.T, message proto.Message) []byte {
	encoded, err := proto.Marshal(message)
	require.NoError(t, err)
	return encoded
}

func pack(t *testing.T, message proto.Message) []byte {
	packed, err := new(rpc.Packer).Pack(message)
	require.NoError(t, err)
	return packed
}

// crowd makes many calls at once, and meanwhile small ones, which must all succeed at their first try.
func (s server) crowd(t *testing.T, call func()) {
	var calls sync.WaitGroup
	for range callers {
		calls.Go(call)
	}
	for range 20 {
		s.checkSmallCall(t)
	}
	calls.Wait()
	s.checkSmallCall(t)
}

func (s server) checkSmallCall(t *testing.T) {
	response, err := s.post(t, "client", api+"ListWorkers", plain, http.NoBody)
	if !assert.NoError(t, err) {
		return
	}
	if text := textOf(response); !s.isElecting(response, text) {
		assert.Equal(t, http.StatusOK, response.StatusCode, text)
	}
}

// isElecting reports whether a call failed for a change of leader, which a busy machine can cause among several servers.
func (s server) isElecting(response *http.Response, text string) bool {
	return s.joined && response.StatusCode == http.StatusServiceUnavailable && !strings.Contains(text, busy)
}

func textOf(response *http.Response) string {
	defer func() { _ = response.Body.Close() }()
	text, _ := io.ReadAll(io.LimitReader(response.Body, 1<<10))
	return string(text)
}

// crowdWith sends one request many times. Each must get as far as the wanted words, or be told that the server is busy.
func (s server) crowdWith(t *testing.T, method string, header http.Header, body []byte, want string) {
	served := make(chan bool, callers)
	s.crowd(t, func() {
		response, err := s.post(t, "client", api+method, header, bytes.NewReader(body))
		if !assert.NoError(t, err) {
			return
		}
		text := textOf(response)
		if strings.Contains(text, want) || s.isElecting(response, text) {
			served <- true
			return
		}
		assert.Equal(t, http.StatusServiceUnavailable, response.StatusCode)
		assert.Contains(t, text, busy)
	})
	t.Logf("%d of %d were let in at their first try", len(served), callers)
	assert.NotEmpty(t, served)
}

func largestKey() *messages.SubmitRequest {
	return &messages.SubmitRequest{Key: strings.Repeat("k", messages.MaxRequest-8)}
}

func TestManyOfTheLargestRequestsAtOnce(t *testing.T) {
	t.Run("on the wire", func(t *testing.T) {
		startServer(t, crowdCap, "").crowdWith(t, "Submit", plain, encode(t, largestKey()), "invalid_argument")
	})
	t.Run("once decompressed, through a follower", func(t *testing.T) {
		leader := startServer(t, crowdCap, "")
		follower := startServer(t, crowdCap, leader.read(t, "server.token"))
		follower.crowdWith(t, "Submit", compressed, pack(t, largestKey()), "invalid_argument")
	})
	t.Run("once decoded", func(t *testing.T) {
		s := startServer(t, crowdCap, "")
		steps := &messages.SubmitRequest{Workflow: &messages.Workflow{Steps: make([]*messages.Step, 4*messages.MaxSteps)}}
		s.crowdWith(t, "Submit", compressed, pack(t, steps), fmt.Sprint("limit of ", messages.MaxSteps))
	})
	t.Run("to check", func(t *testing.T) {
		// The jobs share their output, which is noticed once room for all of them has been allocated.
		startServer(t, crowdCap, "").crowdWith(t, "Submit", plain, encode(t, withOutputs(messages.MaxOutputs, "/same")), "invalid_argument")
	})
	t.Run("for files", func(t *testing.T) {
		s := startServer(t, crowdCap/4, "")
		files := &messages.ReadFilesRequest{Files: make([]*messages.FilePosition, 150_000)}
		s.crowdWith(t, "ReadFiles", compressed, pack(t, files), fmt.Sprint("limit of ", messages.MaxFilePieces))
	})
}

func TestClientsThatAreRefusedForWantOfRoomAllGetTheirTurn(t *testing.T) {
	s := startServer(t, crowdCap, "")
	// Noise does not compress, and so takes room as it arrives.
	noise := make([]byte, messages.MaxRequest/2)
	_, _ = rand.Read(noise)
	request := &messages.SubmitRequest{Key: string(noise)}
	var calls sync.WaitGroup
	for range 10 {
		client := s.connect(t)
		calls.Go(func() {
			_, err := messages.Call(t.Context(), client, request)
			assert.Equal(t, messages.Refusal_CODE_INVALID, messages.CodeOf(err), "%.200v", err)
		})
	}
	calls.Wait()
}

func TestManyLargeAnswersThatNobodyReads(t *testing.T) {
	s := startServer(t, crowdCap, "")
	id := accept(t, s.connect(t), submitOf(stepsOf(48, func(_ int, step *messages.Step) { step.Run = slices.Repeat([]string{strings.Repeat("a", 100<<10)}, 10) })...))
	request := encode(t, &messages.GetWorkflowRequest{Workflow: &messages.WorkflowRef{Id: id}, WithSpec: true})
	s.crowd(t, func() {
		response, err := s.post(t, "client", api+"GetWorkflow", plain, bytes.NewReader(request))
		if assert.NoError(t, err) && response.StatusCode != http.StatusOK {
			assert.Contains(t, textOf(response), busy)
		} else if err == nil {
			t.Cleanup(func() { _ = response.Body.Close() })
		}
	})
}

func TestManyLinksWithTheLargestWritesAtOnce(t *testing.T) {
	s := startServer(t, crowdCap/2, "")
	report := &wire.Report{Results: make([]*wire.Result, 100_000)}
	report.Results[0] = &wire.Result{Value: make([]byte, messages.MaxWorkerFrame-1<<20)}
	packed := pack(t, &protocol.Uplink{Frames: []*wire.WorkerFrame{{Session: 1, Body: &wire.WorkerFrame_Report{Report: report}}}})
	write := append(binary.BigEndian.AppendUint32([]byte{1}, uint32(len(packed))), packed...)
	header := http.Header{"Content-Type": {"application/connect+proto"}, "Connect-Content-Encoding": {"zstd"}}
	s.crowd(t, func() {
		response, err := s.post(t, "worker", rpc.LinkPath, header, bytes.NewReader(write))
		if assert.NoError(t, err) {
			assert.NotContains(t, textOf(response), "bad frame")
		}
	})
}
