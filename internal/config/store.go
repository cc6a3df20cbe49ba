package config

import (
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/internal/store/postgres"
	"github.com/slowdoor/slowdoor/internal/store/valkey"
)

// The kinds of store.
const (
	Memory   = "memory"
	Disk     = "disk"
	Valkey   = "valkey" // or Redis
	Postgres = "postgres"
)

// A Store says where the state is kept.
type Store struct {
	Kind string
	Name string // for people
	URL  string // a shared store's, which may hold passwords
}

// store does not quote its value, which may hold a password.
func (r *reader) store(n *node) Store {
	if kind := r.word(n); kind == Memory || kind == Disk {
		return Store{Kind: kind, Name: kind}
	}
	const hint = "write disk, memory, or a URL such as valkey://127.0.0.1:6379 or postgres://127.0.0.1:5432/app"
	if !strings.Contains(n.text, "://") {
		r.fail(n, hint, "is not a store")
	}
	s, err := sharedStore(r.text(n))
	if err != nil {
		r.fail(n, hint, "%v", err)
	}
	return s
}

func sharedStore(url string) (Store, error) {
	if scheme, _, _ := strings.Cut(url, "://"); slices.Contains(postgres.Schemes, scheme) {
		target, err := postgres.ParseURL(url)
		if err != nil {
			return Store{}, err
		}
		return Store{Kind: Postgres, Name: target.Name, URL: url}, nil
	}
	target, err := valkey.ParseURL(url)
	if err != nil {
		return Store{}, err
	}
	return Store{Kind: Valkey, Name: target.Name, URL: url}, nil
}

func (r *reader) outage(n *node) slowdoor.Outage {
	return slowdoor.Outage(r.oneOf("local", "refuse", "allow")(n))
}

// defaultStateDir is empty for a user with no home.
func defaultStateDir(getenv func(string) string) string {
	if base := getenv("XDG_STATE_HOME"); base != "" {
		return filepath.Join(base, "slowdoor")
	}
	find, below := os.UserHomeDir, ".local/state"
	if runtime.GOOS == "windows" || runtime.GOOS == "darwin" {
		find, below = os.UserConfigDir, ""
	}
	base, err := find()
	if err != nil {
		return ""
	}
	return filepath.Join(base, below, "slowdoor")
}

// IsShared reports whether other servers can use the store too.
func (s Store) IsShared() bool { return s.Kind == Valkey || s.Kind == Postgres }
