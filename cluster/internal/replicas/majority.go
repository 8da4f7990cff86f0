package replicas

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/muster/muster/cluster/internal/filestore"
	"github.com/muster/muster/cluster/internal/rpc"
	"github.com/muster/muster/cluster/internal/sweep"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// copyPatience is how long a call waits for one request's worth of files to be copied.
const copyPatience = 2 * time.Second

// unsafeFiles is the files that are not safely stored.
type unsafeFiles struct {
	// absent files have to be sent.
	absent []wire.Hash
	// copying files are on their way to other servers, so it is enough to ask again.
	copying []sweep.File
}

// secureAll leases the files, has those that are stored copied to every server, and gives those that are not on a majority
// of the voters after a bounded wait. It fails if too many voters are down or full for that.
func (l *Leader) secureAll(ctx context.Context, hashes []wire.Hash) (unsafe unsafeFiles, err error) {
	if err := l.lease(ctx, hashes); err != nil {
		return unsafe, err
	}
	patience := copyPatience
	for chunk := range slices.Chunk(hashes, messages.MaxFilePieces) {
		if err := l.secure(ctx, chunk, patience, &unsafe); err != nil {
			return unsafe, err
		}
		rpc.NoteMovement(ctx)
		if len(unsafe.copying) > 0 {
			// The caller will have to ask again in any case.
			patience = 0
		}
	}
	return unsafe, nil
}

func (l *Leader) secure(ctx context.Context, hashes []wire.Hash, patience time.Duration, unsafe *unsafeFiles) error {
	sizes, err := l.own().find(ctx, hashes, true)
	if err != nil {
		return err
	}
	l.mu.Lock()
	members, quorums := l.quorums()
	l.mu.Unlock()
	if len(members) > 1 {
		if err := l.locate(ctx, hashes, sizes, len(quorums[0])); err != nil {
			return err
		}
	}
	var files []sweep.File
	for i, hash := range hashes {
		if sizes[i] == filestore.Absent {
			unsafe.absent = append(unsafe.absent, hash)
		} else {
			files = append(files, sweep.File{Hash: hash, Size: sizes[i]})
		}
	}
	if len(members) == 1 || len(files) == 0 {
		return nil
	}
	return l.spread(ctx, files, patience, unsafe)
}

// locate fills in the sizes of the files that the leader lacks and another server has. A file that was safely stored is on
// one of any majority, so it does not wait for more answers than that.
func (l *Leader) locate(ctx context.Context, hashes []wire.Hash, sizes []int64, voters int) error {
	var places []int
	var missing []wire.Hash
	for i, size := range sizes {
		if size == filestore.Absent {
			places = append(places, i)
			missing = append(missing, hashes[i])
		}
	}
	answered := 1
	if len(missing) == 0 || answered > voters/2 {
		return nil
	}
	var faults []fault
	for a := range l.askOthers(ctx, missing) {
		if a.err != nil {
			faults = append(faults, fault{a.address, a.err})
			continue
		}
		for n, i := range places {
			sizes[i] = max(sizes[i], a.sizes[n])
		}
		if a.voter {
			answered++
		}
		if answered > voters/2 {
			return nil
		}
	}
	return cmp.Or(ctx.Err(), refuseMinority(faults))
}

// quorums lists the replicas, and the sets of them of which a majority each must hold a file: the voters first, and then
// the voters that there will be after each change in progress. It needs the lock.
func (l *Leader) quorums() (members []*replica, quorums [][]int) {
	members = l.members()
	quorums = make([][]int, 1+len(l.prospects))
	for i, r := range members {
		if r.voter {
			quorums[0] = append(quorums[0], i)
		}
		for n, prospect := range l.prospects {
			if slices.Contains(*prospect, r.id) {
				quorums[1+n] = append(quorums[1+n], i)
			}
		}
	}
	return members, quorums
}

// standing is how far a file is from being safe.
type standing int

const (
	safe standing = iota
	copying
	failed
)

// judge takes one want for each server.
func judge(wants []*want, quorums [][]int) (worst standing) {
	for _, quorum := range quorums {
		held, open := 0, 0
		for _, server := range quorum {
			if w := wants[server]; !w.done {
				open++
			} else if w.err == nil {
				held++
			}
		}
		switch {
		case held+open <= len(quorum)/2:
			return failed
		case held <= len(quorum)/2:
			worst = copying
		}
	}
	return worst
}

// spread wants the files on every server, and waits for no more of them than make a majority.
func (l *Leader) spread(ctx context.Context, files []sweep.File, patience time.Duration, unsafe *unsafeFiles) error {
	l.mu.Lock()
	members, quorums := l.quorums()
	wants := make([][]*want, len(files))
	for i, file := range files {
		for _, r := range members {
			wants[i] = append(wants[i], r.want(file))
		}
	}
	l.mu.Unlock()
	open := wants
	_, err := l.awaitFor(ctx, patience, func() bool {
		for len(open) > 0 && judge(open[0], quorums) != copying {
			open = open[1:]
		}
		return len(open) == 0
	})
	if err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	for i, file := range files {
		endedBy := func(cause error) bool {
			return slices.ContainsFunc(wants[i], func(w *want) bool { return errors.Is(w.err, cause) })
		}
		switch standing := judge(wants[i], quorums); {
		case standing == safe:
		case standing == copying || endedBy(errDisputed):
			unsafe.copying = append(unsafe.copying, file)
		case endedBy(errNoCopy):
			unsafe.absent = append(unsafe.absent, file.Hash)
		default:
			return refuseMinority(faultsOf(members, wants[i]))
		}
	}
	return nil
}

// faultsOf needs the lock.
func faultsOf(members []*replica, wants []*want) (faults []fault) {
	for i, w := range wants {
		if w.err != nil {
			faults = append(faults, fault{members[i].address, w.err})
		}
	}
	return faults
}

func refuseMinority(faults []fault) error {
	return refuseFor("staged files must be on a majority of the servers, and too few can take them", faults)
}
