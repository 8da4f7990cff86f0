package ownersocket

import (
	"fmt"
	"os"
	"path/filepath"
)

// longestAddress is what fits in sun_path, with its closing zero.
const longestAddress = 107

// addressIn gives an address of the folder's socket that holds until release is called. A folder whose path is too long
// for an address is reached through a descriptor.
func addressIn(folder string) (address string, release func(), err error) {
	// Go takes a name that starts with @ for an abstract socket, which anyone could open.
	address, err = filepath.Abs(filepath.Join(folder, socketName))
	if err != nil || len(address) <= longestAddress {
		return address, func() {}, err
	}
	opened, err := os.Open(folder)
	if err != nil {
		return "", nil, err
	}
	return fmt.Sprintf("/proc/self/fd/%d/%s", opened.Fd(), socketName), func() { _ = opened.Close() }, nil
}
