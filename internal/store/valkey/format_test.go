//go:build unix

package valkey_test

import (
	"encoding/json"
	"flag"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/internal/testkit/scenario"
	"github.com/slowdoor/slowdoor/internal/testkit/valkeytest"
)

var newFormat = flag.String("write-format", "", "write the fixture of a new format, such as v2")

// A dump is a server's keys, and the device tokens that go with them.
type dump struct {
	Keys   map[string][]byte   `json:"keys"`
	Hashes map[string][][]byte `json:"hashes,omitempty"` // fields and values in turn
	Tokens map[string]string   `json:"tokens"`
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func withDefaultPrefix(server *valkeytest.Server) scenario.Store {
	return scenario.Store{Open: func(_ string, now func() time.Time) (*slowdoor.Store, error) {
		return onFakeClock(server.URL()).Open("slowdoor", now)
	}}
}

func writeDump(t *testing.T, format string) {
	server := valkeytest.Start(t, valkeytest.Valkey)
	d := dump{Keys: map[string][]byte{}, Hashes: map[string][][]byte{}, Tokens: scenario.WriteFormat(t, format, withDefaultPrefix(server))}
	for _, key := range server.Keys() {
		if server.Text("TYPE", key) == "hash" {
			reply := server.Do("HGETALL", key)
			fields, err := reply.AsStrMap()
			check(t, err)
			for _, field := range slices.Sorted(maps.Keys(fields)) {
				d.Hashes[key] = append(d.Hashes[key], []byte(field), []byte(fields[field]))
			}
		} else if !strings.Contains(key, ":r:") {
			d.Keys[key] = []byte(server.Text("GET", key))
		}
	}
	text, err := json.MarshalIndent(d, "", " ")
	check(t, err)
	check(t, os.WriteFile(filepath.Join("testdata", format+".json"), append(text, '\n'), 0o644))
}

func TestEveryReleasedFormatOpens(t *testing.T) {
	if *newFormat != "" {
		writeDump(t, *newFormat)
	}
	for _, file := range scenario.Fixtures(t, "*.json") {
		format := strings.TrimSuffix(filepath.Base(file), ".json")
		t.Run(format, func(t *testing.T) {
			text, err := os.ReadFile(file)
			check(t, err)
			var d dump
			check(t, json.Unmarshal(text, &d))
			server := valkeytest.Start(t, valkeytest.Valkey)
			for key, value := range d.Keys {
				server.Do("SET", key, string(value))
			}
			for key, fields := range d.Hashes {
				for field := range slices.Chunk(fields, 2) {
					server.Do("HSET", key, string(field[0]), string(field[1]))
				}
			}
			marker := func() string {
				reply := server.Do("HGET", "slowdoor:1:replicas", "index1:login")
				return reply.String()
			}
			before := marker()
			scenario.ReadFormat(t, format, withDefaultPrefix(server), d.Tokens)
			if d.Hashes != nil && marker() != before {
				t.Errorf("the stored index was not used: its marker was %s, and is %s", before, marker())
			}
		})
	}
}
