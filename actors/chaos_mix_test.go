package actors_test

import "math/rand/v2"

// mix says which features a seed's work may use. Each is off in most seeds, because one can hide what another would show, and
// because any of them rules out a server of the first release.
type mix struct {
	lifetimes, staging, schedules, limits, steers, ladders, weights, residents, children bool
	// everything also makes more common the features that each workflow draws for itself.
	everything bool
}

// randomMix turns everything on in one seed of eight, which the features' own odds would hardly ever do.
func randomMix(r *rand.Rand) mix {
	everything := r.IntN(8) == 0
	oneIn := func(n int) bool { return r.IntN(n) == 0 || everything }
	return mix{
		lifetimes: oneIn(6), staging: oneIn(6), schedules: oneIn(8), limits: oneIn(4), steers: oneIn(4), ladders: oneIn(6), weights: oneIn(6),
		residents: oneIn(6), children: oneIn(8), everything: everything,
	}
}

// draws reports whether something happens that does so one time in n, or half of the time with everything on.
func (m mix) draws(r *rand.Rand, n int) bool {
	if m.everything {
		n = 2
	}
	return r.IntN(n) == 0
}
