package actors

import (
	"cmp"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/muster/muster/actors/internal/frames"
	"github.com/muster/muster/actors/internal/placement"
	"github.com/muster/muster/actors/internal/records"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

const (
	defaultMaxTransfers     = 8192
	defaultProraterInterval = time.Second
	defaultMinQuality       = 0.3
	defaultKeep             = 30 * 24 * time.Hour
)

// settings is the stored settings with their defaults filled in.
type settings struct {
	interval, timeout, tick time.Duration
	// keep is zero if workflows are kept for good.
	keep      time.Duration
	placement placement.Settings
}

func resolveSettings(stored *messages.Settings) settings {
	s := settings{
		interval: cmp.Or(stored.GetHeartbeatInterval().AsDuration(), frames.DefaultHeartbeatInterval),
		timeout:  cmp.Or(stored.GetHeartbeatTimeout().AsDuration(), frames.DefaultHeartbeatTimeout),
		tick:     cmp.Or(stored.GetProraterInterval().AsDuration(), defaultProraterInterval),
	}
	s.keep = stored.GetKeep().AsDuration()
	if stored.GetKeep() == nil {
		s.keep = defaultKeep
	}
	if stored.GetHeartbeatInterval() == nil {
		s.interval = min(s.interval, s.timeout/3)
	}
	s.placement = placement.Settings{
		MaxTransfers: cmp.Or(int(stored.GetMaxTransfers()), defaultMaxTransfers), MinQuality: defaultMinQuality,
		AssignmentWait: stored.GetAssignmentWait().AsDuration(), FIFO: stored.GetShare() == messages.Share_SHARE_FIFO,
		ByUser: stored.GetShare() == messages.Share_SHARE_USER, Heartbeat: s.interval, Lease: s.timeout,
	}
	if stored != nil && stored.MinQuality != nil {
		s.placement.MinQuality = *stored.MinQuality
	}
	return s
}

// HeartbeatTimeout gives that setting of the cluster whose state is in the view.
func HeartbeatTimeout(view View) (time.Duration, error) {
	cluster, err := records.Get[wire.ClusterRecord](view, records.Cluster())
	return resolveSettings(cluster.GetSettings()).timeout, err
}

// CheckSettings refuses settings with which a new cluster cannot work.
func CheckSettings(settings *messages.Settings) error {
	_, err := mergeSettings(nil, settings)
	return err
}

// mergeSettings returns stored, overridden by the fields that are set in given. It refuses settings that cannot work.
func mergeSettings(stored, given *messages.Settings) (*messages.Settings, error) {
	// proto.Merge would merge a duration's seconds and nanoseconds separately, so pick replaces the whole duration.
	pick := func(get func(*messages.Settings) *durationpb.Duration) *durationpb.Duration {
		return cmp.Or(get(given), get(stored))
	}
	merged := &messages.Settings{}
	proto.Merge(merged, stored)
	proto.Merge(merged, given)
	merged.HeartbeatInterval = pick((*messages.Settings).GetHeartbeatInterval)
	merged.HeartbeatTimeout = pick((*messages.Settings).GetHeartbeatTimeout)
	merged.ProraterInterval = pick((*messages.Settings).GetProraterInterval)
	merged.AssignmentWait = pick((*messages.Settings).GetAssignmentWait)
	merged.Keep = pick((*messages.Settings).GetKeep)

	refuse := func(format string, args ...any) (*messages.Settings, error) {
		return nil, messages.Refuse(messages.Refusal_CODE_INVALID, format, args...)
	}
	switch s := resolveSettings(merged); {
	case s.interval < time.Millisecond || s.tick < time.Millisecond:
		return refuse("the heartbeat interval and the prorater interval must be at least 1ms")
	case s.timeout < 2*s.interval:
		return refuse("the heartbeat timeout (%s) must be at least twice the heartbeat interval (%s)", s.timeout, s.interval)
	case s.placement.MaxTransfers < 1:
		return refuse("max transfers must be at least 1")
	case !(s.placement.MinQuality >= 0 && s.placement.MinQuality <= 1):
		return refuse("the minimum quality must be from 0 to 1")
	case s.placement.AssignmentWait < 0 || merged.Keep.AsDuration() < 0:
		return refuse("the assignment wait and the time to keep workflows cannot be negative")
	}
	return merged, nil
}
