package replicas

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"slices"
	"time"

	"github.com/muster/muster/cluster/internal/filestore"
	"github.com/muster/muster/cluster/internal/sweep"
	"github.com/muster/muster/cluster/internal/transfer"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

const (
	// maxWants is the most files that wait for one server. A round gives it those that it was too slow to be offered.
	maxWants = 100_000
	// A file of largeFile bytes or more is copied by itself, so that small ones do not wait behind it. Those are copied
	// in batches of about batchBytes.
	largeFile  = 4 << 20
	batchBytes = 16 << 20
	// repairFiles is the most files of a backlog that are in the lanes at once, where callers' files wait behind them.
	repairFiles = 512
)

var (
	errBehind = errors.New("it is too far behind")
	// errNoCopy and errDisputed are no fault of the server that wanted the file.
	errNoCopy   = errors.New("no server has the file")
	errDisputed = errors.New("the copies of the file differ in size")
)

// want is one attempt to see to it that a server has a file. The Leader's lock guards it.
type want struct {
	sweep.File
	since time.Time
	done  bool
	err   error
}

// lane is a queue that up to width goroutines work on, each with a batch of up to so many files and bytes. So batches grow
// with the load, and a lone file waits for no timer.
type lane struct {
	work         func([]*want)
	width, files int
	bytes        int64

	queue   []*want
	running int
}

// take gives the next batch.
func (n *lane) take() []*want {
	count, bytes := 0, int64(0)
	for count < min(len(n.queue), n.files) && (n.bytes == 0 || bytes < n.bytes) {
		bytes += n.queue[count].Size
		count++
	}
	batch := n.queue[:count:count]
	n.queue = n.queue[count:]
	if len(n.queue) == 0 {
		n.queue = nil
	}
	return batch
}

// enter needs the lock.
func (l *Leader) enter(n *lane, w *want) {
	n.queue = append(n.queue, w)
	if n.running < n.width {
		n.running++
		l.spawn(func() { l.drain(n) })
	}
}

func (l *Leader) drain(n *lane) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for len(n.queue) > 0 {
		batch := n.take()
		l.mu.Unlock()
		n.work(batch)
		l.mu.Lock()
	}
	n.running--
}

// want needs the lock.
func (r *replica) want(file sweep.File) *want {
	if w := r.wants[file.Hash]; w != nil {
		return w
	}
	if len(r.wants) >= maxWants {
		r.blame(errBehind)
		return &want{File: file, done: true, err: errBehind}
	}
	w := &want{File: file, since: time.Now()}
	r.wants[file.Hash] = w
	r.leader.enter(&r.asks, w)
	return w
}

func (r *replica) finish(wants []*want, err error) {
	if len(wants) == 0 {
		return
	}
	l := r.leader
	l.mu.Lock()
	defer l.mu.Unlock()
	var bytes int64
	for _, w := range wants {
		w.done, w.err = true, err
		bytes += w.Size
		delete(r.wants, w.Hash)
	}
	if isFault(err) {
		r.blame(err)
	}
	// A joiner that is too small is no reason for the others to give up their spare files.
	if r.voter && errors.Is(err, filestore.ErrFull) {
		l.rounds.shortOf = max(l.rounds.shortOf, bytes, 1)
	}
	l.notify()
}

func isFault(err error) bool {
	return err != nil && !errors.Is(err, errNoCopy) && !errors.Is(err, errDisputed)
}

// ask finishes the wants whose files the server has, and passes the others on to be copied.
func (r *replica) ask(batch []*want) {
	sizes, err := r.find(r.life, hashesOf(batch), !r.isOwn())
	if err != nil {
		r.finish(batch, err)
		return
	}
	l := r.leader
	var present []*want
	l.mu.Lock()
	for i, w := range batch {
		switch {
		case sizes[i] == w.Size:
			present = append(present, w)
		case sizes[i] != filestore.Absent:
			l.spawn(func() { r.settleDispute(w) })
		case w.Size >= largeFile:
			l.enter(&r.larges, w)
		default:
			l.enter(&r.small, w)
		}
	}
	l.mu.Unlock()
	r.finish(present, nil)
}

// settleDispute has every server check its copy of a file, as one of them has the wrong size. A round then replaces it.
func (r *replica) settleDispute(w *want) {
	complaint := &messages.ReadFilesRequest{Files: []*messages.FilePosition{{Hash: w.Hash[:], Mismatch: true}}, MaxBytes: 1}
	r.leader.mu.Lock()
	members := r.leader.members()
	r.leader.mu.Unlock()
	for _, member := range members {
		_, _ = member.read(r.life, complaint)
	}
	r.finish([]*want{w}, errDisputed)
}

