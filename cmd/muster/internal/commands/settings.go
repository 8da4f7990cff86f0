package commands

import (
	"errors"
	"math"

	"github.com/spf13/pflag"

	"github.com/muster/muster/cmd/muster/internal/flagtypes"
	"github.com/muster/muster/messages"
)

// registerSettings adds the flags for the cluster's settings. Only those that are given are set in s, so that the rest
// stay as the cluster has them.
func registerSettings(flags *pflag.FlagSet, s *messages.Settings) {
	flagtypes.Define(flags, "heartbeat-interval", "", "workers report every `DURATION` (at first 2s)", flagtypes.PositiveDuration, flagtypes.Into(&s.HeartbeatInterval))
	flagtypes.Define(flags, "heartbeat-timeout", "", "a worker silent for `DURATION` is offline (at first 15s)", flagtypes.PositiveDuration, flagtypes.Into(&s.HeartbeatTimeout))
	flagtypes.Define(flags, "max-transfers", "", "at most `N` assignments are sent but unconfirmed (at first 8192)", flagtypes.Whole[int32](1, math.MaxInt32), flagtypes.Into(&s.MaxTransfers))
	flagtypes.Define(flags, "prorater-interval", "", "look for work to place at least every `DURATION` (at first 1s)", flagtypes.PositiveDuration, flagtypes.Into(&s.ProraterInterval))
	flagtypes.Define(flags, "min-quality", "", "skip workers whose quality, from 0 to 1, is below `Q` (at first 0.3)", quality, flagtypes.IntoOptional(&s.MinQuality))
	flagtypes.Define(flags, "assignment-wait", "", "skip a worker for `DURATION` after giving it a job (at first 0)", flagtypes.Duration, flagtypes.Into(&s.AssignmentWait))
	flagtypes.Define(flags, "share", "", "how workflows divide the pool: `fair|user|fifo`, where user divides it among submitters first (at first fair)", share, flagtypes.Into(&s.Share))
	flagtypes.Define(flags, "keep", "", "forget a workflow `DURATION` after it ends, or keep all 'forever' (at first 30d)", flagtypes.Keep, flagtypes.Into(&s.Keep))
}

func quality(text string) (float64, error) {
	q, err := flagtypes.Amount(text)
	if err != nil || q > 1 {
		return 0, errors.New("it must be a number from 0 to 1")
	}
	return q, nil
}

func share(text string) (messages.Share, error) {
	switch text {
	case "fair":
		return messages.Share_SHARE_FAIR, nil
	case "user":
		return messages.Share_SHARE_USER, nil
	case "fifo":
		return messages.Share_SHARE_FIFO, nil
	}
	return 0, errors.New("it must be fair, user or fifo")
}
