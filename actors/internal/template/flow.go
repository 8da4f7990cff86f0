package template

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// Bash evaluates what a variable holds when the variable is used as a number or a name, however well the value was
// quoted on its way in. This file follows values there by the names of variables, without regard to order or scope.

const (
	// evaluation is a pseudo-variable that stands for every place where bash evaluates text.
	evaluation = "(evaluation)"
	// options stands for the arguments of test and printf, where one of several values could be the -v that makes the next a name.
	options = "(options)"
	// input stands for all that is piped or redirected into any command, which read may then take.
	input = "(input)"
	// arguments stands for all of $1, $2 and $@, in the script and in its functions.
	arguments = "@"
)

// evaluatedVariables are bash's own variables that it evaluates when they are set or used.
var evaluatedVariables = []string{"RANDOM", "SRANDOM", "SECONDS", "OPTIND", "HISTCMD", "PS4", "BASH_ENV"}

// ownArrays are bash's own arrays that a script can assign to.
var ownArrays = []string{"PIPESTATUS", "DIRSTACK", "COPROC", "MAPFILE", "BASH_REMATCH", "BASH_ALIASES", "BASH_CMDS"}

var identifier = regexp.MustCompile(`[A-Za-z_]\w*`)

// A flow says what each variable is made from. A marker counts as a variable.
type flow struct {
	sources map[string][]string
	// functions, arrays and tables hold the names of the script's functions, arrays and associative arrays.
	functions, arrays, tables map[string]bool
	// budget is how many more nodes may be visited, since nested expansions are walked once for each level.
	budget int
}

// flowBudget is far more than a script of the largest size takes, unless it is nested hundreds deep.
const flowBudget = 16 * maxScript

// evaluatedHoles gives the placeholders whose values bash may evaluate, though their own places are safe.
func evaluatedHoles(w word, items Items) ([]placeholder, error) {
	if len(w.holes) == 0 {
		return nil, nil
	}
	file, err := newOutline(w).parse(syntax.LangBash)
	if err != nil {
		return nil, err
	}
	f := flow{
		sources: map[string][]string{
			evaluation: slices.Clone(evaluatedVariables), "REPLY": {input}, "MAPFILE": {input}, "OPTARG": {arguments},
		},
		functions: map[string]bool{}, arrays: map[string]bool{}, tables: map[string]bool{}, budget: flowBudget,
	}
	for _, name := range ownArrays {
		f.arrays[name] = true
	}
	for node := range syntax.Preorder(file) {
		f.noteKinds(node)
	}
	for node := range syntax.Preorder(file) {
		f.follow(node)
	}
	if f.budget < 0 {
		return w.holes, nil
	}
	reached, amongOptions := f.reaching(evaluation), f.reaching(options)
	var holes []placeholder
	for i, hole := range w.holes {
		name := "_hole" + strconv.Itoa(i) + "_"
		isSeveral := hole.stride > 0 || hole.value == namedPaths && (hole.gathered || items.PerJob > 1) ||
			hole.value == everyValue && (len(items.Columns) > 1 || items.PerJob > 1)
		if reached[name] || isSeveral && hole.quoting == ownWord && amongOptions[name] {
			holes = append(holes, hole)
		}
	}
	return holes, nil
}

// reaching returns all the variables that the named one is made from, directly or indirectly.
func (f *flow) reaching(name string) map[string]bool {
	reached := map[string]bool{}
	for queue := []string{name}; len(queue) > 0; queue = queue[1:] {
		if !reached[queue[0]] {
			reached[queue[0]] = true
			queue = append(queue, f.sources[queue[0]]...)
		}
	}
	return reached
}

