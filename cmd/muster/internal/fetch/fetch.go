// Package fetch brings the outputs of a staged workflow to this machine, and tells the user of it.
package fetch

import (
	"context"
	"fmt"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/muster/muster/cluster/files"
	"github.com/muster/muster/cmd/muster/internal/terminal"
	"github.com/muster/muster/cmd/muster/internal/units"
	"github.com/muster/muster/messages"
)

// mostNotices is how many of the files that were moved aside are named.
const mostNotices = 5

// Fetch is one delivery into a folder.
type Fetch struct {
	files.Delivery
	// Transfer is for a progress bar to show.
	Transfer terminal.Transfer

	notices    []string
	movedAside int64
}

// New prepares a delivery.
func New(client messages.Client, folder string) *Fetch {
	f := &Fetch{Transfer: terminal.Transfer{Verb: "fetching"}}
	f.Delivery = files.Delivery{Client: client, Folder: folder, Progress: f.Transfer.Update, Notice: f.note}
	return f
}

func (f *Fetch) note(notice string) {
	f.movedAside++
	if len(f.notices) < mostNotices {
		f.notices = append(f.notices, notice)
	}
}

// Now fetches what a workflow or, if that is not empty, one step of it has made so far, and says what came of that.
func (f *Fetch) Now(ctx context.Context, console *terminal.Console, workflow int64, step string) error {
	progress := terminal.StartProgress(console)
	progress.Show(&f.Transfer)
	err := f.Fetch(ctx, workflow, step)
	progress.Stop()
	f.SumUp(console)
	return err
}

// IsEmpty reports whether it has met no output.
func (f *Fetch) IsEmpty() bool { return f.Written+f.Current+f.Removed == 0 }

// SumUp says what has been done to the folder, if anything.
func (f *Fetch) SumUp(console *terminal.Console) {
	for _, notice := range f.notices {
		console.Say("%s", terminal.Text(notice))
	}
	if more := f.movedAside - int64(len(f.notices)); more > 0 {
		console.Say("and moved %s aside", terminal.Count(more, "more file"))
	}
	var parts []string
	if f.Written > 0 {
		parts = append(parts, fmt.Sprintf("fetched %s (%s)", terminal.Count(f.Written, "output"), units.FormatSize(f.Downloaded.Bytes)))
	}
	if f.Current > 0 && f.Written > 0 {
		parts = append(parts, humanize.Comma(f.Current)+" more already here")
	} else if f.Current > 0 {
		parts = append(parts, terminal.Count(f.Current, "output")+" already here")
	}
	if f.Removed > 0 {
		parts = append(parts, fmt.Sprintf("removed %s of jobs that have now failed", terminal.Count(f.Removed, "earlier output")))
	}
	if len(parts) > 0 {
		console.Say("%s", strings.Join(parts, "; "))
	}
}
