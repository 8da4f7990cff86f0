package claims

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/prototext"

	"github.com/muster/muster/actors/internal/plan"
	"github.com/muster/muster/messages"
)

type emptyView struct{}

func (emptyView) Get([]byte) []byte                          { return nil }
func (emptyView) Scan(_, _ []byte, _ func(_, _ []byte) bool) {}

func compile(t testing.TB, text string) *plan.Plan {
	t.Helper()
	var workflow messages.Workflow
	require.NoError(t, prototext.Unmarshal([]byte(text), &workflow))
	p, err := plan.Compile(&workflow)
	require.NoError(t, err)
	return p
}

func TestJobsOfOneWorkflowMayNotWriteToOnePlace(t *testing.T) {
	const first = `run: "first" cwd: "/p" each {sources {values: ["a", "b"]}} outputs {path: "out/{}/"} inputs: "raw/data"`
	for second, want := range map[string]string{
		`cwd: "/p" outputs {path: "out/c"}`:                           "",
		`cwd: "/q" outputs {path: "out/a/"}`:                          "",
		`cwd: "/p/out" outputs {path: "b"}`:                           `the output "b" of step "second" is also that of job 2 of step "first" ("b")`,
		`outputs {path: "/p/out/a/x/y"}`:                              `is inside the output "out/a/" of job 1`,
		`cwd: "/p" outputs {path: "out/"}`:                            `holds the output "out/a/" of job 1`,
		`cwd: "/p" inputs: "out/b/x" after: "first"`:                  "",
		`cwd: "/p" inputs: "out/b/x"`:                                 `the input "out/b/x" of step "second", which does not wait for it; follow step "first"`,
		`cwd: "/p" outputs {path: "raw/"} after: "first"`:             `the output "raw/" of step "second" is or holds the input "raw/data"`,
		`outputs {path: "x/{}"} each {sources {values: ["a", ""]}}`:   `job 2 of step "second" (""): in the output "x/{}", {} is empty`,
		`outputs {path: "{}"} each {sources {range {last: 6000000}}}`: "more than the limit of 5000000 outputs",
	} {
		err := Check(compile(t, fmt.Sprintf(`steps {%s} steps {run: "second" %s}`, first, second)))
		if want == "" {
			assert.NoError(t, err, second)
		} else {
			assert.ErrorContains(t, err, want, second)
		}
	}
}

func TestAFolderIsFreeOnceTheLastWorkflowInItIsReleased(t *testing.T) {
	var registry Registry
	add := func(id int64, output string) error {
		claim, err := OfSubmit(nil, compile(t, fmt.Sprintf(`steps {run: "make" outputs {path: %q}}`, output)))
		require.NoError(t, err)
		return registry.Add(emptyView{}, id, claim)
	}
	require.NoError(t, add(1, "elsewhere"))
	require.NoError(t, add(2, "out/deep/a"))
	require.NoError(t, add(3, "out/deep/b"))
	registry.Release(2)
	require.ErrorContains(t, add(4, "out/"), "in workflow 3")
	registry.Release(3)
	require.NoError(t, add(4, "out/"))
	registry.Release(4)
	registry.Release(1)
	assert.Zero(t, len(registry.live)+len(registry.outputs)+len(registry.folders))
}

func BenchmarkAMillionOutputs(b *testing.B) {
	p := compile(b, `steps {run: "make" cwd: "/data/project" outputs {path: "out/sample-{}.txt"} each {sources {range {first: 1 last: 1000000}}}}`)
	var claim *Claim
	b.Run("check", func(b *testing.B) {
		for b.Loop() {
			claim, _ = OfSubmit(nil, p)
		}
	})
	b.Run("add", func(b *testing.B) {
		for b.Loop() {
			require.NoError(b, new(Registry).Add(emptyView{}, 1, claim))
		}
	})
}
