package testkit

import (
	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/messages/wire"
)

// checkMailAlone checks that a piece of a gang's mail has a frame of its own. The real link relies on that when it drops
// such a frame.
func (c *promises) checkMailAlone(frame proto.Message) {
	var body, alone proto.Message
	switch frame := frame.(type) {
	case *wire.WorkerFrame:
		if mail := frame.GetReport().GetMail(); len(mail) > 0 {
			body, alone = frame.GetReport(), &wire.Report{Mail: mail[:1]}
		}
	case *wire.LeaderFrame:
		if mail := frame.GetActions().GetMail(); len(mail) > 0 {
			body, alone = frame.GetActions(), &wire.Actions{Mail: mail[:1]}
		}
	}
	if proto.Size(body) != proto.Size(alone) {
		c.broken("a piece of mail shares its frame: %v", body)
	}
}
