package files_test

import (
	"reflect"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/cluster/files"
)

// The comparison with the last release does not follow aliases into internal packages, so this test keeps their members.
func TestTheMembersOfAliasedTypesAreThoseThatWerePromised(t *testing.T) {
	promised := map[reflect.Type]string{
		reflect.TypeFor[files.Disk]():      "Append Lstat MkdirAll Now Open ReadDir ReadFile Readlink RemoveAll Rename Stat Touch",
		reflect.TypeFor[*files.Keeper]():   "Examine Foresee Stage",
		reflect.TypeFor[*files.Job]():      "Begin Claims Contents Finish Inputs ResultWithoutRunning Verify Why",
		reflect.TypeFor[*files.Staged]():   "Finish Folders Opening WriteLists",
		reflect.TypeFor[*files.Pending]():  "Path Stdin",
		reflect.TypeFor[*files.Forecast](): "Why Inputs Awaited Missing Reuse",
		reflect.TypeFor[*files.Snapshot](): "Send Workflow Files Warnings",
		reflect.TypeFor[*files.Delivery](): "Fetch Follow Client Folder Disk Progress Notice Written Current Removed Downloaded",
		reflect.TypeFor[*files.Moved]():    "Files Bytes",
	}
	for aliased, names := range promised {
		require.ElementsMatch(t, strings.Fields(names), exportedMembers(aliased), aliased.String())
	}
}

func exportedMembers(of reflect.Type) (names []string) {
	for method := range of.Methods() {
		names = append(names, method.Name)
	}
	if of.Kind() != reflect.Pointer {
		return names
	}
	for _, field := range reflect.VisibleFields(of.Elem()) {
		if field.IsExported() {
			names = append(names, field.Name)
		}
	}
	return names
}
