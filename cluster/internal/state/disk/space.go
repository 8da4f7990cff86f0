package disk

// Space is the size of a file system, and how much of it this process may still fill, in bytes.
type Space struct{ Free, Total int64 }
