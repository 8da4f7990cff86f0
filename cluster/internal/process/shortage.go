package process

import "fmt"

// Resource is something of the machine's that starting a command takes.
type Resource string

// The resources that a machine can be short of.
const (
	Descriptors Resource = "file descriptors"
	Processes   Resource = "processes"
	Memory      Resource = "memory"
)

// Shortage is what bounds the number of commands that run at once. As the Err of an [Exit] it says that the command did
// not start, and that it may when others have ended.
type Shortage struct {
	Resource Resource
	// Room is how many commands can run at once for now.
	Room int
	// Detail names the limit, and says how to raise it.
	Detail string
}

func (s *Shortage) Error() string { return fmt.Sprintf("short of %s: %s", s.Resource, s.Detail) }

// roomAfterRefusal returns how many commands to allow after the system has refused to start one more. It stays a
// quarter below the number running, because at the limit the commands' own processes and the host's threads are refused
// too.
func roomAfterRefusal(running int) int { return running - running/4 }
