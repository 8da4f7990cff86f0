package rpc

import (
	"cmp"
	"slices"
	"sync"

	"github.com/muster/muster/cluster/internal/credentials"
	"github.com/muster/muster/cluster/internal/protocol"
	"github.com/muster/muster/messages"
)

// AddressBook is the addresses at which a cluster's servers may be found. It is safe for concurrent use.
type AddressBook struct {
	mu    sync.Mutex
	given []string
	// order holds the given addresses and those of the last roster, the most promising first.
	order []string
	// aliases maps a server's own address to the one at which it was reached, such as a tunnel's.
	aliases map[string]string
}

// NewAddressBook makes an address book from addresses that it never forgets, whatever the rosters say.
func NewAddressBook(addresses []string) (*AddressBook, error) {
	book := &AddressBook{given: slices.Clone(addresses), aliases: map[string]string{}}
	for _, address := range addresses {
		if err := credentials.CheckAddress(address); err != nil {
			return nil, messages.Refuse(messages.Refusal_CODE_INVALID, "%v", err)
		}
		book.add(address)
	}
	return book, nil
}

func (b *AddressBook) add(address string) {
	if !slices.Contains(b.order, address) {
		b.order = append(b.order, address)
	}
}

// Addresses lists the most promising first.
func (b *AddressBook) Addresses() []string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Clone(b.order)
}

// Learn notes the roster of the server that was reached at an address, and gives the leader's address if it names one.
func (b *AddressBook) Learn(reachedAt string, roster *protocol.Roster) (leader string) {
	if len(roster.GetMembers()) == 0 {
		return ""
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.aliases[roster.GetSelf()] = reachedAt
	known := slices.Clone(b.given)
	for _, member := range roster.GetMembers() {
		known = append(known, cmp.Or(b.aliases[member.GetAddress()], member.GetAddress()))
	}
	b.order = slices.DeleteFunc(b.order, func(address string) bool { return !slices.Contains(known, address) })
	for _, address := range known {
		b.add(address)
	}
	return cmp.Or(b.aliases[roster.GetLeader()], roster.GetLeader())
}

// Promote makes an address the first to be tried.
func (b *AddressBook) Promote(address string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if i := slices.Index(b.order, address); i >= 0 {
		b.order = slices.Insert(slices.Delete(b.order, i, i+1), 0, address)
	}
}

// Demote makes an address the last to be tried.
func (b *AddressBook) Demote(address string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if i := slices.Index(b.order, address); i >= 0 {
		b.order = append(slices.Delete(b.order, i, i+1), address)
	}
}
