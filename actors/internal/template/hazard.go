package template

// A hazard says why a value cannot go in some place of a script, and what to write instead. It
// follows the placeholder in a sentence, and <> in it stands for the placeholder.
type hazard string

const viaVariable = "; start the command with `v=<>;` and write "

const useBash = "run it with --bash (bash: in a workflow file)"

const (
	inHereDocument hazard = "is in a here-document, where a value cannot be quoted" + viaVariable + "$v there"
	inBackquotes   hazard = "is between backquotes, where a value cannot be quoted; write $(...) in their place"
	inArithmetic   hazard = "is in arithmetic, where the shell would evaluate the value; use $(expr <> + 1) or the like"
	inParameter    hazard = "is inside ${...}, where shells differ on quoting" + viaVariable + `"$v" there`
	inComment      hazard = "is in a comment, which a value with a newline would end; remove it, or write {<>}"
	inDollarQuotes hazard = `is inside $'...' or $"...", which shells read differently; use plain quotes`
	inBashTest     hazard = "is inside [[ ]], where bash may evaluate the value; use [ ], or " + useBash
	inDescriptor   hazard = "follows >& or <&, where bash expands the value again; write > <> 2>&1"
	inName         hazard = "is where the shell expects a name, not a value; for a variable, use env <>=... COMMAND"

	inSubscript   hazard = "is in an array's subscript, where bash would evaluate the value" + viaVariable + "$v there"
	inNumericTest hazard = "is compared as a number inside [[ ]], where bash would evaluate the value; use [ ], as in [ <> -gt 1 ]"
	inBuiltinName hazard = "is where bash expects a variable's name or an option, and would evaluate the value; " +
		"give the name yourself, as in read -r v <<< <> or printf '%s' <>"
	inPattern  hazard = "is inside a pattern such as @(...), where a value cannot be quoted" + viaVariable + `"$v" there`
	inSequence hazard = "is an end of {A..B}, which bash does not expand around a quoted value; use $(seq 1 <>) or the like"

	afterBackslash hazard = "follows a backslash, which would undo its quoting; remove the backslash, " +
		"or double the braces to keep them as typed"
	afterDollar    hazard = `follows a $, which would change its quoting; remove the $, or write \$ for a dollar sign`
	afterAmbiguity hazard = "comes after text that shells read differently" + viaVariable + `"$v" there`

	inNestedShell hazard = "is in the script of a second shell, which would run the value as code; " +
		`pass it as an argument: sh -c 'COMMAND "$1"' sh <>`
	inEvaluated hazard = "is in text that is read again as a command, which would run the value as code; " +
		`pass it in a variable: export v=<>; eval 'COMMAND "$v"'`
	inRemoteCommand hazard = "is in the command of ssh, whose remote shell would run the value as code; " +
		`send it as input: printf '%s\0' <> | ssh HOST xargs -0 COMMAND`
	inShellInput hazard = "is piped into a shell, which would run the value as code; run the command directly"
)
