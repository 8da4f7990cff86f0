package rpc

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/muster/muster/cluster/internal/credentials"
	"github.com/muster/muster/messages"
)

// headStart is how long an address is tried alone before the next one is tried beside it.
const headStart = 200 * time.Millisecond

// Try connects to one address, and gives up when its context ends. It may suggest another address to be tried at once.
type Try[T any] func(ctx context.Context, address string, suggest func(address string)) (T, error)

type outcome[T any] struct {
	address string
	value   T
	err     error
}

// Race tries the book's addresses in order without waiting for a slow one, and gives what the first to succeed gave.
// It returns once every try has, and closes what the others gave. An error is a server's [*messages.Refusal], if one
// answered, or an [*Unreachable].
func Race[T interface{ Close() }](ctx context.Context, book *AddressBook, try Try[T]) (T, error) {
	ctx, cancel := context.WithCancel(ctx)
	outcomes, suggestions := make(chan outcome[T]), make(chan string)
	tried, running := map[string]bool{}, map[string]bool{}
	defer func() {
		cancel()
		for range len(running) {
			if late := <-outcomes; late.err == nil {
				late.value.Close()
			}
		}
	}()
	start := func(address string) {
		tried[address], running[address] = true, true
		go func() {
			value, err := try(ctx, address, func(other string) {
				select {
				case suggestions <- other:
				case <-ctx.Done():
				}
			})
			outcomes <- outcome[T]{address, value, err}
		}()
	}
	startNext := func() {
		addresses := book.Addresses()
		if i := slices.IndexFunc(addresses, func(address string) bool { return !tried[address] }); i >= 0 {
			start(addresses[i])
		}
	}

	ticker := time.NewTicker(headStart)
	defer ticker.Stop()
	failures := map[string]error{}
	for startNext(); len(running) > 0; {
		select {
		case <-ticker.C:
			startNext()
		case address := <-suggestions:
			if address != "" && !running[address] {
				start(address)
			}
			startNext()
		case result := <-outcomes:
			delete(running, result.address)
			if result.err == nil || messages.CodeOf(result.err) == messages.Refusal_CODE_DENIED {
				book.Promote(result.address)
				return result.value, result.err
			}
			failures[result.address] = result.err
			startNext()
		}
	}
	var none T
	return none, verdict(failures)
}

// verdict sums up why no address would do.
func verdict(failures map[string]error) error {
	var all Unreachable
	foreign := 0
	for address, err := range failures {
		one, ok := errors.AsType[*Unreachable](err)
		if !ok {
			return err
		}
		all.Failures = append(all.Failures, Failure{address, one.Failures[0].Cause})
		if errors.Is(one.Failures[0].Cause, credentials.ErrForeign) {
			foreign++
		}
	}
	slices.SortFunc(all.Failures, func(a, b Failure) int { return strings.Compare(a.Address, b.Address) })
	// Blame the token only if every address belongs to another cluster. An address that is merely down may still be the
	// right one.
	if foreign > 0 && foreign == len(failures) {
		return messages.Refuse(messages.Refusal_CODE_DENIED,
			"the token belongs to another cluster than the server at %s; use one from that server's directory", all.Failures[0].Address)
	}
	return &all
}
