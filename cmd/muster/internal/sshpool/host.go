// Package sshpool keeps a worker on each of some hosts that the user can reach by ssh.
//
// One ssh session does everything for a host. It starts sh there, which installs this program if need be and then becomes it.
// From then on the session's standard input and output carry all of the worker's connections. So neither machine opens a
// port or a socket, sshd need allow no forwarding, and the worker knows that it must end when its input ends or falls silent.
//
// A forwarded port would be open to the host's other users, and a forwarded socket is left behind. Inside the connections,
// which yamux makes of the one stream, it is an ordinary worker with TLS and a token. A private node lets it in by a listener
// in memory, with keys that are never stored, so its directory stays that of a private run.
package sshpool

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

const (
	// ThisMachine stands for the machine that Muster runs on, in a list of hosts.
	ThisMachine = ":"

	maxHosts = 1000
	// maxHostName leaves room for a mark in the name of the host's worker.
	maxHostName = 200
	maxCores    = 1_000_000
)

// Host is a machine to run a worker on.
type Host struct {
	// Name is what ssh is given: an alias, HOST, USER@HOST or ssh://USER@HOST:PORT.
	Name string
	// Cores is how many the worker offers, or zero for all.
	Cores int
}

// IsThisMachine reports whether the host is [ThisMachine].
func (h Host) IsThisMachine() bool { return h.Name == ThisMachine }

var coresAndName = regexp.MustCompile(`^(\d+)/(.*)$`)

// AddHosts adds the hosts of a list with commas. As in GNU parallel, 4/lab1 is four cores of lab1.
func AddHosts(hosts []Host, list string) ([]Host, error) {
	for word := range strings.SplitSeq(list, ",") {
		host, err := parseHost(strings.TrimSpace(word))
		switch {
		case err != nil:
			return nil, err
		case slices.ContainsFunc(hosts, func(other Host) bool { return other.Name == host.Name }):
			return nil, fmt.Errorf("%s is named twice; one worker uses all of a host's cores", host.Name)
		case len(hosts) == maxHosts:
			return nil, fmt.Errorf("there are more than %d hosts", maxHosts)
		}
		hosts = append(hosts, host)
	}
	return hosts, nil
}

func parseHost(word string) (Host, error) {
	host := Host{Name: word}
	if match := coresAndName.FindStringSubmatch(word); match != nil {
		cores, err := strconv.Atoi(match[1])
		if err != nil || cores < 1 || cores > maxCores {
			return host, fmt.Errorf("%q must give from 1 to %d cores, as in 4/lab1", word, maxCores)
		}
		host = Host{Name: match[2], Cores: cores}
	}
	// Older releases of ssh put the name into a ProxyCommand unquoted, so nothing that a shell would act on is let through.
	odd := func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("_-+.:@%/[]=", r)
	}
	switch name := host.Name; {
	case name == "":
		return host, errors.New("a host's name is empty; write the hosts as in lab1,me@lab2")
	case name[0] == '-' || strings.Contains(name, "@-") || strings.ContainsFunc(name, odd) || len(name) > maxHostName:
		return host, fmt.Errorf("%.100q is not a host; write HOST or USER@HOST, and put options for ssh into ~/.ssh/config", name)
	case name != ThisMachine && strings.Count(name, ":") == 1 && !strings.HasPrefix(name, "ssh://"):
		return host, fmt.Errorf("ssh takes a port only in the form ssh://%s", name)
	}
	return host, nil
}
