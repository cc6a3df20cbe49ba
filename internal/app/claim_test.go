package app

import (
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/slowdoor/slowdoor/internal/config"
	"github.com/slowdoor/slowdoor/internal/store"
	"github.com/slowdoor/slowdoor/internal/testkit/faulty"
)

// A sharedStore stands for a Valkey, on the fake clock.
type sharedStore struct {
	t      *testing.T
	server *faulty.Server
}

func withSharedStore(t *testing.T, test func(sharedStore)) {
	synctest.Test(t, func(t *testing.T) {
		s := sharedStore{t, faulty.NewServer(time.Now)}
		t.Cleanup(func() { s.server.Close() })
		test(s)
	})
}

func (s sharedStore) settings(yaml string) *config.Config {
	cfg := load(s.t, "{"+yaml+"}")
	cfg.Store.Kind = config.Valkey
	return cfg
}

func (s sharedStore) start(yaml string, state faulty.State) (*App, *faulty.Link) {
	link, st := s.server.Connect(state)
	a := newApp(st, st, Options{Config: s.settings(yaml), Secrets: config.RandomSecrets(), Log: slog.New(slog.DiscardHandler)})
	s.t.Cleanup(func() {
		a.Stop()
		a.Close()
	})
	if err := a.Apply(s.settings(yaml)); err != nil {
		s.t.Fatal(err)
	}
	return a, link
}

func (s sharedStore) usersOf(yaml string) string {
	a, _ := s.start(yaml, faulty.Up)
	return loginGuard(a).Settings.Users
}

const (
	wiki    = "app: mediawiki, upstream: 'http://127.0.0.1:8001'"
	blog    = "app: wordpress, upstream: 'http://127.0.0.1:8002'"
	byHand  = "logins: [{match: POST /login, user: 'form:u', secret: 'form:p', success: {status: 302}}], "
	atOne   = ", public_url: 'https://one.test'"
	atTwo   = ", public_url: 'https://two.test'"
	blogToo = "app: wordpress, upstream: 'http://127.0.0.1:8003'"
)

func TestServersShareUsersOnlyForOneApp(t *testing.T) {
	for name, c := range map[string]struct {
		first, second string
		share         bool
	}{
		"replicas":                              {blog, blog, true},
		"replicas with one public_url":          {blog + atOne, blogToo + atOne, true},
		"a replica that has gained public_url":  {blog, blog + atOne, true},
		"a server for the API alone":            {blog, "", true},
		"two presets":                           {wiki, blog, false},
		"two presets at one address":            {wiki, strings.Replace(blog, "8002", "8001", 1), false},
		"one preset at two addresses":           {blog, blogToo, false},
		"one address on two machines":           {blog + atOne, blog + atTwo, false},
		"the same logins at two addresses":      {byHand + "upstream: 'http://a'", byHand + "upstream: 'http://b'", false},
		"apps that are told to":                 {wiki + ", users: staff", blog + ", users: staff", true},
		"an app that is told to take the first": {wiki, blog + ", users: default", true},
	} {
		withSharedStore(t, func(s sharedStore) {
			if first, second := s.usersOf(c.first), s.usersOf(c.second); (first == second) != c.share {
				t.Errorf("%s have the users %q and %q", name, first, second)
			}
		})
	}
}

func TestAnAppKeepsItsUsers(t *testing.T) {
	withSharedStore(t, func(s sharedStore) {
		first, _ := s.start(wiki, faulty.Up)
		second, _ := s.start(blog, faulty.Up)
		users := loginGuard(second).Settings.Users
		if loginGuard(first).Settings.Users != "" || users == "" {
			t.Fatalf("the first app has not got the default users, or the second has: %q", users)
		}
		if err := second.Apply(s.settings(blogToo + atTwo)); err != nil || loginGuard(second).Settings.Users != users {
			t.Errorf("a reload has changed the users, or failed: %v", err)
		}

		first.Stop()
		second.Stop()
		if got := s.usersOf("app: wordpress, upstream: 'http://moved'"); got != users {
			t.Errorf("after a restart at another address, and before the wiki's, the blog has %q", got)
		}
		if got := s.usersOf(wiki); got != "" {
			t.Errorf("after a restart the wiki has %q", got)
		}
	})
}

func TestAServerThatStartsInAnOutageFindsItsUsersAfterwards(t *testing.T) {
	withSharedStore(t, func(s sharedStore) {
		s.usersOf(wiki)
		a, link := s.start(blog, faulty.Down)
		link.Set(faulty.Up)
		advance(renewInterval)
		if got := loginGuard(a).Settings.Users; !strings.HasPrefix(got, "wordpress-") {
			t.Errorf("it has the users %q", got)
		}
	})
}

func TestARegisterOfVersion1StillHolds(t *testing.T) {
	const stored = "\x01" + `[{"preset":"gitea","routes":["POST /user/login"],"upstream":"a:80","users":"","servers":{}},` +
		`{"preset":"wordpress","routes":["* /"],"public_url":"one.test","upstream":"b:80","users":"wordpress-abc123","servers":{"X":1}}]`
	withSharedStore(t, func(s sharedStore) {
		a, _ := s.start("", faulty.Up)
		if err := a.register().Update(t.Context(), [16]byte{}, func(now int64, _ []byte) *store.Record {
			return &store.Record{Value: []byte(stored), Expires: now + 1000}
		}); err != nil {
			t.Fatal(err)
		}
		if got := s.usersOf(blog + atOne); got != "wordpress-abc123" {
			t.Errorf("the blog has the users %q", got)
		}
	})
}
