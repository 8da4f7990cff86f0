package watchers

import "slices"

// Watcher is one reader's interest in some workflows. Its methods are for one goroutine.
type Watcher struct {
	registry *Registry
	interest Interest

	// The registry's lock guards these.
	followed map[int64]*entry
	changed  []int64
	// news is closed when the watcher is woken, and replaced when it takes the list of changed workflows.
	news  chan struct{}
	woken bool
	// stopTimer is set while a wake is scheduled.
	stopTimer func()
}

// Watch starts to follow workflows. Call it before reading them, so that no change falls between the read and the wait.
// The watcher must be closed.
func (r *Registry) Watch(interest Interest, workflows ...int64) *Watcher {
	w := &Watcher{registry: r, interest: interest, followed: make(map[int64]*entry, len(workflows)), news: make(chan struct{})}
	entries := make([]entry, len(workflows))
	r.mu.Lock()
	defer r.mu.Unlock()
	for i, workflow := range workflows {
		if w.followed[workflow] != nil {
			continue
		}
		key := w.topic(workflow)
		entries[i] = entry{watcher: w, place: len(r.entries[key])}
		w.followed[workflow] = &entries[i]
		r.entries[key] = append(r.entries[key], &entries[i])
	}
	return w
}

func (w *Watcher) topic(workflow int64) topic { return topic{workflow, w.interest == Ends} }

// Next gives the workflows of which there has been notice since the last call, in order. It blocks only in wait. A
// notice may be of a change that the caller has read already.
func (w *Watcher) Next(wait func(done <-chan struct{}) error) ([]int64, error) {
	r := w.registry
	r.mu.Lock()
	news, err := w.news, r.closed
	r.mu.Unlock()
	if err == nil {
		err = wait(news)
	}
	if err != nil {
		return nil, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closed != nil {
		return nil, r.closed
	}
	changed := slices.DeleteFunc(w.changed, func(workflow int64) bool { return w.followed[workflow] == nil })
	for _, workflow := range changed {
		w.followed[workflow].due = false
	}
	slices.Sort(changed)
	w.changed = nil
	w.woken = false
	w.news = make(chan struct{})
	w.cancelTimer()
	return changed, nil
}

// Drop stops following workflows.
func (w *Watcher) Drop(workflows ...int64) {
	w.registry.mu.Lock()
	defer w.registry.mu.Unlock()
	for _, workflow := range workflows {
		w.drop(workflow)
	}
}

// Close stops following all workflows.
func (w *Watcher) Close() {
	w.registry.mu.Lock()
	defer w.registry.mu.Unlock()
	for workflow := range w.followed {
		w.drop(workflow)
	}
	w.cancelTimer()
}

func (w *Watcher) drop(workflow int64) {
	gone := w.followed[workflow]
	if gone == nil {
		return
	}
	delete(w.followed, workflow)
	all, key := w.registry.entries, w.topic(workflow)
	entries := all[key]
	last := len(entries) - 1
	if last == 0 {
		delete(all, key)
		return
	}
	entries[gone.place] = entries[last]
	entries[gone.place].place = gone.place
	entries[last] = nil
	all[key] = entries[:last]
}

func (w *Watcher) wake() {
	if !w.woken {
		w.woken = true
		close(w.news)
	}
}

func (w *Watcher) wakeLater() {
	if w.stopTimer != nil {
		return
	}
	w.stopTimer = w.registry.clock.After(progressPace, func() {
		w.registry.mu.Lock()
		defer w.registry.mu.Unlock()
		w.wake()
	})
}

func (w *Watcher) cancelTimer() {
	if w.stopTimer != nil {
		w.stopTimer()
		w.stopTimer = nil
	}
}
