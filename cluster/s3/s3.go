// Package s3 keeps the files of staged workflows in Amazon S3, or in a store that speaks its protocol. A program that does
// not import it links no S3 client.
package s3

import (
	"github.com/muster/muster/cluster"
	"github.com/muster/muster/cluster/internal/filestore"
	"github.com/muster/muster/cluster/internal/s3store"
)

// Config says where the files go. Only URL is needed.
type Config struct {
	// URL is s3://BUCKET/PREFIX. The bucket must exist, and the prefix comes to belong to one cluster.
	URL string
	// Endpoint is the store's address, such as https://s3.example.org. The default is $AWS_ENDPOINT_URL_S3, then
	// $AWS_ENDPOINT_URL, and then Amazon's.
	Endpoint string
	// Region defaults to $AWS_REGION, and then $AWS_DEFAULT_REGION. Without one, the store is asked.
	Region string
	// The credentials default to $AWS_ACCESS_KEY_ID, $AWS_SECRET_ACCESS_KEY and $AWS_SESSION_TOKEN, and then to the profile
	// $AWS_PROFILE in the shared credentials file.
	AccessKeyID, SecretAccessKey, SessionToken string
}

// New gives a value for [cluster.Config.Files]. It checks the configuration; the store is first reached by [cluster.Open].
func New(config Config) (cluster.FileStore, error) {
	store, err := s3store.New(s3store.Config{
		URL: config.URL, Endpoint: config.Endpoint, Region: config.Region,
		AccessKeyID: config.AccessKeyID, SecretAccessKey: config.SecretAccessKey, SessionToken: config.SessionToken,
	})
	if err != nil {
		return cluster.FileStore{}, err
	}
	return filestore.HandleOf(store), nil
}
