package link

import (
	"testing"

	"github.com/hashicorp/go-hclog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/actors"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

func mailFrame(mail *wire.Mail) *wire.WorkerFrame {
	return &wire.WorkerFrame{Body: &wire.WorkerFrame_Report{Report: &wire.Report{Mail: []*wire.Mail{mail}}}}
}

func TestAGangsMailNeitherCutsALinkNorDelaysAHeartbeat(t *testing.T) {
	e := newEnd[*wire.WorkerFrame](t.Context(), actors.NewSystem(hclog.NewNullLogger()), 16<<20)
	defer e.unregister()
	output := make([]byte, messages.MaxPackedValue)
	for round := range uint64(2) {
		for rank := range int32(messages.MaxGang) {
			e.enqueue(mailFrame(&wire.Mail{Kind: wire.Mail_KIND_OUTPUT, Rank: rank, Round: round, Value: output}))
		}
	}
	e.enqueue(heartbeat())
	require.NoError(t, e.ctx.Err())

	var frames []*wire.WorkerFrame
	for write := e.take(); len(write) > 0; write = e.take() {
		require.LessOrEqual(t, len(write), 2)
		frames = append(frames, write...)
	}
	assert.NotNil(t, frames[0].GetHeartbeat())
	require.Equal(t, maxQueuedMail/messages.MaxPackedValue, len(frames))
	for rank, frame := range frames[1:] {
		mail := frame.GetReport().Mail[0]
		assert.Equal(t, []int{rank, 1}, []int{int(mail.Rank), int(mail.Round)}, "the later mail of each rank")
	}
}

func TestOnlyAFrameOfARoundsMailMayBeDropped(t *testing.T) {
	model := []*wire.Mail{{Kind: wire.Mail_KIND_MODEL}}
	for frame, droppable := range map[*wire.LeaderFrame]bool{
		actions(&wire.Actions{Mail: model}):                                          true,
		actions(&wire.Actions{Mail: []*wire.Mail{{Kind: wire.Mail_KIND_ROLL_CALL}}}): false,
		actions(&wire.Actions{Acknowledged: []uint64{7}}):                            false,
	} {
		_, isMail := letterOf(frame)
		assert.Equal(t, droppable, isMail, "%v", frame)
	}
}
