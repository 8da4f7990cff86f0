package warnings

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/muster/muster/messages"
)

var (
	someItems = &messages.Each{Sources: []*messages.Source{{Values: []string{"a"}}}}
	someRows  = &messages.Each{Sources: []*messages.Source{{Columns: []string{"id", "file", "lane", "rep"}}}}
)

// aboutLine gives the warnings for a command line, which must be the same whether it is a list of words or a script.
func aboutLine(t *testing.T, line string, each *messages.Each, input Input) string {
	about := func(step *messages.Step, typed []string) string {
		return aboutCommands(&Subject{Command: typed, Input: input, Workflow: &messages.Workflow{Steps: []*messages.Step{step}}})
	}
	asScript := about(&messages.Step{Shell: line, Each: each}, []string{line})
	if calls := callsOfScript(line); len(calls) == 1 {
		assert.Equal(t, asScript, about(&messages.Step{Run: calls[0], Each: each}, calls[0]), line)
	}
	return asScript
}

func TestItemsThatArePipedInAndNeverReadAreToldOf(t *testing.T) {
	for _, line := range []string{"touch {}.done", "echo {}", "gzip -k", "sh -c 'gzip {}'", "grep x {}", "convert {} {.}.png"} {
		assert.Contains(t, aboutLine(t, line, nil, WaitingInput), "end the command with :::: -", line)
		assert.Empty(t, aboutLine(t, line, someItems, WaitingInput), line)
	}
	assert.Contains(t, aboutLine(t, "echo {}", nil, OpenInput), ":::: -")
	assert.Empty(t, aboutLine(t, "gzip -k a", nil, OpenInput))
}

func TestAPlaceholderWithNoItemsIsToldOf(t *testing.T) {
	for line, typed := range map[string]string{
		"touch {sample}.done": "{sample}", "echo hi > out/{sample}.txt": "{sample}", "gzip -k {}": "{}", "mkdir run{#}": "{#}",
		"python fit.py --out={sample}": "{sample}", `echo "doing {sample}"`: "{sample}", "awk '{print}' {sample}.tsv": "{sample}",
		"cp {1} b": "{1}", "ssh me@{host} uptime": "{host}", "cat {wildcards.sample}.fq": "{wildcards.sample}", `cp a "$OUT/{.}"`: "{.}", "grep -c x {file}": "{file}",
	} {
		assert.Contains(t, aboutLine(t, line, nil, NoInput), "no items, so "+typed, line)
		assert.Contains(t, aboutSteps(&messages.Step{Name: "a", Bash: line}), `step "a": `+typed+" stays as typed, since the step has no each", line)
	}
	assert.Contains(t, aboutLine(t, "touch {sample}.done", someItems, NoInput), "write {} for the item")
	assert.Contains(t, aboutSteps(&messages.Step{Bash: "touch {sample}", Each: someRows}), "no column has that name")
	assert.Contains(t, aboutSteps(&messages.Step{Bash: "train shard{#}", Gang: &messages.Gang{Size: 2}}), "$RANK")
}

func TestGNUParallelsOtherStringsAreNamed(t *testing.T) {
	for _, typed := range []string{
		"{%}", "{..}", "{...}", "{/..}", "{1..}", "{+/}", "{+.}", "{##}", "{0#}", "{= s/a/b/ =}", "{=1 uc =}", "{2= uc =}",
		"{%.gz}", "{#in/}", "{/a/b}", "{:-none}", "{:2:3}",
	} {
		assert.Contains(t, aboutLine(t, "cp {} out/"+typed, someItems, NoInput), "GNU parallel's "+typed, typed)
	}
	assert.Regexp(t, `\A[^\n]*\{%\} and \{\.\.\}[^\n]*MUSTER_SLOT[^\n]*\z`, aboutLine(t, "echo gpu={%}{..}.out {}", someItems, NoInput))
	assert.Contains(t, aboutLine(t, "CUDA_VISIBLE_DEVICES=$(({%} - 1)) train {}", someItems, NoInput), "MUSTER_SLOT")
	assert.Contains(t, aboutLine(t, "CUDA_VISIBLE_DEVICES={%} train {}", someItems, NoInput), "MUSTER_SLOT")
}

