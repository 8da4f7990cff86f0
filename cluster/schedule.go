package cluster

import (
	"context"

	"github.com/muster/muster/messages"
)

// Schedule calls the function at each due time of a cron expression, such as "0 3 * * *", "@hourly" or "@every 90s". It
// returns when the schedule is committed. The cluster keeps it under its name, and each due time makes one workflow,
// however many programs have made this call.
//
// It is safe to call at every start. An unchanged definition writes nothing, and a changed one replaces the old, keeping
// its pause and its last due time. Taking the call out of a program does not end the schedule: see [RemoveSchedule].
//
// It takes [TimeZone], [AllowOverlap], [SkipMissed], and the options of [Function.Submit] that suit every run, which [Key]
// and [AfterWorkflows] do not. The function learns its due time from [Attempt].
func (f *Function[In, Out]) Schedule(ctx context.Context, to Client, name, cron string, input In, options ...Option) (*messages.ScheduleStatus, error) {
	definition, options := newSchedule(name, cron, options)
	step, err := f.once(input)
	w, ofWorkflow := workflowOfOne(step, err, f.options, options)
	return w.putSchedule(ctx, to, definition, ofWorkflow)
}

// Schedule submits the workflow, as it is now, at each due time. In all else it is like [Function.Schedule].
func (w *Workflow) Schedule(ctx context.Context, to Client, name, cron string, options ...Option) (*messages.ScheduleStatus, error) {
	definition, options := newSchedule(name, cron, options)
	return w.putSchedule(ctx, to, definition, options)
}

// newSchedule applies the options that are a schedule's, and gives the others.
func newSchedule(name, cron string, options []Option) (definition *messages.Schedule, others []Option) {
	definition = &messages.Schedule{Name: name, Cron: cron}
	for _, option := range options {
		if option.schedule != nil {
			option.schedule(definition)
		} else {
			others = append(others, option)
		}
	}
	return definition, others
}

func (w *Workflow) putSchedule(ctx context.Context, to Client, definition *messages.Schedule, options []Option) (*messages.ScheduleStatus, error) {
	submit, err := w.request(w.steps, options)
	if err != nil {
		return nil, err
	}
	if submit.Key != "" || submit.AcceptExisting {
		return nil, invalid("a schedule takes neither Key nor AcceptExisting; its name makes it safe to repeat, and each run gets a key of its own")
	}
	if submit.Workflow.Stage {
		if submit, err = withFilesSent(ctx, to, submit); err != nil {
			return nil, err
		}
	}
	response, err := messages.Call(ctx, to, &messages.PutScheduleRequest{Schedule: definition, Workflow: submit.Workflow, Submitter: submit.Submitter, Replace: true})
	return response.GetStatus(), err
}

// PauseSchedule has a schedule make no runs until [UnpauseSchedule]. A run that is going goes on.
func PauseSchedule(ctx context.Context, to Client, name string) error {
	_, err := messages.Call(ctx, to, &messages.PauseScheduleRequest{Name: name})
	return err
}

// UnpauseSchedule has a schedule go on from now. The due times of its pause make no run.
func UnpauseSchedule(ctx context.Context, to Client, name string) error {
	_, err := messages.Call(ctx, to, &messages.PauseScheduleRequest{Name: name, Undo: true})
	return err
}

// RemoveSchedule ends a schedule, and leaves its runs as they are. It is no error if there is none, so this too is safe
// to call at every start.
func RemoveSchedule(ctx context.Context, to Client, name string) error {
	_, err := messages.Call(ctx, to, &messages.RemoveScheduleRequest{Name: name})
	return err
}

// TimeZone is the zone in which a schedule's cron expression is read, by its IANA name. The default is UTC. A time of day
// that daylight saving drops or repeats is due once.
func TimeZone(name string) Option {
	return scheduleOption("TimeZone", func(s *messages.Schedule) { s.TimeZone = name })
}

// AllowOverlap has a schedule make a run even while its last run is still going. By default that due time is skipped.
func AllowOverlap() Option {
	return scheduleOption("AllowOverlap", func(s *messages.Schedule) { s.AllowOverlap = true })
}

// SkipMissed has a schedule make no run for a due time that is over a minute old, as after downtime. By default the
// latest of them makes one.
func SkipMissed() Option {
	return scheduleOption("SkipMissed", func(s *messages.Schedule) { s.SkipMissed = true })
}

// scheduleOption makes an option with an error, which all that take options report unless they are making a schedule.
func scheduleOption(name string, set func(*messages.Schedule)) Option {
	return Option{name: name, schedule: set, err: invalid("%s is an option of a schedule; give it to Schedule", name)}
}
