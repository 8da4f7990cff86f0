package virtual

import (
	"bytes"
	"time"
)

// A packet is as large as the wire carries in packetTime, so that a fast wire takes few events, and at least minPacket.
const (
	packetTime = 10 * time.Millisecond
	minPacket  = 1500
)

// wire is one direction between two hosts. Its methods are called with the network's lock held.
type wire struct {
	network *Network
	path    Path
	// turns are the flows that have something to send, the next one first.
	turns []*flow
	// busy is set while a packet is being put on the wire.
	busy bool
	// flying holds the packets that have left, in the order in which they arrive.
	flying  []packet
	carried int64
}

// flow is one direction of a connection.
type flow struct {
	wire   *wire
	unsent bytes.Buffer
	// ending is set while the flow has yet to send its end, which follows the last byte.
	ending bool
	queued bool
	// arrive is called at the far end, with the network's lock held.
	arrive func(data []byte, end bool)
}

type packet struct {
	flow    *flow
	data    []byte
	end     bool
	arrival time.Time
}

func (f *flow) send(data []byte, end bool) {
	f.unsent.Write(data)
	f.ending = f.ending || end
	if !f.queued {
		f.queued = true
		f.wire.turns = append(f.wire.turns, f)
	}
	f.wire.transmit()
}

// transmit sends packets until one takes time.
func (w *wire) transmit() {
	for !w.busy && !w.path.Cut && len(w.turns) > 0 {
		p := w.nextPacket()
		if w.path.Rate == 0 {
			w.launch(p)
			continue
		}
		w.busy = true
		w.after(time.Duration(len(p.data))*time.Second/time.Duration(w.path.Rate), func() {
			w.busy = false
			w.launch(p)
			w.transmit()
		})
	}
}

func (w *wire) nextPacket() packet {
	f := w.turns[0]
	w.turns = w.turns[1:]
	size := f.unsent.Len()
	if w.path.Rate > 0 {
		size = min(size, max(minPacket, w.path.Rate/int(time.Second/packetTime)))
	}
	p := packet{flow: f, data: bytes.Clone(f.unsent.Next(size))}
	if f.unsent.Len() > 0 {
		w.turns = append(w.turns, f)
		return p
	}
	p.end = f.ending
	f.ending = false
	f.queued = false
	return p
}

func (w *wire) launch(p packet) {
	w.carried += int64(len(p.data))
	p.arrival = time.Now().Add(w.path.Delay)
	w.flying = append(w.flying, p)
	if len(w.flying) == 1 {
		w.land()
	}
}

// land delivers the packets that are due. None overtakes another, even when the delay has been shortened.
func (w *wire) land() {
	for len(w.flying) > 0 {
		p := w.flying[0]
		if wait := time.Until(p.arrival); wait > 0 {
			w.after(wait, w.land)
			return
		}
		w.flying = w.flying[1:]
		p.flow.arrive(p.data, p.end)
	}
}

func (w *wire) after(wait time.Duration, do func()) {
	time.AfterFunc(wait, func() {
		w.network.mu.Lock()
		defer w.network.mu.Unlock()
		do()
	})
}
