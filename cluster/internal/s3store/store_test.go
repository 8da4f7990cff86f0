package s3store_test

import (
	"bytes"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/cluster/internal/filestore"
	"github.com/muster/muster/cluster/internal/filestore/storetest"
	"github.com/muster/muster/cluster/internal/s3store"
	"github.com/muster/muster/cluster/internal/s3store/s3test"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

func open(t *testing.T, config s3store.Config) *s3store.Store {
	store, err := s3store.New(config)
	require.NoError(t, err)
	store.UseSmallParts()
	t.Cleanup(store.CloseIdle)
	return store
}

func uploads(t *testing.T, store *s3store.Store) (keys []string) {
	client, bucket, prefix := store.Raw()
	page, err := client.ListMultipartUploads(t.Context(), bucket, prefix, "", "", "", 100)
	require.NoError(t, err)
	for _, upload := range page.Uploads {
		keys = append(keys, strings.TrimPrefix(upload.Key, prefix))
	}
	return keys
}

func TestConforms(t *testing.T) {
	storetest.Run(t, func(t *testing.T) filestore.Store { return open(t, s3test.Config(t)) })
}

func TestAFileInPartsAppearsOnlyIfItIsRight(t *testing.T) {
	store := open(t, s3test.Config(t))
	content := storetest.Content(2*s3store.LeastPart + 1)
	file := storetest.File(content)
	changed := bytes.Clone(content)
	changed[len(changed)-1]++
	for _, wrong := range [][]byte{changed, content[:s3store.LeastPart+7]} {
		err := store.Put(t.Context(), []filestore.Incoming{{Hash: file.Hash, Size: file.Size, Content: bytes.NewReader(wrong)}})
		require.ErrorIs(t, err, filestore.ErrMismatch)
		sizes, err := store.Sizes(t.Context(), []wire.Hash{file.Hash})
		require.NoError(t, err)
		assert.Equal(t, []int64{filestore.Absent}, sizes)
		assert.Empty(t, uploads(t, store))
	}

	require.NoError(t, store.Put(t.Context(), []filestore.Incoming{file}))
	part, size, err := store.OpenRange(t.Context(), file.Hash, s3store.LeastPart-2, 4)
	require.NoError(t, err)
	read, err := io.ReadAll(part)
	require.NoError(t, err)
	require.NoError(t, part.Close())
	assert.Equal(t, file.Size, size)
	assert.Equal(t, content[s3store.LeastPart-2:][:4], read)
}

func TestOnlyItsOwnAbandonedUploadsAreAborted(t *testing.T) {
	store := open(t, s3test.Config(t))
	client, bucket, prefix := store.Raw()
	for _, name := range []string{wire.Hash{1}.String(), "notes"} {
		key := prefix + "muster-files/" + name
		upload, err := client.NewMultipartUpload(t.Context(), bucket, key, minio.PutObjectOptions{})
		require.NoError(t, err)
		_, err = client.PutObjectPart(t.Context(), bucket, key, upload, 1, strings.NewReader("x"), 1, minio.PutObjectPartOptions{})
		require.NoError(t, err)
	}
	require.NoError(t, store.AbortUploads(t.Context(), time.Now().Add(-time.Hour)))
	assert.Len(t, uploads(t, store), 2)
	require.NoError(t, store.AbortUploads(t.Context(), time.Now().Add(time.Hour)))
	assert.Equal(t, []string{"muster-files/notes"}, uploads(t, store))
}

func TestObjectsThatItDidNotMakeAreNotListed(t *testing.T) {
	store := open(t, s3test.Config(t))
	client, bucket, prefix := store.Raw()
	hash := wire.Hash{0xab}.String()
	for _, name := range []string{hash, "muster-files/notes", "muster-files/" + strings.ToUpper(hash), "muster-files/inner/muster-files/" + hash} {
		_, err := client.PutObject(t.Context(), bucket, prefix+name, strings.NewReader("x"), 1, "", "", minio.PutObjectOptions{})
		require.NoError(t, err)
	}
	for info, err := range store.List(t.Context()) {
		t.Errorf("listed %v, %v", info, err)
	}
}

func TestTheFirstMarkerStays(t *testing.T) {
	store := open(t, s3test.Config(t))
	first, second := filestore.Marker{Cluster: "a", Copy: "1"}, filestore.Marker{Cluster: "b", Copy: "2"}
	for _, marker := range []filestore.Marker{first, second} {
		found, err := store.CreateMarker(t.Context(), marker)
		require.NoError(t, err)
		assert.Equal(t, first, found)
	}
	require.NoError(t, store.ReplaceMarker(t.Context(), second))
	found, err := store.Marker(t.Context())
	require.NoError(t, err)
	assert.Equal(t, second, found)
}

func TestARealStoresRefusalsSayWhatToCheck(t *testing.T) {
	for words, spoil := range map[string]func(*s3store.Config){
		`has no bucket "absent"`: func(c *s3store.Config) { c.URL = "s3://absent/x" },
		"SignatureDoesNotMatch":  func(c *s3store.Config) { c.SecretAccessKey += "x" },
		"InvalidAccessKeyId":     func(c *s3store.Config) { c.AccessKeyID += "x" },
	} {
		config := s3test.Config(t)
		spoil(&config)
		_, err := open(t, config).Marker(t.Context())
		if assert.ErrorContains(t, err, words) {
			assert.NotContains(t, err.Error(), config.SecretAccessKey)
			assert.Equal(t, messages.Refusal_CODE_CONFLICT, messages.CodeOf(err))
		}
	}
}
