package scenario

import (
	"maps"
	"path/filepath"
	"testing"
)

// WriteFormat fills a store with the state that a format's fixture holds, and
// returns the device tokens that it has issued, by jar.
func WriteFormat(t *testing.T, format string, store Store) map[string]string {
	file := "formats/" + format + ".txt"
	w := newWorld(t, store)
	readCases(t, file)[0].run(t, file, w)
	w.must(w.store.Close())
	return w.jars
}

// ReadFormat checks that a store has all that [WriteFormat] wrote, and still
// honours the tokens.
func ReadFormat(t *testing.T, format string, store Store, jars map[string]string) {
	file := "formats/" + format + ".txt"
	w := newWorld(t, store)
	maps.Copy(w.jars, jars)
	readCases(t, file)[1].run(t, file, w)
}

// Fixtures returns the paths in a package's testdata that match a pattern. The pattern
// has to leave out the folder "fuzz", where Go keeps the inputs that a fuzzer has failed on.
func Fixtures(t *testing.T, pattern string) []string {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join("testdata", pattern))
	if len(paths) == 0 {
		t.Fatalf("no fixture matches %s: %v", pattern, err)
	}
	return paths
}
