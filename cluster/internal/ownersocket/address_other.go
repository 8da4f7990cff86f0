//go:build !linux

package ownersocket

import "path/filepath"

// addressIn gives the address of the folder's socket. The system refuses one of over about 100 bytes.
func addressIn(folder string) (address string, release func(), err error) {
	address, err = filepath.Abs(filepath.Join(folder, socketName))
	return address, func() {}, err
}
