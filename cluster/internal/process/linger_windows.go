package process

import (
	"path/filepath"
	"slices"
	"time"
	"unsafe"

	"golang.org/x/sys/windows"

	"github.com/muster/muster/messages"
)

// lingerInterval is how often a job object is asked whether it is empty.
const lingerInterval = 10 * time.Millisecond

// linger waits for what a command has left in its job object, and names what is still there when it can wait no longer.
func (l *launcher) linger(job windows.Handle, limit time.Duration, p *Process, timeout <-chan time.Time) Exit {
	began := time.Now()
	for over := false; ; {
		names := programsIn(job)
		if len(names) == 0 {
			return Exit{}
		}
		stop, forbidden := p.currentOrders().forbid()
		if over || forbidden || time.Since(began) >= limit {
			return Exit{Leftovers: names, Lingered: time.Since(began), LeaseEnded: stop.LeaseEnded}
		}
		select {
		case <-time.After(lingerInterval):
		case <-timeout:
			over = true
		case <-l.closing:
			over = true
		}
	}
}

// programsIn names the first few programs that run in a job object, each once.
func programsIn(job windows.Handle) []string {
	// This is JOBOBJECT_BASIC_PROCESS_ID_LIST. The call fills in what fits even when it fails for lack of room.
	var list struct {
		assigned, listed uint32
		ids              [256]uintptr
	}
	_ = windows.QueryInformationJobObject(job, windows.JobObjectBasicProcessIdList, uintptr(unsafe.Pointer(&list)), uint32(unsafe.Sizeof(list)), nil)
	var names []string
	for _, id := range list.ids[:list.listed] {
		if name := programName(uint32(id)); name != "" && !slices.Contains(names, name) && len(names) < messages.MaxLeftovers {
			names = append(names, name)
		}
	}
	return names
}

// programName returns the name of a process's program, or "" if the process has exited.
func programName(pid uint32) string {
	handle, err := windows.OpenProcess(windows.PROCESS_QUERY_LIMITED_INFORMATION|windows.SYNCHRONIZE, false, pid)
	if err != nil {
		return ""
	}
	defer func() { _ = windows.CloseHandle(handle) }()
	if event, _ := windows.WaitForSingleObject(handle, 0); event == windows.WAIT_OBJECT_0 {
		return ""
	}
	var image [windows.MAX_PATH]uint16
	size := uint32(len(image))
	if windows.QueryFullProcessImageName(handle, 0, &image[0], &size) != nil {
		return unknownProgram
	}
	return filepath.Base(windows.UTF16ToString(image[:size]))
}
