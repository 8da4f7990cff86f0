package submission

import (
	"maps"

	"github.com/muster/muster/messages"
)

// setEnv gives every command of a workflow the variables of --env, in place of any of the same name that a file gave it.
func setEnv(workflow *messages.Workflow, env map[string]string) {
	if len(env) == 0 {
		return
	}
	for _, step := range workflow.Steps {
		if step.Function != "" {
			continue
		}
		if step.Env == nil {
			step.Env = make(map[string]string, len(env))
		}
		maps.Copy(step.Env, env)
		for name := range env {
			delete(step.ExpandedEnv, name)
		}
	}
}
