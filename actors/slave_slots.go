package actors

import (
	"cmp"
	"slices"

	"github.com/asynkron/protoactor-go/actor"
)

// movedUp tells a Workflow that an attempt which was sent ahead to a shared slot is now the first there.
type movedUp struct{ attempt uint64 }

// slotLines follows the order in which a worker runs the attempts of each slot, which is the order in which they were
// sent. A Workflow cannot know that order where other workflows use the slot too.
type slotLines struct {
	// lines has an entry for each slot that has an attempt besides the one that opened it.
	lines map[uint64]*slotLine
	// changed holds the lines whose first attempt may be another than before.
	changed []*slotLine
}

type slotLine struct {
	slot uint64
	// followers leaves out the attempt that opened the slot. Those that have ended are removed only from the front.
	followers []*holding
	// shared says that one of them is or was Shared.
	shared  bool
	changed bool
	// announced is the attempt whose Workflow was last told that it is first.
	announced uint64
}

// join puts an attempt that is on its way to the worker at the end of its slot's line.
func (l *slotLines) join(h *holding) {
	slot := h.Placement.Slot
	if slot == h.ID || h.inLine {
		return
	}
	line := l.lines[slot]
	if line == nil {
		if l.lines == nil {
			l.lines = map[uint64]*slotLine{}
		}
		line = &slotLine{slot: slot}
		l.lines[slot] = line
	}
	h.inLine = true
	line.followers = append(line.followers, h)
	line.shared = line.shared || h.Placement.Shared
	l.noteChange(slot)
}

func (l *slotLines) noteChange(slot uint64) {
	if line := l.lines[slot]; line != nil && !line.changed {
		line.changed = true
		l.changed = append(l.changed, line)
	}
}

// overtaken reports whether an attempt would wait behind another workflow's without its own Workflow knowing. That can
// happen because each Workflow sends its launches by itself. Such an attempt must be handed back, or it would count as
// running and could not be recalled.
func (l *slotLines) overtaken(h *holding) bool {
	line := l.lines[h.Placement.Slot]
	return line != nil && line.shared && !h.Placement.Shared && slices.ContainsFunc(line.followers, func(other *holding) bool {
		return other.Placement.Shared && other.phase != unsent && other.phase != ended
	})
}

// sortByAge puts launches back in the order in which the Prorater granted them, so that few are overtaken.
func sortByAge(launches []*holding) {
	slices.SortFunc(launches, func(a, b *holding) int { return cmp.Compare(a.ID, b.ID) })
}

// announceFirsts tells the Workflows of the Shared attempts that have come to the front of their slots. It runs once
// for a whole report, so most short jobs have ended before they are announced, and cost no write for their start.
func (s *slave) announceFirsts(ctx actor.Context) {
	for _, line := range s.changed {
		line.changed = false
		for len(line.followers) > 0 && line.followers[0].phase == ended {
			line.followers = line.followers[1:]
		}
		if len(line.followers) == 0 {
			delete(s.lines, line.slot)
			continue
		}
		if opener := s.attempts.Get(line.slot); opener != nil && opener.phase != ended {
			continue
		}
		if first := line.followers[0]; first.Placement.Shared && first.ID != line.announced {
			line.announced = first.ID
			ctx.Send(first.workflow, movedUp{first.ID})
		}
	}
	clear(s.changed)
	s.changed = s.changed[:0]
}
