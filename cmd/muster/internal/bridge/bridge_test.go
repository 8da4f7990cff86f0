package bridge

import (
	"bufio"
	"bytes"
	"context"
	"encoding/binary"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/go-hclog"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/muster/muster/messages"
)

// The Python package's tests drive the whole command. These cover what it never sends.

func frameOf(header string, list ...string) []byte {
	var v values
	for _, value := range list {
		v.add([]byte(value))
	}
	counts, _ := binary.Append(nil, binary.LittleEndian, []uint32{uint32(len(header)), uint32(len(list)), uint32(len(v.content))})
	return slices.Concat(counts, []byte(header), v.sizes, v.content)
}

func TestValuesThatComeAheadBelongToTheNextRequest(t *testing.T) {
	in := slices.Concat(frameOf(`{"op":"values"}`, "a", ""), frameOf(`{"op":"map"}`, "\x00\xff"), frameOf(`{"op":"cores"}`))
	requests := make(chan *request, 2)
	require.ErrorIs(t, readRequests(t.Context(), bytes.NewReader(in), requests), io.EOF)
	require.Equal(t, []string{"a", "", "\x00\xff"}, (<-requests).values)
	require.Empty(t, (<-requests).values)
}

func TestTextTypedAtTheBridgeIsRefused(t *testing.T) {
	err := Serve(t.Context(), strings.NewReader("what is this command?\n"), io.Discard, nil, hclog.NewNullLogger())
	require.ErrorContains(t, err, "only for the Python package")
}

func TestAnotherProtocolIsRefusedAndTheEndOfTheInputIsNoError(t *testing.T) {
	in, toBridge := io.Pipe()
	fromBridge, out := io.Pipe()
	ended := make(chan error)
	go func() { ended <- Serve(t.Context(), in, out, nil, hclog.NewNullLogger()) }()
	reader := bufio.NewReader(fromBridge)
	line, err := reader.ReadString('\n')
	require.NoError(t, err)
	require.Equal(t, "muster bridge 1\n", line)
	_, err = toBridge.Write(frameOf(`{"id":1,"op":"open","protocol":2}`))
	require.NoError(t, err)
	reply, err := reader.ReadString('}')
	require.NoError(t, err)
	require.Contains(t, reply, "version 1 of the protocol")
	require.NoError(t, toBridge.Close())
	require.NoError(t, <-ended)
}

func TestEachItemHasOneJobAndEachJobOneItem(t *testing.T) {
	const size = 6
	for set := range 1 << size {
		var spilled []int
		for place := range size {
			if set>>place&1 == 1 {
				spilled = append(spilled, place)
			}
		}
		l, err := newLayout(size, spilled)
		require.NoError(t, err)
		items := strings.Split("abcdef", "")
		byStep := l.split(items)
		for place, item := range items {
			step, index, _ := l.jobAt(place)
			require.Equal(t, item, byStep[step][index-1])
			back, ok := l.placeOf(step, index)
			require.True(t, ok)
			require.Equal(t, place, back)
		}
		for _, step := range []string{plainStep, spilledStep} {
			_, ok := l.placeOf(step, int64(len(byStep[step])+1))
			require.False(t, ok)
		}
	}
}

func TestASettingThatIsLeftOutOfASecondRunIsTakenBack(t *testing.T) {
	earlier := &messages.Step{Needs: &messages.Needs{Gpus: new(1.0)}, Timeout: durationpb.New(5)}
	change := changeBetween(earlier, &messages.Step{})
	require.Equal(t, new(0.0), change.Needs.Gpus)
	require.NotNil(t, change.Timeout)
	require.Nil(t, changeBetween(earlier, earlier))
}

func FuzzRequests(f *testing.F) {
	f.Add(frameOf(`{"op":"map","spilled":[1],"files":[{"path":"b","hash":"00"}],"command":["sh"]}`, "a", "b"))
	f.Add(slices.Concat(frameOf(`{"op":"values"}`, "a"), frameOf(`{"op":"cancel","place":-1}`)))
	f.Add(frameOf(`null`)[:14])
	f.Fuzz(func(t *testing.T, data []byte) {
		// A frame has twelve bytes at least, so the channel has room for all.
		requests := make(chan *request, len(data))
		require.Error(t, readRequests(context.Background(), bytes.NewReader(data), requests))
		close(requests)
		for r := range requests {
			l, err := newLayout(len(r.values), r.Spilled)
			if err != nil {
				continue
			}
			if r.Place != nil {
				l.jobAt(*r.Place)
			}
			workflow, err := workflowOf(r, l, &messages.Workflow{Steps: []*messages.Step{{}}})
			if err != nil {
				continue
			}
			jobs := 0
			for _, step := range workflow.Steps {
				jobs += len(step.Each.Sources[0].Values)
			}
			require.Len(t, r.values, jobs)
		}
	})
}
