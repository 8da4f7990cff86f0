package locality

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/messages"
)

func TestTheWorkerWithTheMostBytesComesFirst(t *testing.T) {
	var h Holdings
	require.True(t, h.Add("a", 1))
	require.False(t, h.Add("a", 1))
	h.Add("a", 2)
	h.Add("b", 3)
	h.Add("c", 3)
	h.Add("c", 1)
	files := []File{{1, 10}, {2, 10}, {3, 50}, {4, 99}}
	require.Equal(t, []Share{{"c", 60}, {"b", 50}, {"a", 20}}, h.Shares(files))

	h.Forget("c")
	h.Remove("a", 2)
	require.Equal(t, []Share{{"b", 50}, {"a", 10}}, h.Shares(files))
	require.True(t, h.Add("c", 1))
}

func TestOnlyTheLatestFilesAndHoldersAreRemembered(t *testing.T) {
	var h Holdings
	for id := range ID(maxFiles + 1) {
		h.Add("a", id)
		h.Add("a", 0)
	}
	require.Len(t, h.files, maxFiles)
	require.NotEmpty(t, h.Shares([]File{{0, 1}}))
	require.Empty(t, h.Shares([]File{{1, 1}}))

	for i := range maxHolders {
		h.Add(fmt.Sprint("w", i), 0)
	}
	shares := h.Shares([]File{{0, 1}})
	require.Len(t, shares, maxHolders)
	require.Equal(t, "w0", shares[0].Worker)
}

func TestAJobReadsWhatItNamesAndElseAllThatItIsAfter(t *testing.T) {
	var c Catalog
	add := func(maker int, path string, mebibytes int64) File {
		file, _ := c.Add(maker, &messages.StagedFile{Path: path, Hash: []byte(path), Size: mebibytes << 20})
		return file
	}
	add(Submitter, "small", 0)
	require.True(t, c.Empty())
	model, inFolder := add(Submitter, "model", 9), add(Submitter, "data/a", 1)
	add(Submitter, "data2", 5)
	first, second := add(0, "out/1", 2), add(0, "out/2", 3)

	require.Empty(t, c.Inputs(Reading{Named: []string{"small", "data"}}))
	require.Equal(t, []File{model, inFolder}, c.Inputs(Reading{Named: []string{"model", "model"}, Declared: []string{"data"}}))
	require.Equal(t, []File{second, first}, c.Inputs(Reading{After: []int{0}}))
	require.Equal(t, []File{first}, c.Inputs(Reading{Named: []string{"out/1"}, After: []int{0}}))
}

func TestOnlyTheLargestInputsAndTheLatestPathsCount(t *testing.T) {
	var c Catalog
	for i := range maxPaths + 1 {
		c.Add(0, &messages.StagedFile{Path: fmt.Sprint("out/", i), Hash: fmt.Append(nil, i), Size: messages.LargeFile + int64(i)})
	}
	require.Equal(t, maxPaths, c.byPath.Len())
	require.Empty(t, c.Inputs(Reading{Named: []string{"out/0"}}))
	inputs := c.Inputs(Reading{After: []int{0}})
	require.Len(t, inputs, maxInputs)
	require.EqualValues(t, messages.LargeFile+maxPaths, inputs[0].Size)
}
