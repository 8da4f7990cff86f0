package sshpool

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/hashicorp/yamux"

	"github.com/muster/muster/cmd/muster/internal/terminal"
)

// keeper keeps a worker on one host.
type keeper struct {
	*Pool
	host    Host
	history history
	// These say how far the current try has come. joinedAt is zero unless its worker has joined.
	loggedIn bool
	joinedAt time.Time
}

// keep returns when the pool stops, or the host is given up.
func (k *keeper) keep() {
	for first := true; ; first = false {
		k.loggedIn = false
		k.joinedAt = time.Time{}
		err := k.try(false)
		if first && k.config.Prompts && k.life.Err() == nil && needsPerson(err.Error()) {
			err = k.try(true)
		}
		if k.life.Err() != nil {
			return
		}
		// A login that has worked may fail for a while, as when the host has just started and lacks its home directories.
		if needsPerson(err.Error()) && !k.history.hasJoined {
			err = refusal{fmt.Errorf("%w; see that `ssh %s` works without a question", err, k.host.Name)}
		}
		if _, is := errors.AsType[refusal](err); is {
			k.say("cannot be used: %v", err)
			k.note(k.host, givenUp)
			return
		}
		select {
		case <-time.After(k.noteFailure(err)):
		case <-k.life.Done():
			return
		}
	}
}

// noteFailure gives the time until the next try.
func (k *keeper) noteFailure(err error) time.Duration {
	defer k.note(k.host, away)
	var stayed time.Duration
	what := "is out of reach"
	if !k.joinedAt.IsZero() {
		stayed = time.Since(k.joinedAt)
		what = "dropped out, and will be tried again"
	} else if k.loggedIn {
		what = "could not start a worker"
	}
	if k.history.isNews(err.Error()) {
		k.say("%s: %v", what, err)
	}
	return k.history.pause(stayed, rand.Float64())
}

func (k *keeper) say(format string, args ...any) {
	k.config.Console.Say("%s %s", k.host.Name, terminal.Text(fmt.Sprintf(format, args...)))
}

// try runs one session, and says why it ended.
func (k *keeper) try(prompts bool) (err error) {
	// Until there is a worker to stop in good order, the end of the pool just ends ssh.
	ctx, abort := context.WithCancel(context.Background())
	defer abort()
	spare := context.AfterFunc(k.life, abort)
	defer spare()
	s, platform, err := k.logIn(ctx, prompts)
	if s == nil {
		return err
	}
	defer func() { err = s.close(err) }()
	if err != nil {
		return err
	}
	k.loggedIn = true
	if err := s.checkDisk(k.config.Folder, k.config.Shared); err != nil {
		return err
	}
	if err := s.install(k.self, platform, func() { k.say("is being sent this muster") }); err != nil {
		return err
	}
	cores, err := s.startWorker()
	if err != nil {
		return err
	}
	spare()
	return k.attend(s, cores)
}

// logIn gives a session if ssh was started, even with an error.
func (k *keeper) logIn(ctx context.Context, prompts bool) (s *session, platform string, err error) {
	turns := k.logins
	if prompts {
		turns = k.terminal
		k.note(k.host, asking)
		defer k.note(k.host, starting)
	}
	select {
	case turns <- struct{}{}:
		defer func() { <-turns }()
	case <-ctx.Done():
		return nil, "", ctx.Err()
	}
	if s, err = dial(ctx, k.host.Name, prompts); err != nil {
		return nil, "", err
	}
	platform, err = s.greet(prompts)
	return s, platform, err
}

// attend starts the worker, and serves it until it has ended or the link has.
func (k *keeper) attend(s *session, cores int) error {
	token, err := k.config.Servers.Token()
	if err != nil {
		return workerFailure{err}
	}
	l, err := newLink(yamux.Client, s.stdout, s.stdin)
	if err != nil {
		return err
	}
	go func() {
		if err := l.watch(); err != nil {
			s.end(err)
		}
	}()
	go l.relay(s.life, k.config.Servers)
	control, err := l.Open()
	if err != nil {
		return err
	}
	go sendBeats(control)
	if err := send(control, order{Token: token, Flags: k.config.Flags(k.host, cores)}); err != nil {
		return err
	}
	defer context.AfterFunc(k.life, func() {
		l.patience.Store(partingBeats)
		_ = send(control, order{})
	})()
	for {
		news, err := receive[report](control)
		switch {
		case err != nil:
			return err
		case news.Refused && !k.tokenIsReplaced(token):
			return refusal{errors.New(news.Ended)}
		case news.Ended != "":
			return workerFailure{errors.New(news.Ended)}
		case news.Log != "":
			k.say("logs: %s", news.Log)
		case news.Joined:
			// What the login printed does not explain a later end.
			s.stderr.forget()
			k.noteJoin()
		}
	}
}

// tokenIsReplaced gives the servers a moment, since they refuse an old token before they write the new one.
func (k *keeper) tokenIsReplaced(old string) bool {
	select {
	case <-time.After(firstPause):
	case <-k.life.Done():
	}
	current, err := k.config.Servers.Token()
	return err == nil && current != old
}

func (k *keeper) noteJoin() {
	k.joinedAt = time.Now()
	if wasAway := k.history.join(); wasAway || k.config.SaysJoins {
		k.say("has joined")
	}
	k.note(k.host, joined)
}
