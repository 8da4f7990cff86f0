package testkit

import (
	"cmp"
	"fmt"
	"maps"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// This file moves the files of staged jobs between a worker and the leader. A fault cuts the call that is under way, and the next
// goes on from what has arrived.

const (
	defaultFileRate = 100 << 20
	// pieceTime is how long one piece takes, unless it would be over the limit for a call.
	pieceTime = 250 * time.Millisecond
	// redialPause is how long a worker waits after a call that was cut.
	redialPause = time.Second
)

// FileRate is how many bytes of staged files go in a second between a worker and the leader, for each job. The default is 100 MiB.
func FileRate(bytesPerSecond int64) Option { return func(s *setup) { s.fileRate = bytesPerSecond } }

func (p *Pool) bytesPerSecond() float64 { return float64(max(1, cmp.Or(p.fileRate, defaultFileRate))) }

func (p *Pool) pieceBytes() int64 {
	return int64(min(max(1, p.bytesPerSecond()*pieceTime.Seconds()), messages.MaxPieceBytes))
}

// transit is how long a request or a response is on its way.
func (p *Pool) transit(message proto.Message) time.Duration {
	var pieces []*messages.FilePiece
	switch message := message.(type) {
	case *wire.SendJobFilesRequest:
		pieces = message.Send.Pieces
	case *messages.ReadFilesResponse:
		pieces = message.GetPieces()
	}
	return p.sim.jitter(p.latency) + time.Duration(float64(bytesIn(pieces))/p.bytesPerSecond()*float64(time.Second))
}

// callLeader makes a call for a staged job until a leader has answered it. It never calls then for an attempt that has been told to stop.
func callLeader[R proto.Message](e *execution, request proto.Message, then func(R, error)) {
	p, w := e.executor.pool, e.executor.worker
	l := p.leader
	// cross carries a message one way, and calls arrive unless the call is cut.
	cross := func(message proto.Message, arrive func()) {
		e.cancelEnd = p.sim.after(p.transit(message), func() {
			e.whileActive(func() {
				if l != nil && l == p.leader && !l.node.paused && !w.cutOff && !p.sim.chance(p.network.Drop) {
					arrive()
				} else {
					e.redial(func() { callLeader(e, request, then) })
				}
			})
		})
	}
	cross(request, func() {
		response, err := p.serveJobFiles(l, e, request)
		if messages.CodeOf(err) == messages.Refusal_CODE_UNAVAILABLE {
			e.redial(func() { callLeader(e, request, then) })
			return
		}
		answer, _ := response.(R)
		cross(response, func() {
			p.sim.noteProgress()
			then(answer, err)
		})
	})
}

// whileActive runs f as the worker's process would, unless the attempt is over by then.
func (e *execution) whileActive(f func()) {
	e.executor.node.do(func() {
		if !e.ended && e.stopped == nil {
			f()
		}
	})
}

// redial sets a timer that does not count as work, so that a job which can reach no leader shows as stuck.
func (e *execution) redial(again func()) {
	sim := e.executor.pool.sim
	e.cancelEnd = sim.clock.after(sim.jitter(redialPause), false, func() { e.whileActive(again) })
}

// downloads lets the jobs of one process share the download of a file.
type downloads struct {
	// fetchers holds the job that is fetching each file.
	fetchers map[wire.Hash]*execution
	// waiting holds what the other jobs do once one of those has stopped.
	waiting []func()
}

// fetch calls then once all of the job's inputs are in the cache.
func (e *execution) fetch(then func()) {
	x := e.executor
	read, lacksAny := e.claimDownloads()
	switch {
	case !lacksAny:
		then()
	case len(read.Files) == 0:
		x.waiting = append(x.waiting, func() { e.whileActive(func() { e.fetch(then) }) })
	default:
		callLeader(e, &wire.ReadJobFilesRequest{Job: e.stagedCaller(), Read: read}, func(response *messages.ReadFilesResponse, err error) {
			if err != nil {
				e.end(stagingFailure(fmt.Errorf("its inputs cannot be fetched: %w", err)))
				return
			}
			for _, piece := range response.Pieces {
				x.worker.cache.receive(piece, x.pool.stored)
			}
			x.stopFetching(e)
			e.fetch(then)
		})
	}
}

// claimDownloads asks for the inputs that the cache lacks and no other job is fetching.
func (e *execution) claimDownloads() (read *messages.ReadFilesRequest, lacksAny bool) {
	x, cache := e.executor, &e.executor.worker.cache
	if x.fetchers == nil {
		x.fetchers = map[wire.Hash]*execution{}
	}
	read = &messages.ReadFilesRequest{MaxBytes: int32(x.pool.pieceBytes())}
	for _, input := range e.staged.opened.Inputs {
		if cache.has(input) {
			continue
		}
		lacksAny = true
		if hash := wire.Hash(input.Hash); x.fetchers[hash] == nil && len(read.Files) < messages.MaxFilePieces {
			x.fetchers[hash] = e
			read.Files = append(read.Files, &messages.FilePosition{Hash: input.Hash, Offset: int64(len(cache.partial[hash]))})
		}
	}
	return read, lacksAny
}

// stopFetching gives up a job's downloads, and has the jobs that wait look again.
func (x *executor) stopFetching(e *execution) {
	before := len(x.fetchers)
	maps.DeleteFunc(x.fetchers, func(_ wire.Hash, fetcher *execution) bool { return fetcher == e })
	if len(x.fetchers) == before {
		return
	}
	for _, look := range x.waiting {
		x.pool.sim.after(0, look)
	}
	x.waiting = nil
}

// outgoing is a file that a job has made, of which the store has the first bytes.
type outgoing struct {
	hash    wire.Hash
	content []byte
	arrived int64
}

// send calls then once all the files are stored. It first asks which of them are lacking.
func (e *execution) send(lacking []outgoing, then func(error)) { e.sendPieces(lacking, 0, then) }

func (e *execution) sendPieces(lacking []outgoing, room int64, then func(error)) {
	if len(lacking) == 0 {
		then(nil)
		return
	}
	named := min(len(lacking), messages.MaxFilePieces)
	request := &messages.SendFilesRequest{}
	for _, file := range lacking[:named] {
		size := int64(len(file.content))
		data := file.content[file.arrived:min(size, file.arrived+room)]
		room -= int64(len(data))
		request.Pieces = append(request.Pieces, &messages.FilePiece{Hash: file.hash[:], Size: size, Offset: file.arrived, Data: data})
	}
	callLeader(e, &wire.SendJobFilesRequest{Job: e.stagedCaller(), Send: request}, func(response *messages.SendFilesResponse, err error) {
		if err != nil {
			then(err)
			return
		}
		e.sendPieces(append(stillLacking(lacking[:named], response), lacking[named:]...), e.executor.pool.pieceBytes(), then)
	})
}

func stillLacking(asked []outgoing, response *messages.SendFilesResponse) (lacking []outgoing) {
	arrived := map[wire.Hash]int64{}
	for _, position := range response.Lacking {
		arrived[wire.Hash(position.Hash)] = position.Offset
	}
	for _, file := range asked {
		if offset, lacks := arrived[file.hash]; lacks {
			file.arrived = offset
			lacking = append(lacking, file)
		}
	}
	return lacking
}
