package s3store

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
	"github.com/minio/minio-go/v7/pkg/s3utils"

	"github.com/muster/muster/messages"
)

const (
	amazon = "https://s3.amazonaws.com"
	// maxPrefix leaves room for the names of the objects within S3's 1,024 bytes.
	maxPrefix = 900
	// prefixCharacters are those that every store lists as they are. Some give back a plus so that it reads as a space.
	prefixCharacters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_.=/"
	// silence is how long a connection may carry nothing before its request fails.
	silence     = time.Minute
	dialTimeout = 10 * time.Second
	// profileLife is how long credentials from a file are used before it is read again.
	profileLife = time.Minute
)

// Config is described by its twin in the package cluster/s3.
type Config struct {
	URL, Endpoint, Region                      string
	AccessKeyID, SecretAccessKey, SessionToken string
}

func invalid(format string, args ...any) error {
	return messages.Refuse(messages.Refusal_CODE_INVALID, format, args...)
}

// parseURL gives a prefix that is empty or ends in a slash. Its errors do not repeat a text that may hold a secret.
func parseURL(text string) (bucket, prefix string, err error) {
	rest, isS3 := strings.CutPrefix(text, "s3://")
	bucket, prefix, _ = strings.Cut(strings.TrimSuffix(rest, "/"), "/")
	switch {
	case !isS3:
		return "", "", invalid("write the place for files as s3://BUCKET/PREFIX; the address of a store other than Amazon's goes in AWS_ENDPOINT_URL")
	case strings.ContainsAny(rest, "@?") || strings.Contains(bucket, ":"):
		return "", "", invalid("write only s3://BUCKET/PREFIX; the address and the credentials go in AWS_ENDPOINT_URL, AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY")
	case s3utils.CheckValidBucketName(bucket) != nil:
		return "", "", invalid("%.100q is not the name of a bucket; write s3://BUCKET/PREFIX", bucket)
	case prefix == "":
		return bucket, "", nil
	case len(prefix) > maxPrefix || prefix == "." || !fs.ValidPath(prefix) || strings.Trim(prefix, prefixCharacters) != "":
		return "", "", invalid("the prefix %.100q must be a clean path of up to %d letters, digits, and characters of - _ . = /", prefix, maxPrefix)
	}
	return bucket, prefix + "/", nil
}

func (c Config) endpoint() (*url.URL, error) {
	endpoint, err := url.Parse(cmp.Or(c.Endpoint, os.Getenv("AWS_ENDPOINT_URL_S3"), os.Getenv("AWS_ENDPOINT_URL"), amazon))
	if err == nil && endpoint.Host != "" && (endpoint.Scheme == "http" || endpoint.Scheme == "https") {
		bare := &url.URL{Scheme: endpoint.Scheme, Host: endpoint.Host}
		if bare.String() == strings.TrimSuffix(endpoint.String(), "/") {
			return bare, nil
		}
	}
	return nil, invalid("write the S3 endpoint (AWS_ENDPOINT_URL) as https://HOST or http://HOST:PORT, with nothing else in it")
}

// credentials never asks a machine's metadata service.
func (c Config) credentials() (*credentials.Credentials, error) {
	if c.AccessKeyID == "" && c.SecretAccessKey == "" {
		c.AccessKeyID = os.Getenv("AWS_ACCESS_KEY_ID")
		c.SecretAccessKey = os.Getenv("AWS_SECRET_ACCESS_KEY")
		c.SessionToken = os.Getenv("AWS_SESSION_TOKEN")
	}
	switch {
	case c.AccessKeyID != "" && c.SecretAccessKey != "":
		return credentials.NewStaticV4(c.AccessKeyID, c.SecretAccessKey, c.SessionToken), nil
	case c.AccessKeyID != "" || c.SecretAccessKey != "":
		return nil, invalid("the S3 credentials are incomplete; set both AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY")
	}
	fromFile := credentials.New(&profile{})
	_, err := fromFile.GetWithContext(nil)
	return fromFile, err
}

// profile is the shared credentials file. The library's own provider reads that for every request, and quotes its lines in errors.
type profile struct{ credentials.Expiry }

func (p *profile) Retrieve() (credentials.Value, error) { return p.RetrieveWithCredContext(nil) }

func (p *profile) RetrieveWithCredContext(call *credentials.CredContext) (credentials.Value, error) {
	value, err := new(credentials.FileAWSCredentials).RetrieveWithCredContext(call)
	if err == nil && value.AccessKeyID != "" {
		p.SetExpiration(time.Now().Add(profileLife), 0)
		return value, nil
	}
	file := cmp.Or(os.Getenv("AWS_SHARED_CREDENTIALS_FILE"), "~/.aws/credentials")
	name := cmp.Or(os.Getenv("AWS_PROFILE"), "default")
	if errors.Is(err, fs.ErrNotExist) {
		return value, invalid("there are no S3 credentials; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or put them in %s", file)
	}
	return value, invalid("no S3 credentials could be read from the profile %q in %s; mend it, or set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY", name, file)
}

func newTransport(secure bool) (*http.Transport, error) {
	transport, err := minio.DefaultTransport(secure)
	if err != nil {
		return nil, err
	}
	transport.MaxIdleConnsPerHost = 2 * requestsAtOnce
	transport.IdleConnTimeout = silence / 2
	transport.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := (&net.Dialer{Timeout: dialTimeout}).DialContext(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return impatientConn{conn}, nil
	}
	return transport, nil
}

// impatientConn fails when nothing moves either way. A timeout for a whole request would have to guess the rate.
type impatientConn struct{ net.Conn }

func (c impatientConn) Read(p []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(silence))
	return c.Conn.Read(p)
}

func (c impatientConn) Write(p []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(silence))
	return c.Conn.Write(p)
}
