package credentials

import (
	"bytes"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/cluster/internal/protocol"
	"github.com/muster/muster/cluster/internal/state/disk"
)

const (
	keysFile      = "cluster.keys"
	authorityFile = "ca.pem"
)

// KeysPath is where a server keeps its cluster's keys.
func KeysPath(dir string) string { return filepath.Join(dir, keysFile) }

// LoadKeys reads the keys in a server's directory. It returns nil if there are none.
func LoadKeys(dir string) (*Keys, error) {
	path := KeysPath(dir)
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	keys, err := parseKeys(data)
	if err != nil {
		return nil, fmt.Errorf("%s is damaged (%w); copy it from another server of the cluster or, if there is none, remove it to get new tokens", path, err)
	}
	return keys, nil
}

func parseKeys(file []byte) (*Keys, error) {
	if err := verifyChecksum(file); err != nil {
		return nil, err
	}
	record := &protocol.ClusterKeys{}
	if err := proto.Unmarshal(file, record); err != nil {
		return nil, err
	}
	return KeysFrom(record)
}

// Save stores the keys in a server's directory. They are not part of the replicated state, because a server needs
// them to reach the others.
func (k *Keys) Save(dir string) error {
	data, err := proto.Marshal(k.record)
	if err != nil {
		return err
	}
	return replaceFile(KeysPath(dir), withChecksum(data))
}

// Publish writes the authority's certificate and the three tokens, where they have changed. The client's token is
// written last, so that anyone who sees it can rely on the other files being there.
func (k *Keys) Publish(dir string, addresses []string) error {
	certificate := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: k.authority.Raw})
	if err := replaceFile(filepath.Join(dir, authorityFile), certificate); err != nil {
		return err
	}
	for _, kind := range []Kind{Server, Worker, Client} {
		text := k.Token(kind, addresses).Text() + "\n"
		if err := replaceFile(filepath.Join(dir, string(kind)+".token"), []byte(text)); err != nil {
			return err
		}
	}
	return nil
}

// Withdraw removes the client's token, by which commands tell that a server answers for the directory. The next
// [Keys.Publish] writes the same one again.
func Withdraw(dir string) error {
	if err := os.Remove(filepath.Join(dir, string(Client)+".token")); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// replaceFile replaces a file atomically, so that it holds either the old content or the new even after a power loss.
// Only the owner can read the new file.
func replaceFile(path string, data []byte) error {
	if old, err := os.ReadFile(path); err == nil && bytes.Equal(old, data) {
		return nil
	}
	file, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+".*")
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	if err = errors.Join(err, file.Sync(), file.Close()); err == nil {
		err = os.Rename(file.Name(), path)
	}
	if err != nil {
		_ = os.Remove(file.Name())
		return fmt.Errorf("writing %s: %w", path, err)
	}
	return disk.SyncDir(filepath.Dir(path))
}
