package process

import "errors"

// Obstacle is what kept a command from starting on this machine, and might not on another.
type Obstacle int

const (
	// NoObstacle is for a command that started, or that could start nowhere.
	NoObstacle Obstacle = iota
	// BadDirectory is a working directory that is missing or cannot be entered.
	BadDirectory
	// BadProgram is a program or an interpreter that is missing or cannot be executed.
	BadProgram
	// BadMachine is anything else that is wrong here, perhaps only for a moment.
	BadMachine
)

// obstructed is an error whose obstacle is known.
type obstructed struct {
	error
	obstacle Obstacle
}

func (o obstructed) Unwrap() error { return o.error }

// obstacleOf returns the obstacle that err carries, or BadMachine if it carries none.
func obstacleOf(err error) Obstacle {
	var known obstructed
	if errors.As(err, &known) {
		return known.obstacle
	}
	return BadMachine
}
