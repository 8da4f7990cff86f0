package warnings

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/muster/muster/messages"
)

// foreignVariables gives what to write here for the variables by which other tools tell a job which one it is.
var foreignVariables = map[string]string{
	"SLURM_ARRAY_TASK_ID": "{}", "SGE_TASK_ID": "{}", "PBS_ARRAYID": "{}", "PBS_ARRAY_INDEX": "{}", "LSB_JOBINDEX": "{}",
	"PARALLEL_SEQ": "{#}", "PARALLEL_JOBSLOT": "$MUSTER_SLOT",
}

var identifier = regexp.MustCompile(`^[A-Za-z_]\w*$`)

// variableForItem finds a variable that stands for the item in Slurm or Nextflow. Under sh it is just empty.
func variableForItem(step *messages.Step) string {
	if step.Each == nil {
		return ""
	}
	columns := columnsOf(step)
	for _, variant := range variantsOf(step) {
		script := variant.GetShell() + variant.GetBash()
		if !strings.Contains(script, "$") {
			continue
		}
		for _, name := range unsetVariables(parseWithValues(script)) {
			instead := foreignVariables[name]
			if slices.Contains(columns, name) && identifier.MatchString(name) {
				instead = "{" + name + "}"
			}
			_, inStepsEnv := stepVariable(step, name)
			_, inOwnEnv := os.LookupEnv(name)
			if instead != "" && !inStepsEnv && !inOwnEnv {
				return inStep(step, fmt.Sprintf("$%s is a variable that Muster does not set; write %s in its place", name, instead))
			}
		}
	}
	return ""
}

// unsetVariables gives the variables that a script expands with no default, and that it shows no sign of setting.
func unsetVariables(file *syntax.File) (names []string) {
	if file == nil {
		return nil
	}
	set := map[string]bool{}
	for node := range syntax.Preorder(file) {
		switch node := node.(type) {
		case *syntax.Assign:
			if node.Name != nil {
				set[node.Name.Value] = true
			}
		case *syntax.WordIter:
			set[node.Name.Value] = true
		case *syntax.BinaryArithm:
			if word, ok := node.X.(*syntax.Word); ok && node.Op == syntax.Assgn {
				set[word.Lit()] = true
			}
		case *syntax.CallExpr:
			words := plainWords(node.Args)
			if len(words) > 0 && slices.Contains([]string{".", "source", "eval"}, words[0]) {
				return nil
			}
			// This is how read, mapfile and printf -v name what they set.
			for _, word := range words {
				set[word] = true
			}
		case *syntax.ParamExp:
			if node.Param != nil && (node.Exp == nil || node.Exp.Op > syntax.AssignUnsetOrNull) {
				names = append(names, node.Param.Value)
			}
		}
	}
	return slices.DeleteFunc(names, func(name string) bool { return set[name] && identifier.MatchString(name) })
}
