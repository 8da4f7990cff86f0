package sshpool

import "strings"

// platformOf turns the output of uname -sm into Go's words for it, such as linux/amd64.
func platformOf(uname string) string {
	system, machine, _ := strings.Cut(strings.ToLower(strings.TrimSpace(uname)), " ")
	switch machine {
	case "x86_64":
		machine = "amd64"
	case "aarch64":
		machine = "arm64"
	case "i386", "i486", "i586", "i686":
		machine = "386"
	case "armv6l", "armv7l", "armv8l":
		machine = "arm"
	case "loongarch64":
		machine = "loong64"
	}
	return system + "/" + machine
}
