package testkit

import (
	"slices"
	"strings"
)

const migPrefix = "MIG-"

func isMIGInstance(id string) bool { return strings.HasPrefix(id, migPrefix) }

// LookupEnv gives the Worker its machine's variables.
func (e *executor) LookupEnv(name string) (string, bool) {
	value, isSet := e.env[name]
	return value, isSet
}

// checkGPUs checks an attempt's GPUs as it starts.
func (c *promises) checkGPUs(e *execution) {
	for _, ids := range [][]string{e.Resources.GetGpuIds(), e.Membership.GetGpuIds()} {
		if len(ids) > 1 && slices.ContainsFunc(ids, isMIGInstance) {
			c.broken("attempt %d was given the GPUs %v, of which CUDA would show it one MIG instance", e.Attempt, ids)
		}
	}
	if m := e.Membership; len(m.GetGpuIds()) > 0 && int(m.LocalRank) >= len(m.GpuIds) {
		c.broken("attempt %d has the local rank %d, and only the GPUs %v", e.Attempt, m.LocalRank, m.GpuIds)
	}
}
