package assignment

import (
	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/actors/internal/jobfiles"
	"github.com/muster/muster/actors/internal/progress"
	"github.com/muster/muster/messages/wire"
)

// CanFollow reports whether an attempt can be the next follower in a run, whose last attempt so far is given.
func CanFollow(run *wire.Assignment, last, next *progress.Attempt) bool {
	followers, place := run.GetFollowers(), next.Placement
	ownSlot := place.Slot == next.ID
	switch {
	case next.ID != last.ID+1 || next.Workflow != last.Workflow || next.Step != last.Step || next.Candidate != last.Candidate:
		return false
	case last.Number > 1 || next.Number > 1 || next.Step.IsGang() || next.Step.Spec.Exclusive:
		return false
	case !ownSlot && place.Slot != run.Slot, followers != nil && followers.OwnSlots != ownSlot:
		return false
	}
	// The attempts of one grant share their Resources, which spares most of them the slow comparison.
	return place.Resources == last.Placement.Resources || proto.Equal(place.Resources, run.Resources)
}

// AddFollower adds an attempt for which CanFollow holds to a run, and estimates by how many bytes that has grown.
func AddFollower(run *wire.Assignment, attempt *progress.Attempt, item []string, files *Files) (size int, err error) {
	followers := run.Followers
	if followers == nil {
		followers = &wire.AssignmentFollowers{OwnSlots: attempt.Placement.Slot == attempt.ID}
	}
	size = overhead
	switch step := attempt.Step; {
	case step.IsResident():
		added, err := addResidentFollower(followers, attempt, item, files)
		if err != nil {
			return 0, err
		}
		size += added
	case !step.IsFunction():
		command, err := commandOf(attempt, item, files)
		if err != nil {
			return 0, err
		}
		if err := checkCommandSize(command.Args, run); err != nil {
			return 0, err
		}
		followers.Commands = append(followers.Commands, command)
		size += totalLength(command.Args) + totalLength(command.Params) + jobfiles.Size(command.Files)
	case len(item) > 0 && len(step.Gather) == 0:
		followers.Inputs = append(followers.Inputs, []byte(item[0]))
		size += len(item[0])
	}
	followers.Indexes = append(followers.Indexes, attempt.Index)
	run.Followers = followers
	return size, nil
}
