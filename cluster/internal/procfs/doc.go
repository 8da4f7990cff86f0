// Package procfs reads what Linux says of processes in /proc, in few system calls, since helpers do so for every command.
package procfs
