//go:build !linux

package machine

func systemLoad() *foreignLoad { return nil }
