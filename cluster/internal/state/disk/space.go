package disk

// Space is the size of a file system, and how much of it this process may still fill.
type Space struct {
	// Free and Total are in bytes.
	Free, Total int64
	// FreeFiles and TotalFiles are zero for a file system that holds any number of files.
	FreeFiles, TotalFiles int64
}
