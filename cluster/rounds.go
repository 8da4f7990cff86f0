package cluster

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/muster/muster/cluster/internal/codec"
	"github.com/muster/muster/messages/wire"
)

// Mail can be lost, and a mapper can be replaced, so a master reminds those whose output has not
// come. A reminder is small: only a mapper that says it lacks the model is sent that again.
const (
	firstReminder          = 50 * time.Millisecond
	lastReminder           = time.Second
	defaultCheckpointEvery = 10 * time.Second
)

// lead is the master's part.
func (it Iteration[Part, Data, Model, Output, Result]) lead(ctx context.Context, a *attempt) ([]byte, error) {
	value := a.Input
	if len(a.Checkpoint) > 0 {
		value = a.Checkpoint
	}
	host := hostOf(ctx)
	for round, saved := uint64(1), host.Now(); ; round++ {
		// The master also decodes the model from its encoded form, so that it sees the same model whether or not it was
		// restored from a checkpoint.
		model, err := codec.Decode[Model](value)
		if err != nil {
			return nil, Permanent(fmt.Errorf("the model: %w", err))
		}
		outputs, err := collect(ctx, a, round, value)
		if err != nil {
			return nil, err
		}
		reduced, err := it.fold(outputs)
		if err != nil {
			return nil, err
		}
		next, result, err := it.Update(ctx, model, reduced)
		if err != nil {
			return nil, fmt.Errorf("update: %w", err)
		}
		if result != nil {
			return encodeResult(a.Function, *result)
		}
		if value, err = encodeResult("update", next); err != nil {
			return nil, err
		}
		if host.Now().Sub(saved) >= cmp.Or(it.CheckpointEvery, defaultCheckpointEvery) {
			if err := a.post.Save(ctx, value); err != nil {
				return nil, err
			}
			saved = host.Now()
		}
	}
}

func (it Iteration[Part, Data, Model, Output, Result]) fold(outputs [][]byte) (reduced Output, err error) {
	for i, value := range outputs {
		output, err := codec.Decode[Output](value)
		if err != nil {
			return reduced, Permanent(fmt.Errorf("the output of rank %d: %w", i+1, err))
		}
		if i > 0 {
			output = it.Reduce(reduced, output)
		}
		reduced = output
	}
	return reduced, nil
}

// collect runs one round, and gives the mappers' outputs by rank.
func collect(ctx context.Context, a *attempt, round uint64, model []byte) ([][]byte, error) {
	send := func(kind wire.Mail_Kind, value []byte, to ...uint64) {
		a.post.Send(&wire.Mail{Kind: kind, Round: round, Master: a.Attempt, Value: value, To: to})
	}
	send(wire.Mail_KIND_MODEL, model)
	outputs := make([][]byte, a.Membership.Size-1)
	for missing, patience := len(outputs), firstReminder; missing > 0; {
		switch mail, err := a.post.Receive(ctx, patience); {
		case err != nil:
			return nil, err
		case mail == nil:
			var late []uint64
			for i, output := range outputs {
				if output == nil {
					late = append(late, uint64(i+1))
				}
			}
			send(wire.Mail_KIND_REMINDER, nil, late...)
			patience = min(2*patience, lastReminder)
		case mail.Round != round || mail.Master != a.Attempt || outputs[mail.Rank-1] != nil:
		case mail.Kind == wire.Mail_KIND_NO_MODEL:
			send(wire.Mail_KIND_MODEL, model, uint64(mail.Rank))
		case len(mail.Value) > 0:
			outputs[mail.Rank-1], missing = mail.Value, missing-1
		}
	}
	return outputs, nil
}

// serve is a mapper's part. It ends only with an error, or when it is stopped.
func (it Iteration[Part, Data, Model, Output, Result]) serve(ctx context.Context, a *attempt) error {
	part, err := codec.Decode[Part](a.Input)
	if err != nil {
		return Permanent(fmt.Errorf("the part: %w", err))
	}
	data, err := it.Load(ctx, part)
	if err != nil {
		return fmt.Errorf("load: %w", err)
	}
	// done holds the last map-reduce round that this mapper has finished, with its output.
	done, host, answered := &wire.Mail{}, hostOf(ctx), time.Time{}
	for {
		mail, err := a.post.Receive(ctx, time.Minute)
		if err != nil {
			return err
		}
		if mail == nil || mail.Master == done.Master && mail.Round < done.Round {
			continue
		}
		reply := &wire.Mail{Kind: wire.Mail_KIND_OUTPUT, Round: mail.Round, Master: mail.Master, Value: done.Value}
		switch known := mail.Master == done.Master && mail.Round == done.Round; {
		case !known && mail.Kind == wire.Mail_KIND_MODEL:
			if reply.Value, err = it.mapOnce(ctx, data, mail.Value); err != nil {
				return err
			}
			done = &wire.Mail{Round: mail.Round, Master: mail.Master, Value: reply.Value}
		case host.Now().Sub(answered) < lastReminder/2:
			// Reminders pile up while the mapper works, and one answer is enough for all of them.
			continue
		case !known:
			reply.Kind, reply.Value = wire.Mail_KIND_NO_MODEL, nil
		}
		a.post.Send(reply)
		answered = host.Now()
	}
}

func (it Iteration[Part, Data, Model, Output, Result]) mapOnce(ctx context.Context, data Data, value []byte) ([]byte, error) {
	model, err := codec.Decode[Model](value)
	if err != nil {
		return nil, Permanent(fmt.Errorf("the model: %w", err))
	}
	output, err := it.Map(ctx, data, model)
	if err != nil {
		return nil, fmt.Errorf("map: %w", err)
	}
	return encodeResult("map", output)
}
