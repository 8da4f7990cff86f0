package disk

// Space is the size of a file system, and how much of it this process may still fill.
type Space struct {
	// Free and Total are in bytes.
	Free, Total int64
	// Reserved is the part of Free that the file system keeps from ordinary users. Root is refused it too if it is kept for
	// another user, or if root is that of a container.
	Reserved int64
	// FreeFiles and TotalFiles are zero for a file system that holds any number of files.
	FreeFiles, TotalFiles int64
}

// UnreservedSpaceOf is [SpaceOf] for a writer that must leave room for others, and so cannot count on reserved blocks.
func UnreservedSpaceOf(path string) (space Space, known bool) {
	space, known = SpaceOf(path)
	return space.unreserved(), known
}

func (s Space) unreserved() Space {
	s.Free -= s.Reserved
	s.Reserved = 0
	return s
}
