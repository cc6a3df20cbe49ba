package history

// Crash stops a recorder without writing what is left.
func (r *Recorder) Crash() {
	r.closed.Store(true)
	r.stop()
	r.worker.Wait()
}

// Unattended ends the recorder's own flushing, so that only a test's calls write.
func (r *Recorder) Unattended() {
	r.stop()
	r.worker.Wait()
}