func (f *flow) noteKinds(node syntax.Node) {
	switch node := node.(type) {
	case *syntax.FuncDecl:
		if node.Name != nil {
			f.functions[node.Name.Value] = true
		}
	case *syntax.Assign:
		if node.Name != nil && (node.Array != nil || node.Index != nil) {
			f.arrays[node.Name.Value] = true
		}
	case *syntax.CallExpr:
		if program, args := builtinCall(node); program == "read" || program == "mapfile" || program == "readarray" {
			for _, arg := range args {
				f.arrays[unquoted(arg)] = true
			}
		}
	case *syntax.DeclClause:
		flags, names := declared(node)
		for _, name := range names {
			f.arrays[name] = f.arrays[name] || strings.ContainsAny(flags, "aA")
			f.tables[name] = f.tables[name] || strings.Contains(flags, "A")
		}
	}
}

// declared splits a declare or the like into the letters of its options and the variables that it names.
func declared(clause *syntax.DeclClause) (flags string, names []string) {
	for _, assign := range clause.Args {
		switch {
		case assign.Name != nil:
			names = append(names, assign.Name.Value)
		case assign.Value == nil:
		case strings.HasPrefix(unquoted(assign.Value), "-"):
			flags += unquoted(assign.Value)
		default:
			names = append(names, identifier.FindString(unquoted(assign.Value)))
		}
	}
	return flags, names
}

func (f *flow) follow(node syntax.Node) {
	switch node := node.(type) {
	case *syntax.ArithmExp, *syntax.ArithmCmd, *syntax.LetClause, *syntax.CStyleLoop:
		f.evaluate(node)
	case *syntax.BinaryTest:
		if slices.Contains(numericTests, node.Op) {
			f.evaluate(node)
		}
		if node.Op == syntax.TsReMatch {
			f.add("BASH_REMATCH", node.X)
		}
	case *syntax.UnaryTest:
		if node.Op == syntax.TsVarSet {
			f.add(evaluation, node.X)
		}
	case *syntax.ParamExp:
		f.followExpansion(node)
	case *syntax.Assign:
		f.followAssignment(node)
	case *syntax.DeclClause:
		f.followDeclaration(node)
	case *syntax.WordIter:
		if !node.InPos.IsValid() {
			f.sources[node.Name.Value] = append(f.sources[node.Name.Value], arguments)
		}
		for _, item := range node.Items {
			f.add(node.Name.Value, item)
		}
	case *syntax.BinaryCmd:
		if node.Op == syntax.Pipe || node.Op == syntax.PipeAll {
			f.add(input, node.X)
		}
	case *syntax.CoprocClause:
		f.add(input, node.Stmt)
	case *syntax.Redirect:
		f.add(input, node)
		if node.Op == syntax.DplOut {
			f.add(evaluation, node.Word)
		}
	case *syntax.CallExpr:
		f.followCall(node)
	}
}

func (f *flow) followExpansion(expansion *syntax.ParamExp) {
	name := variableOf(expansion)
	if expansion.Index != nil && !f.tables[name] {
		f.evaluate(expansion.Index)
	}
	if slice := expansion.Slice; slice != nil {
		f.evaluate(slice.Offset)
		f.evaluate(slice.Length)
	}
	isIndirect := expansion.Excl && expansion.Index == nil && expansion.Names == 0
	operation := expansion.Exp
	isPrompt := operation != nil && operation.Op == syntax.OtherParamOps && operation.Word != nil && operation.Word.Lit() == "P"
	if operation != nil && operation.Word != nil && (operation.Op == syntax.AssignUnset || operation.Op == syntax.AssignUnsetOrNull) {
		f.add(name, operation.Word)
	}
	if isIndirect || isPrompt {
		f.sources[evaluation] = append(f.sources[evaluation], name)
	}
}

func (f *flow) followAssignment(assign *syntax.Assign) {
	if assign.Name == nil {
		return
	}
	name := assign.Name.Value
	if assign.Value != nil {
		f.add(name, assign.Value)
		// A variable that holds another's name stands for that one in arithmetic.
		f.sources[name] = append(f.sources[name], unquoted(assign.Value))
	}
	f.followSubscript(name, assign.Index)
	if assign.Array == nil {
		return
	}
	for _, element := range assign.Array.Elems {
		if element.Value != nil {
			f.add(name, element.Value)
		}
		f.followSubscript(name, element.Index)
	}
}

