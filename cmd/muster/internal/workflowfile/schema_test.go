package workflowfile

import (
	"encoding/json"
	"maps"
	"os"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

type schema struct {
	Properties  map[string]json.RawMessage `json:"properties"`
	Definitions map[string]schema          `json:"$defs"`
}

func assertSameKeys[T any](t *testing.T, parser keys[T], s schema) {
	t.Helper()
	assert.Equal(t, slices.Sorted(maps.Keys(parser)), slices.Sorted(maps.Keys(s.Properties)))
}

func TestTheSchemaHasTheParsersKeys(t *testing.T) {
	text, err := os.ReadFile("../../../../docs/workflow.schema.json")
	require.NoError(t, err)
	var top schema
	require.NoError(t, json.Unmarshal(text, &top))

	assertSameKeys(t, workflowKeys, top)
	assertSameKeys(t, detectorKeys, top.Definitions["cancel_when"])
	assertSameKeys(t, stepKeys, top.Definitions["step"])
	assertSameKeys(t, eachKeys, top.Definitions["each"])
	assertSameKeys(t, gangKeys, top.Definitions["gang"])
	assertSameKeys(t, candidateKeys, top.Definitions["candidate"])
}
