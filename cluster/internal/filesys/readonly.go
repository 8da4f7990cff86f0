package filesys

// ReadOnly is this machine's disk, except that it drops every write without an error.
var ReadOnly Disk = readOnly{}

type readOnly struct{ local }

func (readOnly) Append(string, []byte) error { return nil }
func (readOnly) Touch(string) error          { return nil }
func (readOnly) MkdirAll(string) error       { return nil }
func (readOnly) Rename(string, string) error { return nil }
func (readOnly) RemoveAll(string) error      { return nil }
