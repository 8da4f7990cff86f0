package s3store

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/minio/minio-go/v7"

	"github.com/muster/muster/cluster/internal/filestore"
	"github.com/muster/muster/messages"
)

func codeOf(err error) string { return minio.ToErrorResponse(err).Code }

func conflict(format string, args ...any) error {
	return messages.Refuse(messages.Refusal_CODE_CONFLICT, format, args...)
}

func unavailable(format string, args ...any) error {
	return messages.Refuse(messages.Refusal_CODE_UNAVAILABLE, format, args...)
}

// explain turns the library's error, or nil, into a refusal. That reaches clients and workers, so it holds no credentials.
func (s *Store) explain(ctx context.Context, err error) error {
	if err == nil || messages.CodeOf(err) != messages.Refusal_CODE_UNSPECIFIED {
		return err
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	store := "the S3 store at " + s.client.EndpointURL().String()
	answer := minio.ToErrorResponse(err)
	if answer.Code == "" && answer.StatusCode == 0 {
		if failure, ok := errors.AsType[*url.Error](err); ok {
			err = failure.Err
		}
		return unavailable("cannot reach %s: %s; check that it is up, and AWS_ENDPOINT_URL on the servers", store, s.withoutSecrets(err.Error()))
	}
	code, said := s.withoutSecrets(answer.Code), s.withoutSecrets(answer.Message)
	switch answer.Code {
	case minio.NoSuchBucket:
		return conflict("%s has no bucket %q; make it there, or name another", store, s.bucket)
	case "InvalidAccessKeyId", "SignatureDoesNotMatch", "ExpiredToken", "InvalidToken":
		return conflict("%s does not accept the server's credentials (%s); check AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or the profile", store, code)
	case minio.AccessDenied:
		return conflict("%s denies the server access to %s; check its credentials, which must allow it to list, read, write and delete there", store, s.Location())
	case minio.AuthorizationHeaderMalformed, minio.InvalidRegion, "PermanentRedirect":
		return conflict("%s has the bucket %q in another region (%s: %s); check AWS_REGION", store, s.bucket, code, said)
	case "QuotaExceeded", "XMinioStorageFull", "XMinioAdminBucketQuotaExceeded":
		return fmt.Errorf("%w: %s has no room in the bucket %q (%s)", filestore.ErrFull, store, s.bucket, code)
	case minio.NoSuchUpload, "RequestTimeout", "ConditionalRequestConflict":
		return unavailable("%s failed (%s: %s)", store, code, said)
	}
	if answer.StatusCode >= http.StatusInternalServerError || answer.StatusCode == http.StatusTooManyRequests {
		return unavailable("%s failed (%s: %s)", store, code, said)
	}
	return conflict("%s refused a request for %s (%s: %s)", store, s.Location(), code, said)
}

// withoutSecrets cleans and shortens text from the store, which may quote the request.
func (s *Store) withoutSecrets(text string) string {
	value, _ := s.credentials.GetWithContext(nil)
	for _, secret := range []string{value.SecretAccessKey, value.SessionToken} {
		if secret != "" {
			text = strings.ReplaceAll(text, secret, "[secret]")
		}
	}
	return fmt.Sprintf("%.300s", strings.Join(strings.Fields(text), " "))
}
