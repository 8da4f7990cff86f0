package executor

import (
	"iter"
	"maps"
)

// maxLaterSources bounds the inputs of earlier jobs that are remembered, apart from those of a process's first job.
const maxLaterSources = 4096

// sources is the files that a resident program may have read and kept in memory, with their content by their paths. If one of them
// changes, the process would give answers and outputs that belong to the old content, and these would be reused for the new.
type sources struct {
	first, later map[string]string
}

// outdatedBy notes the inputs of a job, and reports whether it needs a new process.
func (s *sources) outdatedBy(inputs iter.Seq2[string, string]) bool {
	now := maps.Collect(inputs)
	outdated := differs(s.first, now) || differs(s.later, now)
	switch {
	case outdated || s.first == nil:
		*s = sources{first: now}
	case s.later == nil || len(s.later) > len(now)+maxLaterSources:
		s.later = now
	default:
		maps.Copy(s.later, now)
	}
	return outdated
}

func differs(before, now map[string]string) bool {
	for path, content := range now {
		if earlier, known := before[path]; known && earlier != content {
			return true
		}
	}
	return false
}
