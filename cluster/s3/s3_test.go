package s3_test

import (
	"os/exec"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAProgramThatDoesNotAskForS3LinksNoClientForIt(t *testing.T) {
	t.Parallel()
	linked := func(packages ...string) string {
		list, err := exec.CommandContext(t.Context(), "go", append([]string{"list", "-deps"}, packages...)...).Output()
		require.NoError(t, err)
		return string(list)
	}
	assert.Contains(t, linked("."), "minio")
	assert.NotContains(t, linked("..", "../files", "../../testkit", "../../actors", "../../messages/..."), "minio")
}
