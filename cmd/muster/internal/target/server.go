package target

import "path/filepath"

// AsServer gives the same target with the directory's server.token in place of its client.token, if that can be read.
// A token that was given stays as it is.
func (t *Target) AsServer() *Target {
	if t.Dir == "" {
		return t
	}
	server := *t
	server.Origin = filepath.Join(t.Dir, "server.token")
	var err error
	if server.token, err = ReadToken("the directory's token", server.Origin); err != nil {
		return t
	}
	return &server
}
