package sshpool

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/muster/muster/cmd/muster/internal/exit"
	"github.com/muster/muster/cmd/muster/internal/terminal"
)

const (
	// maxLogins is how many logins are under way at once. By default the sshd of a jump host drops those beyond ten.
	maxLogins = 8
	// stragglerWait is how long the first host to join waits for the others. After sayWaitingAfter, the user is told which
	// hosts are being waited for.
	stragglerWait   = 3 * time.Second
	sayWaitingAfter = 5 * time.Second
)

// ErrNoHosts says that no host is left to try. The user has been given each one's reason.
var ErrNoHosts = errors.New("none of the hosts can be used")

// Config describes a pool.
type Config struct {
	Hosts   []Host
	Servers Servers
	// Flags gives the flags of `muster worker` for a host that has these cores.
	Flags func(host Host, cores int) []string
	// Folder, if set, must exist on each host. Shared, if set, is a folder of Muster's in it, in which each host must see what
	// this machine writes.
	Folder, Shared string
	Console        *terminal.Console
	// Prompts lets ssh ask for a password, or about a host's key, when a host is first tried.
	Prompts bool
	// SaysJoins also tells of the hosts that join without any trouble.
	SaysJoins bool
}

// state is how a host stands.
type state int

const (
	// A host is starting or asking only until it has first joined or failed.
	starting state = iota
	asking
	joined
	away
	givenUp
)

// Pool keeps its workers until it is stopped.
type Pool struct {
	config  Config
	self    *program
	life    context.Context
	stop    context.CancelFunc
	keepers sync.WaitGroup
	// logins holds a token for each login that is under way, and terminal for the one that may ask the user.
	logins, terminal chan struct{}
	changed          chan struct{}
	exhausted        chan struct{}

	mu     sync.Mutex
	states map[string]state
}

// Start begins to try the hosts, of which there must be at least one.
func Start(config Config) (*Pool, error) {
	if _, err := exec.LookPath("ssh"); err != nil {
		return nil, fmt.Errorf("reaching other hosts needs OpenSSH's client: %w", err)
	}
	self, err := openProgram()
	if err != nil {
		return nil, fmt.Errorf("cannot read this program, to copy it to the hosts: %w", err)
	}
	p := &Pool{
		config: config, self: self, logins: make(chan struct{}, maxLogins), terminal: make(chan struct{}, 1),
		changed: make(chan struct{}, 1), exhausted: make(chan struct{}), states: map[string]state{},
	}
	p.life, p.stop = context.WithCancel(context.Background())
	for _, host := range config.Hosts {
		p.states[host.Name] = starting
	}
	for _, host := range config.Hosts {
		p.keepers.Go((&keeper{Pool: p, host: host}).keep)
	}
	go func() {
		p.keepers.Wait()
		close(p.exhausted)
	}()
	return p, nil
}

// Stop has the workers stop their jobs and hand them back, and returns once no ssh is left.
func (p *Pool) Stop() {
	p.stop()
	<-p.exhausted
	_ = p.self.file.Close()
}

// Exhausted closes when every host has been given up, or the pool has stopped.
func (p *Pool) Exhausted() <-chan struct{} { return p.exhausted }

// IsWhole reports whether every host that could still join has done so.
func (p *Pool) IsWhole() bool { return len(p.hostsThatAre(starting, asking, away)) == 0 }

// AwaitFirst returns once work can begin: when every host has been tried once, or soon after there is a worker. It fails if
// there is none then. hasWorker says that there is one beside the pool's.
func (p *Pool) AwaitFirst(ctx context.Context, hasWorker bool) error {
	slow := time.After(sayWaitingAfter)
	var stragglers <-chan time.Time
	waited := false
	for {
		hasWorker = hasWorker || len(p.hostsThatAre(joined)) > 0
		untried := p.hostsThatAre(starting, asking)
		isAsking := len(p.hostsThatAre(asking)) > 0
		switch {
		case isAsking:
			// The progress bar would write over the question, and a host that was worth a password is worth a wait.
			stragglers = nil
			waited = false
		case hasWorker && (len(untried) == 0 || waited):
			return nil
		case len(untried) == 0:
			return exit.Unreachable.Wrap(ErrNoHosts)
		case hasWorker && stragglers == nil:
			stragglers = time.After(stragglerWait)
		}
		select {
		case <-p.changed:
		case <-stragglers:
			waited = true
		case <-slow:
			if !isAsking {
				p.config.Console.Say("waiting for %s", terminal.Shorten(strings.Join(untried, ", "), 200))
			}
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (p *Pool) note(host Host, now state) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.states[host.Name] = now
	select {
	case p.changed <- struct{}{}:
	default:
	}
}

func (p *Pool) hostsThatAre(states ...state) []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	var names []string
	for _, host := range p.config.Hosts {
		if slices.Contains(states, p.states[host.Name]) {
			names = append(names, host.Name)
		}
	}
	return names
}
