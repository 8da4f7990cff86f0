package warnings

import (
	"cmp"
	"os"
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

var (
	bashBuiltins  = []string{"source", "shopt", "pushd", "popd", "mapfile", "readarray", "disown", "compgen"}
	bashVariables = []string{"RANDOM", "SECONDS", "PIPESTATUS", "BASH_SOURCE", "BASH_REMATCH", "BASHPID", "FUNCNAME", "EPOCHSECONDS", "UID", "EUID", "HOSTNAME", "OSTYPE"}
	bashRedirects = []syntax.RedirOperator{syntax.RdrAll, syntax.AppAll, syntax.WordHdoc}
	caseOperators = []syntax.ParExpOperator{syntax.UpperFirst, syntax.UpperAll, syntax.LowerFirst, syntax.LowerAll, syntax.OtherParamOps}

	// braceList is {a,b} or {1..9}, and not one of GNU parallel's strings such as {..}.
	braceList   = regexp.MustCompile(`(?:^|[^\\])(\{(?:[^{}]*,[^{}]*|-?\w+\.\.-?\w+(?:\.\.-?\d+)?)\})`)
	echoEscapes = regexp.MustCompile(`^-n?[eE]n?$`)
	readOptions = regexp.MustCompile(`^-r?[adnNstu]`)
)

// firstBashism names the first thing in a script that bash has and POSIX sh lacks.
func firstBashism(file *syntax.File) string {
	// A script may have a function or a variable of its own under one of bash's names.
	own := map[string]bool{}
	for node := range syntax.Preorder(file) {
		if function, ok := node.(*syntax.FuncDecl); ok && function.Name != nil {
			own[function.Name.Value] = true
		}
		if assign, ok := node.(*syntax.Assign); ok && assign.Name != nil {
			own["$"+assign.Name.Value] = true
		}
	}
	for node := range syntax.Preorder(file) {
		if found := bashism(node); found != "" && !own[found] {
			return found
		}
	}
	return ""
}

func named(condition bool, name string) string {
	if condition {
		return name
	}
	return ""
}

func bashism(node syntax.Node) string {
	switch node := node.(type) {
	case *syntax.TestClause:
		return "[[ ]]"
	case *syntax.ArithmCmd, *syntax.CStyleLoop:
		return "(( ))"
	case *syntax.LetClause:
		return "let"
	case *syntax.ArrayExpr:
		return "an array"
	case *syntax.ExtGlob:
		return node.Op.String() + " )"
	case *syntax.CmdSubst:
		return named(len(node.Stmts) == 1 && node.Stmts[0].Cmd == nil, "$(< FILE)")
	case *syntax.ProcSubst:
		return node.Op.String() + " )"
	case *syntax.ArithmExp:
		return named(node.Bracket, "$[ ]")
	case *syntax.BinaryArithm:
		return named(node.Op == syntax.Pow, "**")
	case *syntax.UnaryArithm:
		return named(node.Op == syntax.Inc || node.Op == syntax.Dec, node.Op.String())
	case *syntax.SglQuoted:
		return named(node.Dollar, "$'...'")
	case *syntax.FuncDecl:
		return named(node.RsrvWord, "the word function")
	case *syntax.BinaryCmd:
		return named(node.Op == syntax.PipeAll, "|&")
	case *syntax.Redirect:
		toFile := node.Op == syntax.DplOut && strings.Trim(node.Word.Lit(), "0123456789-") != ""
		return named(toFile || slices.Contains(bashRedirects, node.Op), node.Op.String())
	case *syntax.DeclClause:
		return named(node.Variant.Value == "declare" || node.Variant.Value == "typeset", node.Variant.Value)
	case *syntax.Assign:
		return cmp.Or(named(node.Append, "+="), named(node.Index != nil, "an array"))
	case *syntax.ParamExp:
		return bashExpansion(node)
	case *syntax.WordIter:
		return braceExpansion(node.Items)
	case *syntax.CallExpr:
		if found := bashCall(plainWords(node.Args)); found != "" {
			return found
		}
		return braceExpansion(node.Args)
	}
	return ""
}

func bashExpansion(expansion *syntax.ParamExp) string {
	switch {
	case expansion.Param != nil && slices.Contains(bashVariables, expansion.Param.Value):
		// ${RANDOM:-$$} is written for any shell, and a container exports HOSTNAME.
		_, isExported := os.LookupEnv(expansion.Param.Value)
		return named(expansion.Exp == nil && !isExported, "$"+expansion.Param.Value)
	case expansion.Index != nil:
		return "an array"
	case expansion.Repl != nil:
		return "${name/old/new}"
	case expansion.Slice != nil:
		return "${name:offset}"
	case expansion.Excl:
		return "${!name}"
	case expansion.Exp != nil && slices.Contains(caseOperators, expansion.Exp.Op):
		return "${name" + expansion.Exp.Op.String() + "}"
	}
	return ""
}

func bashCall(words call) string {
	if len(words) == 0 {
		return ""
	}
	program, args := words[0], words[1:]
	switch {
	case slices.Contains(bashBuiltins, program):
		return program
	case len(args) == 0:
		return ""
	}
	switch program {
	case "set":
		return named(slices.Contains(args, "pipefail"), "set -o pipefail")
	case "[", "test":
		return named(slices.Contains(args, "=="), "== in [ ]")
	case "trap":
		return named(slices.Contains(args, "ERR"), "trap ERR")
	case "echo":
		return named(echoEscapes.MatchString(args[0]), "echo "+args[0])
	case "printf":
		return cmp.Or(named(args[0] == "-v", "printf -v"), named(strings.Contains(args[0], "%q"), "printf %q"))
	case "wait":
		return named(args[0] == "-n", "wait -n")
	case "read":
		if at := slices.IndexFunc(args, readOptions.MatchString); at >= 0 {
			return "read " + readOptions.FindString(args[at])
		}
	}
	return ""
}

func braceExpansion(words []*syntax.Word) string {
	for _, word := range words {
		var bare strings.Builder
		for _, part := range word.Parts {
			if literal, ok := part.(*syntax.Lit); ok {
				bare.WriteString(inBraces.ReplaceAllString(literal.Value, "${1}N"))
			} else {
				bare.WriteString("N")
			}
		}
		if match := braceList.FindStringSubmatch(bare.String()); match != nil {
			return cmp.Or(named(strings.Contains(match[1], ","), "{a,b}"), "{1..9}")
		}
	}
	return ""
}
