package config

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/internal/store/valkey"
)

// The kinds of store.
const (
	Memory = "memory"
	Disk   = "disk"
	Valkey = "valkey" // or Redis
)

// A Store says where the state is kept.
type Store struct {
	Kind string
	Name string // for people
	URL  string // Valkey's, which may hold passwords
}

// store does not quote its value, which may hold a password.
func (r *reader) store(n *node) Store {
	if kind := r.word(n); kind == Memory || kind == Disk {
		return Store{Kind: kind, Name: kind}
	}
	const hint = "write disk, memory, or a URL such as valkey://127.0.0.1:6379"
	if !strings.Contains(n.text, "://") {
		r.fail(n, hint, "is not a store")
	}
	target, err := valkey.ParseURL(r.text(n))
	if err != nil {
		r.fail(n, hint, "%v", err)
		return Store{}
	}
	return Store{Kind: Valkey, Name: target.Name, URL: r.text(n)}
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
func (s Store) IsShared() bool { return s.Kind == Valkey }
