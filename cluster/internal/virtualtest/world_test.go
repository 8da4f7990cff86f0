package virtualtest

import "testing"

func TestWorkGoesOnAfterTheLeaderStops(t *testing.T) {
	Run(t, func(w *World) {
		w.Cluster(3)
		w.Work("w1", measure)
		client := w.Connect("laptop")
		w.runOneJob(client)
		leader, _ := w.Leader()
		leader.Stop()
		w.runOneJob(client)
	})
}