// followSubscript follows the subscript of an assignment, which may be nil. A table keeps it as a key, which ${!name[@]} gives back.
func (f *flow) followSubscript(name string, index syntax.ArithmExpr) {
	switch {
	case index == nil:
	case f.tables[name]:
		f.add(keysOf(name), index)
	default:
		f.evaluate(index)
	}
}

func keysOf(table string) string { return "!" + table }

func (f *flow) followDeclaration(clause *syntax.DeclClause) {
	if flags, names := declared(clause); strings.ContainsAny(flags, "in") {
		f.sources[evaluation] = append(f.sources[evaluation], names...)
	}
	for _, assign := range clause.Args {
		// Text that is declared into an array is read as a list if it is in parentheses.
		if assign.Value != nil && (assign.Name == nil || f.arrays[assign.Name.Value]) {
			f.add(evaluation, assign.Value)
		}
	}
}

func (f *flow) followCall(call *syntax.CallExpr) {
	if len(call.Args) > 0 {
		f.add("_", call.Args[len(call.Args)-1])
	}
	if len(f.functions) > 0 && len(call.Args) > 0 && call.Args[0].Lit() == "" {
		// A name that comes from a variable may be any function's.
		f.add(arguments, call)
	}
	for _, word := range nameArguments(call) {
		f.add(evaluation, word)
	}
	switch program, args := builtinCall(call); {
	case program == "set", f.functions[program]:
		for _, arg := range args {
			f.add(arguments, arg)
		}
	case program == "printf" && len(args) > 2 && unquoted(args[0]) == "-v":
		for _, arg := range args[2:] {
			f.add(unquoted(args[1]), arg)
		}
	case program == "test", program == "[", program == "printf" && len(args) == 1:
		for _, arg := range args {
			f.add(options, arg)
		}
	case program == "read", program == "mapfile", program == "readarray":
		for _, arg := range args {
			f.sources[unquoted(arg)] = append(f.sources[unquoted(arg)], input)
		}
	}
}

// add notes that the variable named is made from all that node expands to.
func (f *flow) add(name string, node syntax.Node) { f.collect(name, node, marker) }

// evaluate notes that node is arithmetic, where a bare name is a variable too. It may be nil.
func (f *flow) evaluate(node syntax.Node) {
	if node != nil {
		f.collect(evaluation, node, identifier)
	}
}

// collect adds to the sources of name the variables that root expands, and whatever the pattern bare matches in its
// plain text.
func (f *flow) collect(name string, root syntax.Node, bare *regexp.Regexp) {
	syntax.Walk(root, func(node syntax.Node) bool {
		f.budget--
		if f.budget < 0 {
			return false
		}
		var found []string
		switch node := node.(type) {
		case *syntax.Lit:
			found = append(bare.FindAllString(node.Value, -1), marker.FindAllString(node.Value, -1)...)
		case *syntax.SglQuoted:
			found = append(bare.FindAllString(node.Value, -1), marker.FindAllString(node.Value, -1)...)
		case *syntax.ParamExp:
			if node.Length {
				return false
			}
			found = []string{variableOf(node)}
			if node.Excl && node.Index != nil {
				found = append(found, keysOf(variableOf(node)))
			}
		case *syntax.CmdSubst:
			if bare != marker {
				// The words of a command are not arithmetic, but it may print them.
				f.add(name, node)
				return false
			}
		case *syntax.Redirect:
			// A program is not told the name of the file that it is redirected to.
			return node.Op == syntax.WordHdoc || node.Hdoc != nil || isProcessSubstitution(node.Word)
		}
		f.sources[name] = append(f.sources[name], found...)
		return true
	})
}

func variableOf(expansion *syntax.ParamExp) string {
	if expansion.Param == nil {
		return ""
	}
	// In $x{} the marker reads as the end of the name.
	name := marker.ReplaceAllString(expansion.Param.Value, "")
	if strings.Trim(name, "0123456789*") == "" {
		return arguments
	}
	return name
}
