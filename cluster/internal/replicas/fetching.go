package replicas

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/muster/muster/cluster/internal/filestore"
	"github.com/muster/muster/cluster/internal/sweep"
	"github.com/muster/muster/cluster/internal/transfer"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// answer is what another server says that it has of some files.
type answer struct {
	from    *replica
	address string
	voter   bool
	sizes   []int64
	err     error
}

// askOthers asks all the other servers at once, and yields the answers as they come.
func (l *Leader) askOthers(ctx context.Context, hashes []wire.Hash) iter.Seq[answer] {
	return func(yield func(answer) bool) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		l.mu.Lock()
		others := l.members()[1:]
		answers := make(chan answer, len(others))
		for _, r := range others {
			a := answer{from: r, address: r.address, voter: r.voter}
			go func() {
				a.sizes, a.err = r.find(ctx, hashes, false)
				answers <- a
			}()
		}
		l.mu.Unlock()
		for range others {
			if !yield(<-answers) {
				return
			}
		}
	}
}

// Read answers a request to read files. If this server lacks the first or cannot read it, it passes on what another server has, and gets
// a copy of its own. A file that no server which answers has is refused as unavailable while a voter is silent, and
// otherwise as lost.
func (l *Leader) Read(ctx context.Context, request *messages.ReadFilesRequest) (*messages.ReadFilesResponse, error) {
	response, failure := l.Shelf.depot.Read(ctx, request)
	unreadable := failure != nil && messages.CodeOf(failure) == messages.Refusal_CODE_UNSPECIFIED
	if !isAbsent(failure) && !unreadable {
		return response, failure
	}
	hash, err := wire.ParseHash(request.GetFiles()[0].GetHash())
	if err != nil {
		return nil, err
	}
	var silent []string
	for a := range l.askOthers(ctx, []wire.Hash{hash}) {
		err := a.err
		if err == nil && a.sizes[0] != filestore.Absent {
			if response, err = a.from.read(ctx, request); err == nil {
				l.keep(response.GetPieces())
				return response, nil
			}
		}
		if err != nil && !isAbsent(err) && a.voter {
			silent = append(silent, a.address)
		}
	}
	switch {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case unreadable:
		return nil, failure
	case len(silent) > 0:
		return nil, unavailable("the stored file %s is unavailable: %s", hash, onlyOnSilent(silent))
	}
	return nil, messages.Refuse(messages.Refusal_CODE_DATA_LOSS,
		"the stored file %s is lost: the cluster has no sound copy; submit the workflow again to send or make it anew", hash)
}

func onlyOnSilent(addresses []string) string {
	slices.Sort(addresses)
	return fmt.Sprintf("no server that answers has it, and %s may; start the servers that are down", strings.Join(addresses, " or "))
}

// keep has the leader get its own copies of files that it has had to pass on.
func (l *Leader) keep(pieces []*messages.FilePiece) {
	own := l.own()
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, piece := range pieces {
		if hash, err := wire.ParseHash(piece.GetHash()); err == nil {
			own.want(sweep.File{Hash: hash, Size: piece.GetSize()})
		}
	}
}

// fetch gets files into the leader's own store, each from the first server that turns out to have a sound copy.
func (r *replica) fetch(batch []*want) {
	var silent []string
	fetched := make([]bool, len(batch))
	left := len(batch)
	for a := range r.leader.askOthers(r.life, hashesOf(batch)) {
		var offered []int
		for i := range a.sizes {
			if !fetched[i] && a.sizes[i] != filestore.Absent {
				offered = append(offered, i)
			}
		}
		err := a.err
		for len(offered) > 0 && err == nil {
			var kept int
			kept, err = r.pull(a, batch, offered)
			done := make([]*want, kept)
			for n, i := range offered[:kept] {
				fetched[i], done[n] = true, batch[i]
			}
			r.finish(done, nil)
			left -= kept
			offered = offered[kept:]
			if isAbsent(err) && len(offered) > 0 {
				// That server's copy was damaged, which is no reason to do without its others.
				offered, err = offered[1:], nil
			}
		}
		if left == 0 {
			return
		}
		if _, own := errors.AsType[storeError](err); own {
			r.finish(unfetched(batch, fetched), err)
			return
		}
		if err != nil && a.voter {
			silent = append(silent, a.address)
		}
	}
	if len(silent) > 0 {
		r.finish(unfetched(batch, fetched), errors.New("a file is unavailable: "+onlyOnSilent(silent)))
	} else {
		r.finish(unfetched(batch, fetched), errNoCopy)
	}
}

func unfetched(batch []*want, fetched []bool) (rest []*want) {
	for i, w := range batch {
		if !fetched[i] {
			rest = append(rest, w)
		}
	}
	return rest
}

// pull fetches the offered files of a batch in order, and says how many of them have been stored.
func (r *replica) pull(a answer, batch []*want, offered []int) (kept int, err error) {
	files := make([]transfer.File, len(offered))
	for n, i := range offered {
		files[n] = transfer.File{Hash: batch[i].Hash, Size: batch[i].Size, Name: batch[i].Hash.String()}
	}
	in := &intake{ctx: r.life, depot: r.leader.Shelf.depot}
	err = transfer.Pull(r.life, a.from.read, files, in.begin, transfer.Options{Pace: &a.from.pace})
	if failure := in.flush(); failure != nil {
		return in.stored, failure
	}
	return in.stored, err
}
