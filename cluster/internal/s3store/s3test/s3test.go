// Package s3test leads tests to the S3 server that .ci/with-s3 starts. It never reads the AWS variables, so no test can
// reach a developer's own account.
package s3test

import (
	"crypto/rand"
	"os"
	"testing"

	"github.com/muster/muster/cluster/internal/s3store"
)

// Given reports whether there is a server.
func Given() bool { return os.Getenv("MUSTER_TEST_S3_ENDPOINT") != "" }

// Config names a new, empty prefix. It skips the test if there is no server.
func Config(t testing.TB) s3store.Config {
	if !Given() {
		t.Skip("there is no S3 server; run the test under .ci/with-s3")
	}
	return s3store.Config{
		URL:      "s3://" + os.Getenv("MUSTER_TEST_S3_BUCKET") + "/tests/" + rand.Text(),
		Endpoint: os.Getenv("MUSTER_TEST_S3_ENDPOINT"), Region: "us-east-1",
		AccessKeyID: os.Getenv("MUSTER_TEST_S3_KEY"), SecretAccessKey: os.Getenv("MUSTER_TEST_S3_SECRET"),
	}
}
