//go:build unix

package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const repository = "../.."

var (
	fencedBlock = regexp.MustCompile("(?ms)^```(\\w*)\n(.*?)^```$")
	// submitting matches a line that runs or submits work, and not a line of usage.
	submitting = regexp.MustCompile(`(?m)^[^#\n]*\bmuster (run|submit) [^\[].*$`)
)

// blocks gives the fenced blocks of a page that are in this language.
func blocks(t *testing.T, page, language string) (found []string) {
	text, err := os.ReadFile(page)
	require.NoError(t, err)
	for _, match := range fencedBlock.FindAllStringSubmatch(string(text), -1) {
		if match[1] == language {
			found = append(found, match[2])
		}
	}
	return found
}

func manualPages(t *testing.T) []string {
	pages, err := filepath.Glob(repository + "/docs/*.md")
	require.NoError(t, err)
	return append(pages, repository+"/README.md")
}

func TestTheFirstCommandOfTheReadmeRunsInAClone(t *testing.T) {
	b := newBench(t)
	first, _, _ := strings.Cut(blocks(t, repository+"/README.md", "sh")[0], "\n")
	require.True(t, strings.HasPrefix(first, "go run ./cmd/muster run "), first)
	command := exec.CommandContext(t.Context(), "sh", "-c", first)
	command.Dir = repository
	command.Env = append(os.Environ(), "MUSTER_TOKEN=", "MUSTER_DIR="+b.path("none"))
	var stderr strings.Builder
	command.Stderr = &stderr
	stdout, err := command.Output()
	require.NoError(t, err, stderr.String())
	assert.NotContains(t, stderr.String(), "muster:")

	var want []string
	for _, name := range []string{"go.mod", "README.md"} {
		text, err := os.ReadFile(filepath.Join(repository, name))
		require.NoError(t, err)
		want = append(want, fmt.Sprint(strings.Count(string(text), "\n")), name)
	}
	assert.Equal(t, want, strings.Fields(string(stdout)))
}

func TestThePipelineOfTheReadmeCountsWords(t *testing.T) {
	b := newBench(t)
	require.NoError(t, os.Mkdir(b.path("docs"), 0o700))
	b.write("docs/one.md", "# rain, rain\n")
	b.write("docs/two.md", "wind and rain and rain\n")
	b.write("pipeline.yaml", blocks(t, repository+"/README.md", "yaml")[0])
	b.muster("run", "-f", "pipeline.yaml")
	assert.Equal(t, []string{"4", "rain", "2", "and", "1", "wind"}, strings.Fields(b.read("counts.txt")))
	assert.Contains(t, b.start("run", "-f", "pipeline.yaml").exits(0).stderr.String(), "3 jobs succeeded (3 reused)")
}

func TestTheManualsCommandsGiveNoWarning(t *testing.T) {
	b := newBench(t)
	// The examples expect a user's own files.
	for _, name := range []string{"a.log", "a.wav", "a.gz", "files.txt", "accounts.txt"} {
		b.write(name, "a.log\n")
	}
	b.write("samples.csv", "file,seed\na.log,1\n")
	require.NoError(t, os.Mkdir(b.path("data"), 0o700))
	b.write("data/a.csv", "1\n")
	for _, name := range []string{"pipeline.yaml", "prepare.yaml", "train.yaml"} {
		b.write(name, "steps: [{name: only, run: [date]}]\n")
	}

	texts := []string{examplesIn(b.muster("--help"))}
	for line := range strings.Lines(b.muster("__complete", "")) {
		if name, _, described := strings.Cut(line, "\t"); described {
			texts = append(texts, examplesIn(b.muster(name, "--help")))
		}
	}
	for _, page := range manualPages(t) {
		texts = append(texts, blocks(t, page, "sh")...)
	}
	lines := submitting.FindAllString(strings.Join(texts, "\n"), -1)
	slices.Sort(lines)
	lines = slices.Compact(lines)
	require.Greater(t, len(lines), 15)
	for _, line := range lines {
		const prelude = `id=1 prepare=1; muster() { verb=$1; shift; command muster "$verb" --dry-run "$@"; }; `
		line = strings.Replace(line, "go run ./cmd/muster ", "muster ", 1)
		example := b.prepare()
		example.Path, example.Args = "/bin/sh", []string{"sh", "-ec", prelude + line}
		// A start time is repeated as it was understood, which is no warning.
		assert.Regexp(t, `\A(muster: it starts at .*\n)?\z`, example.start().exits(0).stderr.String(), line)
	}
}

func examplesIn(help string) string {
	_, examples, _ := strings.Cut(help, "\nExamples:\n")
	examples, _, _ = strings.Cut(examples, "\n\n")
	return examples
}

func TestTheManualsWorkflowFilesGiveNoWarning(t *testing.T) {
	b := newBench(t)
	files, err := filepath.Glob(repository + "/docs/examples/*/*.yaml")
	require.NoError(t, err)
	require.NotEmpty(t, files)
	for _, file := range files {
		file, err = filepath.Abs(file)
		require.NoError(t, err)
		assert.Empty(t, b.start("run", "--dry-run", "-f", file).exits(0).stderr.String(), file)
	}
	require.NoError(t, os.CopyFS(b.dir, os.DirFS(repository+"/docs/examples/word-count")))
	require.NoError(t, os.Mkdir(b.path("docs"), 0o700))
	b.write("docs/page.md", "text\n")
	checked := 0
	for _, page := range manualPages(t) {
		for _, block := range blocks(t, page, "yaml") {
			b.write("example.yaml", wholeWorkflow(block))
			assert.Empty(t, b.start("run", "--dry-run", "-f", "example.yaml").exits(0).stderr.String(), block)
			checked++
		}
	}
	require.NotZero(t, checked)
}

// wholeWorkflow completes an example that shows only some steps, or only the settings above them.
func wholeWorkflow(example string) string {
	switch {
	case strings.HasPrefix(example, "- "):
		return "steps:\n" + example
	case !strings.Contains(example, "steps:"):
		return example + "steps: [{name: only, run: [date]}]\n"
	}
	return example
}
