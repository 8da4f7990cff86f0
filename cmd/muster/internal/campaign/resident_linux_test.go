package campaign

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/cluster"
	"github.com/muster/muster/messages"
)

// residentScript answers with the item, its worker and how many jobs it has had. Some items make it fail or crash the first
// time. It ignores TERM and the end of its jobs, so only its worker's KILL can end it.
const residentScript = `
trap '' TERM
served=0
while read -r id _ <&3 && IFS= read -r item <&3; do
	served=$((served + 1))
	case $item in
	slow-*) sleep 0.3 ;;
	fail-*) mkdir "marks/$item" 2>/dev/null && { echo "$id 1" >&4; continue; } ;;
	crash-*) mkdir "marks/$item" 2>/dev/null && exit 1 ;;
	hang-*) echo "$MUSTER_WORKER" > "marks/$item"; break ;;
	esac
	answer="$item $MUSTER_WORKER $served"
	printf '%s 0 %d\n%s' "$id" "${#answer}" "$answer" >&4
done
exec sleep ` + leftover + `
`

func (s *sideLoads) submitResident(ctx context.Context, items ...string) (*cluster.Run, error) {
	return s.submit(ctx, &messages.Workflow{Steps: []*messages.Step{{
		Run: []string{"sh", "-c", residentScript}, Resident: true, Cwd: s.dir, Retries: 2, MaxParallel: 3, Needs: noCore(),
		Each: &messages.Each{Sources: []*messages.Source{{Values: items}}},
	}}})
}

// serveByPrograms sees that each answer of a resident program is credited to its own job.
func (s *sideLoads) serveByPrograms(ctx context.Context, random *rand.Rand) error {
	kinds := slices.Concat([]string{"fail", "crash"}, slices.Repeat([]string{"slow", "quick"}, 8))
	items := make([]string, 30)
	for i := range items {
		items[i] = fmt.Sprint(kinds[random.IntN(len(kinds))], "-", random.Uint64())
	}
	run, err := s.submitResident(ctx, items...)
	if err != nil {
		return err
	}
	if err := run.Wait(ctx); err != nil {
		return err
	}
	jobs, err := s.jobsOf(ctx, run)
	if err != nil {
		return err
	}
	for i, item := range items {
		served, isOwn := strings.CutPrefix(string(jobs[i].Result), item+" "+accepted(jobs[i]).Worker+" ")
		if !isOwn {
			return fmt.Errorf("job %d of workflow %d has the item %s and the answer %q", i+1, run.ID(), item, jobs[i].Result)
		}
		if served != "1" {
			s.seen.add("answers of warm programs")
		}
	}
	return nil
}

// killAProgramsWorker kills a worker that is sure to have a resident program, which the random faults may never have done.
func (s *sideLoads) killAProgramsWorker(ctx context.Context, n *network) {
	run, err := s.submitResident(ctx, "hang-1")
	require.NoError(s.t, err)
	var mark []byte
	require.Eventually(s.t, func() bool {
		mark, _ = os.ReadFile(filepath.Join(s.dir, "marks", "hang-1"))
		return len(mark) > 0
	}, hangLimit, 20*time.Millisecond)
	worker := n.hosts[slices.IndexFunc(n.hosts, func(h *host) bool { return h.name+"\n" == string(mark) })]
	require.NotZero(s.t, n.killWithDescendants(worker), "the program was gone before its worker")
	require.NoError(s.t, run.Cancel(ctx, "its worker was killed"))
	n.start(worker)
}