func TestACountThatTakesAValueIsNamed(t *testing.T) {
	for line, doubled := range map[string]string{
		"sed -E 's/[0-9]{4}/YYYY/' {file}": "{{4}}", `grep -P '\d{2}' {file}`: "{{2}}", "grep -E '^.{3}$' {file}": "{{3}}",
		"grep -E '(ab){2}' {file}": "{{2}}", "awk '/[[:digit:]]{3}/' {file}": "{{3}}", "./find.py '[A-Z]{2}' {file}": "{{2}}",
		"grep -E '[abc]{2}' {file}": "{{2}}", "grep -E 'A{4}' {file}": "{{4}}", "git -C {file} diff HEAD@{1}": "{{1}}",
		"grep -E 'x{4}' {file}": "{{4}}", "sed -E 's/ {2}/ /' {file}": "{{2}}", "sed -E 's/^-{3}//' {file}": "{{3}}", "cutadapt -a A{4} {file}": "{{4}}",
	} {
		assert.Contains(t, aboutLine(t, line, someRows, NoInput), "double its braces: "+doubled, line)
		assert.Empty(t, aboutLine(t, strings.ReplaceAll(line, "{file}", "f"), nil, NoInput), line)
	}
	assert.Contains(t, aboutSteps(&messages.Step{Bash: "[[ {id} =~ ^[0-9]{4}$ ]]", Each: someRows}), "{{4}}")
}

func TestSeveralItemsJoinedIntoOneNameAreToldOf(t *testing.T) {
	about := func(script string) string {
		return aboutSteps(&messages.Step{Bash: script, Each: someRows, ItemsPerJob: 2})
	}
	for _, script := range []string{"touch {}.done", "cat {} > {.}.out", "cp {file} out/{file/}"} {
		assert.Contains(t, about(script), "joined by spaces", script)
	}
	assert.Empty(t, about(`tar cf {#}.tar {} {file.}; cat {} > {1}.out; echo "batch: {}"`))
}

func TestOrdinaryCommandsGetNoWarning(t *testing.T) {
	anywhere := []string{
		`awk '{print $1}' f`, `awk '{print}' f`, `awk -F , '{print}'`, `awk '{s+=$1} END {print s}' f`, `awk 'NR==1{next} {n++}' f`,
		`sed -n '/a/{p;q}' f`, `sed '/a/{/b/d}' f`, `sed 's/[0-9]\{4\}/Y/' f`, `grep -E '[0-9]{2,4}' f`, `grep -P '\p{L}+' f`,
		`jq '{a: .b}' f`, `jq -n '{}'`, `jq '.. | .a? // {}' f`, `git log @{u}..HEAD`, `git rev-parse 'HEAD^{tree}'`, `git log --format='%h %s'`,
		`ffmpeg -i a.mp4 -vf 'drawtext=text=%{pts},scale=640:-1' out%03d.png`, `curl -w '%{http_code}' -d '{"a": {}}' localhost`,
		`docker ps --format '{{.Names}}'`, `kubectl get pods -o 'jsonpath={.items[*].metadata.name}'`, `python -c 'print("{:.2f}".format(1))'`,
		`echo "${HOME}" ${x:-a} ${f%.*} ${#f} $((1 + 2))`, `{ a; b; } > log 2>&1`, `f() { local x=1; }; f`, `. ./env.sh && make`,
		`[ "$a" = b ] || exit 1`, `while read -r l; do echo "$l"; done < f`, `echo '[[ x ]]' "{a,b}" '<(x)'`, `bash -c '[[ -e a ]]'`, `echo a >&2`,
		`case $a in a|b) echo;; esac`, `SECONDS=3; sleep $SECONDS`, `time make`, `export A=b`, `echo '{% raw %}'`, `tr -d '{}'`,
	}
	withoutItems := []string{
		`find . -name '*.o' -exec rm {} +`, `ls | xargs -I{} cp {} {}.bak`, `parallel echo {%} {..} ::: a`, `echo '{}' > a.json`, `jq '{name}' f`,
		`./serve --config '{}'`, `gh api repos/{owner}/{repo}`, `grep -E '[0-9]{4}' f`, `git stash show stash@{1}`, `sed 's/{name}/x/' f`,
		`pylint --msg-template={path} a.py`, `python -c 'print(f"{x}")'`, `muster run gzip {} ::: a`, `pdflatex '\input{a}'`,
	}
	withRows := []string{
		`convert {1} {1.}.{2}`, `echo [{1}]{2}`, `ssh user@{1} uptime`, `grep -c {1} {2}`, `sed 's/{1}/{2}/' {file}`, `grep x out.{1} ./{2}`,
		`sed -E 's/[0-9]{{4}}/Y/' {file}`, `ffmpeg -i {file} -filter_complex '[0:v]{1}[out]' {file.}.mp3`, `echo $(date){1}`, `git clone git@{1}:{2}`,
	}
	for each, lines := range map[*messages.Each][]string{nil: append(withoutItems, anywhere...), someItems: anywhere, someRows: append(withRows, anywhere...)} {
		for _, line := range lines {
			assert.Empty(t, aboutLine(t, line, each, NoInput), line)
		}
	}
}