// copy gets files to the server. They all pass through the leader, which is the one that has to serve them.
func (r *replica) copy(batch []*want) {
	if r.isOwn() {
		r.fetch(batch)
		return
	}
	batch, err := r.push(batch)
	if errors.Is(err, transfer.ErrChanged) || errors.Is(err, fs.ErrNotExist) {
		// The leader's copy of one of the files is damaged or gone. Once it is removed, the next try fetches a sound one.
		for _, w := range batch {
			_ = r.leader.Shelf.depot.Verify(r.life, w.Hash)
		}
		batch, err = r.push(batch)
	}
	r.finish(batch, err)
}

// push finishes the wants whose files the leader cannot get, and gives the others with the result of sending them.
func (r *replica) push(batch []*want) ([]*want, error) {
	l := r.leader
	sources, err := l.have(r.life, l.own(), filesOf(batch))
	if err != nil {
		return batch, err
	}
	var ready []*want
	for i, w := range batch {
		if sources[i].err == nil {
			ready = append(ready, w)
		} else {
			r.finish([]*want{w}, sourceError(sources[i].err))
		}
	}
	open := func(file transfer.File, offset int64) (io.ReadCloser, error) {
		content, _, err := l.Shelf.depot.Store().Open(r.life, file.Hash, offset)
		return content, err
	}
	return ready, transfer.Push(r.life, r.send, transfersOf(ready), open, transfer.Options{Pace: &r.pace, LikelyNew: true})
}

// sourceError keeps a fault of the leader, such as a full store, from being taken for that of the server that it sends to.
func sourceError(err error) error {
	if isFault(err) {
		return errors.New("the leader cannot get a file to send: " + err.Error())
	}
	return err
}

func (l *Leader) own() *replica {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.replicaOf(Server{ID: l.Shelf.id})
}

// have wants the files on a server, and returns when all those wants are done.
func (l *Leader) have(ctx context.Context, r *replica, files []sweep.File) ([]*want, error) {
	wants := make([]*want, len(files))
	l.mu.Lock()
	for i, file := range files {
		wants[i] = r.want(file)
	}
	l.mu.Unlock()
	open := wants
	return wants, l.await(ctx, func() bool {
		for len(open) > 0 && open[0].done {
			open = open[1:]
		}
		return len(open) == 0
	})
}

// repair replaces the server's backlog. It needs the lock.
func (r *replica) repair(files []sweep.File) {
	r.backlog = files
	if r.repairing == 0 && len(files) > 0 {
		portion := r.takePortion()
		r.leader.spawn(func() { r.workOff(portion) })
	}
}

func (r *replica) takePortion() []sweep.File {
	count, bytes := 0, int64(0)
	for count < min(len(r.backlog), repairFiles) && bytes < batchBytes {
		bytes += r.backlog[count].Size
		count++
	}
	portion := r.backlog[:count]
	r.backlog = r.backlog[count:]
	r.repairing = count
	return portion
}

// workOff gives up at the first fault, for which another round follows.
func (r *replica) workOff(portion []sweep.File) {
	l := r.leader
	for len(portion) > 0 {
		wants, err := l.have(r.life, r, portion)
		l.mu.Lock()
		if err != nil || len(r.backlog) == 0 {
			r.backlog = nil
		} else if i := slices.IndexFunc(wants, func(w *want) bool { return isFault(w.err) }); i >= 0 {
			r.backlog = nil
			r.blame(wants[i].err)
		}
		portion = r.takePortion()
		l.notify()
		l.mu.Unlock()
	}
}

func hashesOf(wants []*want) []wire.Hash {
	hashes := make([]wire.Hash, len(wants))
	for i, w := range wants {
		hashes[i] = w.Hash
	}
	return hashes
}

func filesOf(wants []*want) []sweep.File {
	files := make([]sweep.File, len(wants))
	for i, w := range wants {
		files[i] = w.File
	}
	return files
}

func transfersOf(wants []*want) []transfer.File {
	files := make([]transfer.File, len(wants))
	for i, w := range wants {
		files[i] = transfer.File{Hash: w.Hash, Size: w.Size, Name: w.Hash.String()}
	}
	return files
}
