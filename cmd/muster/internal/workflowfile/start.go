package workflowfile

import (
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/muster/muster/cmd/muster/internal/starttime"
)

func (d *decoder) startIn(w *workflow, f field) {
	w.StartIn = d.duration(f)
	d.checkOneStart(w, f)
}

func (d *decoder) startAt(w *workflow, f field) {
	start, err := starttime.Parse(d.scalar(f, "a time like 03:00 or 2030-12-31 03:00"), time.Now())
	d.check(f, err)
	w.startAt = start
	w.StartAt = timestamppb.New(start.At)
	d.checkOneStart(w, f)
}

func (d *decoder) checkOneStart(w *workflow, f field) {
	if w.StartIn != nil && w.StartAt != nil {
		d.failAt(f.line, "start_in and start_at each say when to start; give only one")
	}
}
