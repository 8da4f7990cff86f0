package s3store_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/cluster/internal/s3store"
	"github.com/muster/muster/messages"
)

const secret = "hunter2"

func mocked(t *testing.T, handler http.HandlerFunc) s3store.Config {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return s3store.Config{URL: "s3://bucket/prefix", Endpoint: server.URL, Region: "us-east-1", AccessKeyID: "key", SecretAccessKey: secret}
}

func TestABadAddressIsRefusedWithoutItsSecret(t *testing.T) {
	config := mocked(t, func(http.ResponseWriter, *http.Request) { t.Error("the store was called") })
	for url, location := range map[string]string{"s3://bucket": "s3://bucket", "s3://bucket/": "s3://bucket", "s3://bucket/a/b/": "s3://bucket/a/b"} {
		config.URL = url
		assert.Equal(t, location, open(t, config).Location())
	}
	refused := func(config s3store.Config) {
		_, err := s3store.New(config)
		if assert.Equal(t, messages.Refusal_CODE_INVALID, messages.CodeOf(err), config) {
			assert.NotContains(t, err.Error(), secret)
		}
	}
	for _, endpoint := range []string{"127.0.0.1:1", "ftp://127.0.0.1", config.Endpoint + "/bucket", "http://key:" + secret + "@127.0.0.1:1"} {
		wrong := config
		wrong.Endpoint = endpoint
		refused(wrong)
	}
	for _, url := range []string{"", "bucket/prefix", "s3://", "s3:///a", "s3://bucket//a", "s3://bucket/a+b", "s3://bucket/../a", "s3://key:" + secret + "@bucket", "s3://key:a/" + secret + "@bucket"} {
		config.URL = url
		refused(config)
	}
}

func TestCredentialsComeFromTheVariablesAndThenFromTheFile(t *testing.T) {
	signatures := make(chan string, 1)
	config := mocked(t, func(w http.ResponseWriter, r *http.Request) {
		signatures <- r.Header.Get("Authorization")
		w.WriteHeader(http.StatusNotFound)
	})
	file := filepath.Join(t.TempDir(), "credentials")
	for name, value := range map[string]string{
		"AWS_ENDPOINT_URL_S3": "", "AWS_ENDPOINT_URL": config.Endpoint, "AWS_REGION": "mars-1", "AWS_PROFILE": "lab",
		"AWS_SHARED_CREDENTIALS_FILE": file, "AWS_CONFIG_FILE": file + ".absent",
		"AWS_ACCESS_KEY_ID": "", "AWS_SECRET_ACCESS_KEY": "", "AWS_SESSION_TOKEN": "",
	} {
		t.Setenv(name, value)
	}
	config = s3store.Config{URL: config.URL}
	signature := func() string {
		_, err := open(t, config).Marker(t.Context())
		require.NoError(t, err)
		return <-signatures
	}
	_, err := s3store.New(config)
	require.ErrorContains(t, err, "there are no S3 credentials")

	require.NoError(t, os.WriteFile(file, []byte("[lab]\naws_secret_access_key "+secret+"\n"), 0o600))
	_, err = s3store.New(config)
	require.ErrorContains(t, err, `the profile "lab"`)
	assert.NotContains(t, err.Error(), secret)

	require.NoError(t, os.WriteFile(file, []byte("[lab]\naws_access_key_id = filed\naws_secret_access_key = "+secret+"\n"), 0o600))
	assert.Regexp(t, `Credential=filed/\d+/mars-1/`, signature())

	t.Setenv("AWS_ACCESS_KEY_ID", "set")
	_, err = s3store.New(config)
	require.ErrorContains(t, err, "incomplete")
	t.Setenv("AWS_SECRET_ACCESS_KEY", secret)
	assert.Contains(t, signature(), "Credential=set/")
}

func TestAStoreThatQuotesASecretIsNotRepeated(t *testing.T) {
	config := mocked(t, func(w http.ResponseWriter, r *http.Request) {
		w.WriteHeader(http.StatusBadRequest)
		_, _ = fmt.Fprintf(w, "<Error><Code>Odd</Code><Message>got %s</Message></Error>", r.Header.Get("X-Amz-Security-Token"))
	})
	config.SessionToken = "open-sesame"
	_, err := open(t, config).Marker(t.Context())
	assert.ErrorContains(t, err, "(Odd: got [secret])")
}

func TestAStoreThatHangsUpIsUnavailable(t *testing.T) {
	t.Parallel()
	config := mocked(t, func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	_, err := open(t, config).Marker(t.Context())
	assert.ErrorContains(t, err, "cannot reach the S3 store at "+config.Endpoint)
	assert.Equal(t, messages.Refusal_CODE_UNAVAILABLE, messages.CodeOf(err))
}
