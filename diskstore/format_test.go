package diskstore_test

import (
	"encoding/json"
	"flag"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/diskstore"
	"github.com/slowdoor/slowdoor/internal/testkit/scenario"
)

var newFormat = flag.String("write-format", "", "write the fixture of a new format, such as v2")

func storeIn(dir string) scenario.Store {
	return scenario.Store{Open: func(_ string, now func() time.Time) (*slowdoor.Store, error) {
		return diskstore.Open(diskstore.Config{Dir: dir, Now: now})
	}}
}

func TestEveryReleasedFormatOpens(t *testing.T) {
	if *newFormat != "" {
		dir := filepath.Join("testdata", *newFormat)
		check(t, os.Mkdir(dir, 0o755))
		jars := scenario.WriteFormat(t, *newFormat, storeIn(dir))
		check(t, os.WriteFile(filepath.Join(dir, "tokens.json"), must(json.Marshal(jars)), 0o644))
	}
	for _, dir := range scenario.Fixtures(t, "v*") {
		format := filepath.Base(dir)
		t.Run(format, func(t *testing.T) {
			var jars map[string]string
			check(t, json.Unmarshal(must(os.ReadFile(filepath.Join(dir, "tokens.json"))), &jars))
			scenario.ReadFormat(t, format, storeIn(dirWith(t, must(os.ReadFile(stateFile(dir))))), jars)
		})
	}
}
