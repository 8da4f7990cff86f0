// Package filehome decides where a cluster keeps staged files, and who may remove them there.
//
// The choice is stored with the state, so a server that is started with another is refused instead of finding the files
// gone. A bucket's prefix also holds a marker, which names the cluster and the one copy of it that may remove files. A
// restore keeps the cluster's name and takes a new one for the copy, since the original may still be running.
//
// Claiming a bucket is a command, and not a flag. A flag would stay in a unit file beside --restore, and claim for the next
// copy too.
package filehome

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"

	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/actors"
	"github.com/muster/muster/cluster/internal/filestore"
	"github.com/muster/muster/cluster/internal/protocol"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// key holds the [protocol.FileHome] in the store, beside the actors' records.
const key = "S"

// ErrMisplaced marks the refusal of a server whose store is not its cluster's.
var ErrMisplaced = errors.New("this server does not keep staged files where its cluster does")

// Stored gives nil if no choice has been made.
func Stored(view actors.View) (*protocol.FileHome, error) {
	value := view.Get([]byte(key))
	if len(value) == 0 {
		return nil, nil
	}
	home := &protocol.FileHome{}
	return home, proto.Unmarshal(value, home)
}

// Write stores a choice.
func Write(home *protocol.FileHome) (*wire.Write, error) {
	value, err := proto.Marshal(home)
	return &wire.Write{Key: []byte(key), Value: value}, err
}

// IsFirm reports whether files may have been stored there.
func IsFirm(home *protocol.FileHome) bool { return home != nil && !home.GetTentative() }

// LocationOf gives "" for nil, which stands for the servers' disks throughout this package.
func LocationOf(bucket filestore.Bucket) string {
	if bucket == nil {
		return ""
	}
	return bucket.Location()
}

// Phrase follows "keeps files".
func Phrase(location string) string {
	if location == "" {
		return "on disk"
	}
	return "in " + location
}

func conflict(format string, args ...any) error {
	return messages.Refuse(messages.Refusal_CODE_CONFLICT, format, args...)
}

// misplaced is both a refusal and an [ErrMisplaced].
type misplaced struct{ error }

func (m misplaced) Unwrap() []error { return []error{m.error, ErrMisplaced} }

// CheckLocation refuses a server that was given another location than the cluster's.
func CheckLocation(clusters, servers string) error {
	const toMove = "to move the files, take 'muster backup --with-files' and restore it into an empty directory"
	switch clusters {
	case servers:
		return nil
	case "":
		return misplaced{conflict("the cluster keeps staged files on its servers' disks, not in %s; start this server without --files; %s", servers, toMove)}
	}
	return misplaced{conflict("the cluster keeps staged files in %s, not %s; start this server with --files %s; %s",
		clusters, Phrase(servers), clusters, toMove)}
}

// CheckOwner refuses a server that has found another cluster's marker, or none, where a firm choice says to look.
func CheckOwner(home *protocol.FileHome, found string) error {
	switch {
	case home.GetLocation() == "" || found == home.GetCluster():
		return nil
	case found == "":
		return misplaced{conflict("%s lacks this cluster's marker, so it is not where the files were kept; check AWS_ENDPOINT_URL, or, "+
			"if the files are lost, take 'muster backup --dir' and restore it into an empty directory", home.GetLocation())}
	}
	return misplaced{taken(home.GetLocation())}
}

func taken(location string) error {
	return conflict("%s belongs to another cluster; give each cluster a prefix of its own, or empty this one if that cluster is gone", location)
}

// Check compares a server's store with a firm choice.
func Check(ctx context.Context, home *protocol.FileHome, bucket filestore.Bucket) error {
	if err := CheckLocation(home.GetLocation(), LocationOf(bucket)); err != nil || bucket == nil {
		return err
	}
	marker, err := bucket.Marker(ctx)
	if err != nil {
		return err
	}
	return CheckOwner(home, marker.Cluster)
}

// Choose makes a firm choice, given what is stored so far. The cluster's name is committed before it is written to the
// bucket, so that a crash in between does not leave a marker that belongs to nobody.
func Choose(ctx context.Context, stored *protocol.FileHome, bucket filestore.Bucket, commit func(*protocol.FileHome) error) error {
	home := &protocol.FileHome{Location: LocationOf(bucket), Cluster: stored.GetCluster(), Copy: stored.GetCopy()}
	if stored == nil {
		home.Cluster = rand.Text()
		home.Copy = rand.Text()
	}
	if bucket == nil {
		return commit(home)
	}
	if stored == nil {
		tentative := proto.CloneOf(home)
		tentative.Tentative = true
		if err := commit(tentative); err != nil {
			return err
		}
	}
	if err := mark(ctx, home, bucket); err != nil {
		return err
	}
	return commit(home)
}

func markerOf(home *protocol.FileHome) filestore.Marker {
	return filestore.Marker{Cluster: home.GetCluster(), Copy: home.GetCopy()}
}

func mark(ctx context.Context, home *protocol.FileHome, bucket filestore.Bucket) error {
	marker, err := bucket.CreateMarker(ctx, markerOf(home))
	if err == nil && marker.Cluster != home.GetCluster() {
		return taken(bucket.Location())
	}
	return err
}

// Restored gives the choice of a cluster that is restored from a backup, or nil if it need make none yet. The backup's id
// names a cluster that had no name, so that a restore which was interrupted knows its own marker.
func Restored(ctx context.Context, stored *protocol.FileHome, bucket filestore.Bucket, backup string) (*protocol.FileHome, error) {
	if stored == nil && bucket == nil {
		return nil, nil
	}
	home := &protocol.FileHome{Location: LocationOf(bucket), Cluster: stored.GetCluster(), Copy: rand.Text()}
	if stored == nil {
		home.Cluster = backup
	}
	if bucket == nil {
		return home, nil
	}
	return home, mark(ctx, home, bucket)
}

// Claim makes this copy of the cluster the one that may remove files. Any other stops doing so.
func Claim(ctx context.Context, home *protocol.FileHome, bucket filestore.Bucket) error {
	if err := Check(ctx, home, bucket); err != nil {
		return err
	}
	return bucket.ReplaceMarker(ctx, markerOf(home))
}

// MayRemove gives a [filestore.ErrNotKeeper] unless the marker names this copy of the cluster.
func MayRemove(ctx context.Context, home *protocol.FileHome, bucket filestore.Bucket) error {
	marker, err := bucket.Marker(ctx)
	if err == nil && (!IsFirm(home) || marker != markerOf(home)) {
		return fmt.Errorf("%s: %w", bucket.Location(), filestore.ErrNotKeeper)
	}
	return err
}
