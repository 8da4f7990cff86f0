package placement

import (
	"fmt"
	"slices"

	"github.com/muster/muster/actors/internal/plan"
	"github.com/muster/muster/messages/feature"
)

func (w *worker) hasFeatures(need *plan.Need) bool {
	for _, name := range need.Features {
		if !slices.Contains(w.Info.GetFeatures(), name) {
			return false
		}
	}
	return true
}

// outdated finds the workers that could run one of the candidates if only they were upgraded, and what they lack.
func outdated(candidates []plan.Candidate, workers []*worker) (found []*worker, missing []string) {
	for _, w := range workers {
		for _, candidate := range candidates {
			lacks := feature.Missing(candidate.Need.Features, w.Info.GetFeatures())
			candidate.Need.Features = nil
			if len(lacks) > 0 && !w.gone && w.suits(&candidate.Need, &Usage{}) {
				found = append(found, w)
				missing = append(missing, feature.Missing(lacks, missing)...)
				break
			}
		}
	}
	return found, missing
}

// featureShortfall explains a need that no worker meets by the features that workers lack. It returns "" unless
// upgrading a worker would help.
func featureShortfall(need plan.Need, workers []*worker) string {
	found, missing := outdated([]plan.Candidate{{Need: need}}, workers)
	if len(found) == 0 {
		return ""
	}
	return fmt.Sprintf("needs %s, which no worker that could run it has; upgrade Muster on %s%s", feature.Phrase(missing), nameSome(found), onlyOnLinux(missing))
}

// explainOutdated returns a clause that names the workers that a step cannot use until they are upgraded, or "" if
// there are none.
func explainOutdated(st *plan.Step, workers []*worker) string {
	found, missing := outdated(st.Candidates, workers)
	if len(found) == 0 {
		return ""
	}
	return fmt.Sprintf("; it needs %s, so upgrade Muster on %s to let it run there%s", feature.Phrase(missing), nameSome(found), onlyOnLinux(missing))
}

// onlyOnLinux returns a clause for features that an upgrade does not bring to every system.
func onlyOnLinux(missing []string) string {
	if slices.Contains(missing, feature.MemoryLimits) {
		return " (memory can be limited only on Linux)"
	}
	return ""
}

func nameSome(workers []*worker) string {
	if len(workers) == 1 {
		return fmt.Sprintf("worker %q", workers[0].name)
	}
	return fmt.Sprintf("worker %q and %d more", workers[0].name, len(workers)-1)
}
