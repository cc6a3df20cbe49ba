//go:build unix

package e2e_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/slowdoor/slowdoor/internal/testkit/pgtest"
	"github.com/slowdoor/slowdoor/internal/testkit/proctest"
	"github.com/slowdoor/slowdoor/internal/testkit/valkeytest"
	"github.com/slowdoor/slowdoor/internal/testkit/webtest"
)

// A site is an app that knows one password, with the settings to guard it.
type site struct {
	t        *testing.T
	settings string
	checks   atomic.Int64
}

func newSite(t *testing.T) *site {
	s := &site{t: t}
	app := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if s.checks.Add(1); r.FormValue("password") != "right" {
			w.WriteHeader(http.StatusUnauthorized)
		}
	}))
	t.Cleanup(app.Close)
	s.settings = write(t, t.TempDir(), "slowdoor.yaml", "upstream: "+app.URL+`
client_ip: {trusted_proxies: 127.0.0.1}
guards: {otp: {preset: code}}
logins: [{match: POST /login, user: "form:user", secret: "form:password", success: {status: 200}}]`)
	return s
}

// A replica is one server process in front of a site.
type replica struct {
	*proctest.Process
	t          *testing.T
	proxy, api webtest.Client
}

const adminToken = "the-admin-token-0123456789"

func (s *site) start(args ...string) *replica {
	env := []string{"SLOWDOOR_SECRET=" + strings.Repeat("s", 32), "SLOWDOOR_ADMIN_TOKEN=" + adminToken}
	p := slowdoor(s.t, env, append([]string{"serve", "--config", s.settings}, args...)...)
	return &replica{
		Process: p, t: s.t,
		proxy: webtest.Client{T: s.t, Base: "http://" + p.Await(`proxy_listening address=(\S+)`)},
		api:   webtest.Client{T: s.t, Base: "http://" + p.Await(`api_listening address=(\S+)`)},
	}
}

// patient gives a store's URL a timeout that suits a busy test machine.
func patient(url string) string {
	if strings.Contains(url, "?") {
		return url + "&timeout=2s"
	}
	return url + "?timeout=2s"
}

// shared returns two replicas on a store.
func (s *site) shared(url string) [2]*replica {
	return [2]*replica{s.start("--store", patient(url)), s.start("--store", patient(url))}
}

func (r *replica) logIn(user, ip, password string) webtest.Response {
	return r.proxy.Do("POST /login", webtest.Form("user", user, "password", password), webtest.FormType, "X-Forwarded-For: "+ip)
}

var guesses atomic.Int64

// guess makes n different wrong guesses, and returns how many the app checked.
func (r *replica) guess(user, ip string, n int) (checked int) {
	for range n {
		switch status := r.logIn(user, ip, fmt.Sprint("wrong", guesses.Add(1))).Status; status {
		case http.StatusUnauthorized:
			checked++
		case http.StatusTooManyRequests:
		default:
			r.t.Errorf("a guess got %d", status)
		}
	}
	return checked
}

func (r *replica) call(line, body string) webtest.Response {
	return r.api.Do(line, body, "Authorization: Bearer "+adminToken)
}

func (r *replica) metric(name string) int {
	return must(strconv.Atoi(regexp.MustCompile(`(?m)^` + name + ` (\d+)`).FindStringSubmatch(r.api.Do("GET /metrics", "").Body)[1]))
}

func TestStateSurvivesACrash(t *testing.T) {
	site, dir := newSite(t), t.TempDir()
	r := site.start("--state-dir", dir)
	r.logIn("mara", "192.0.2.1", "right")
	r.guess("odo", "198.51.100.1", 5)
	for i := range 10 {
		r.guess("mara", fmt.Sprintf("198.18.%d.1", i), 1)
	}
	r.guess("the-last-to-be-saved", "203.0.113.1", 1)

	second := slowdoor(t, nil, "serve", "--state-dir", dir)
	if status, said := second.Wait(), second.Output.String(); status != 1 || !strings.Contains(said, "another process is using it\nhint: ") {
		t.Errorf("a second process exits with %d, after %s", status, said)
	}
	// A write is under way once the name is in the file, and over once a later one is.
	for _, name := range []string{"the-last-to-be-saved", "one-more"} {
		r.guess(name, "203.0.113.1", 1)
		webtest.Eventually(t, "the state file", func() bool {
			return strings.Contains(string(must(os.ReadFile(filepath.Join(dir, "state.db")))), name)
		})
	}
	r.Kill()

	r = site.start("--state-dir", dir)
	lock, ceiling, owner := r.guess("odo", "198.51.100.1", 1), r.guess("mara", "198.18.99.1", 1), r.logIn("mara", "192.0.2.1", "right").Status
	if lock != 0 || ceiling != 0 || owner != http.StatusOK {
		t.Errorf("%d guesses pass the lock and %d the ceiling, and the owner gets %d", lock, ceiling, owner)
	}
}

func TestReplicasShareOneBudget(t *testing.T) {
	for name, url := range map[string]func(*testing.T) string{
		"node":      func(t *testing.T) string { return valkeytest.Start(t, valkeytest.Redis).URL() },
		"cluster":   func(t *testing.T) string { return valkeytest.StartCluster(t).URL() },
		"Postgres":  func(t *testing.T) string { return pgtest.Start(t).URL() },
		"PgBouncer": func(t *testing.T) string { return pgtest.Start(t).StartBouncer(t) },
	} {
		t.Run(name, func(t *testing.T) {
			site := newSite(t)
			r := site.shared(url(t))
			got := webtest.Statuses(100, func(i int) webtest.Response { return r[i%2].logIn("mara", "192.0.2.7", strconv.Itoa(i)) })
			if site.checks.Load() != 5 || got[http.StatusTooManyRequests] != 95 {
				t.Errorf("%d guesses reached the app, with the statuses %v", site.checks.Load(), got)
			}

			r[0].call("POST /api/v0/release", `{"user":"mara"}`)
			id := webtest.Decode[struct{ Attempt string }](t, r[1].call("POST /api/v0/attempts", `{"user":"mara","ip":"192.0.2.7"}`)).Attempt
			for i, want := range []string{`"settled":true`, `"settled":false`} {
				if got := r[i].call("POST /api/v0/attempts/"+id, `{"outcome":"failure"}`); !strings.Contains(got.Body, want) {
					t.Errorf("after a release, replica %d settles with %d %s", i, got.Status, got.Body)
				}
			}
		})
	}
}

// An outage starts servers, and says how to break and mend them.
type outage struct {
	url        string
	begin, end func()
}

var outages = map[string]func(*testing.T) outage{
	"frozen": func(t *testing.T) outage {
		s := valkeytest.Start(t, valkeytest.Valkey)
		return outage{s.URL(), func() { s.Signal(syscall.SIGSTOP) }, func() { s.Signal(syscall.SIGCONT) }}
	},
	"killed": func(t *testing.T) outage {
		s := valkeytest.Start(t, valkeytest.Valkey)
		return outage{s.URL(), s.Kill, s.Restart}
	},
	"out of memory": func(t *testing.T) outage {
		s := valkeytest.Start(t, valkeytest.Valkey)
		return outage{s.URL(), func() { s.Do("CONFIG", "SET", "maxmemory", "1") }, func() { s.Do("CONFIG", "SET", "maxmemory", "0") }}
	},
	"Postgres frozen": func(t *testing.T) outage {
		s := pgtest.Start(t)
		return outage{s.URL(), s.Freeze, s.Thaw}
	},
	"Postgres crashed": func(t *testing.T) outage {
		s := pgtest.Start(t)
		return outage{s.URL(), s.Crash, func() { s.Restart() }}
	},
	// The failovers are held back until the outage has been looked at.
	"Sentinel failover": func(t *testing.T) outage {
		w := valkeytest.StartSentinel(t)
		return outage{w.URL(), func() {
			w.Sentinel.Do("SENTINEL", "SET", "main", "quorum", "2")
			w.Primary.Kill()
		}, func() { w.Sentinel.Do("SENTINEL", "SET", "main", "quorum", "1") }}
	},
	"Cluster failover": func(t *testing.T) outage {
		c := valkeytest.StartCluster(t)
		heir := c.AddReplica(c[0])
		heir.Do("CONFIG", "SET", "cluster-replica-no-failover", "yes")
		return outage{c.URL(), func() {
			c[0].Kill()
			c[1].Await("Cluster state changed: fail")
		}, func() { heir.Do("CONFIG", "SET", "cluster-replica-no-failover", "no") }}
	},
}

// onValkeyAndPostgres runs a test on each, with a crash that loses nothing as the outage.
func onValkeyAndPostgres(t *testing.T, test func(*testing.T, outage)) {
	t.Run("Valkey", func(t *testing.T) {
		s := valkeytest.Start(t, valkeytest.Valkey, "appendonly yes", "appendfsync always")
		test(t, outage{s.URL(), s.Kill, s.Restart})
	})
	t.Run("Postgres", func(t *testing.T) { test(t, outages["Postgres crashed"](t)) })
}

func TestOutages(t *testing.T) {
	for name, start := range outages {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			o := start(t)
			replicas := newSite(t).shared(o.url)
			r := replicas[0]
			r.guess("mara", "192.0.2.7", 2)

			o.begin()
			began := time.Now()
			if checked := r.guess("mara", "192.0.2.7", 30); checked != 3 {
				t.Errorf("%d more guesses were checked", checked)
			}
			t.Logf("30 logins took %v", time.Since(began))
			if got := r.call("POST /api/v0/attempts", `{"guard":"otp","user":"mara"}`); !strings.Contains(got.Body, `"reason":"unavailable"`) {
				t.Errorf("the code guard answers %d %s", got.Status, got.Body)
			}
			for _, method := range []string{"GET", "DELETE"} {
				want := http.StatusServiceUnavailable
				if method == "GET" && name == "out of memory" {
					want = http.StatusOK
				}
				if got := r.call(method+" /api/v0/meta/login-rate-limit", ""); got.Status != want {
					t.Errorf("%s of the locks answers %d", method, got.Status)
				}
			}
			if r.call("POST /api/v0/release", `{"user":"mara"}`); strings.Contains(r.Output.String(), "msg=released") {
				t.Error("a release that failed is in the log")
			}
			if n := r.metric("slowdoor_login_limiter_backend_failures_total"); n < 30 || r.metric("slowdoor_store_up") != 0 {
				t.Errorf("the counter is at %d, or the store is said to be up", n)
			}
			replicas[1].guess("ida", "198.51.100.1", 1)

			o.end()
			for _, r := range replicas {
				r.Await("msg=store_recovered")
			}
			if checked := replicas[1].guess("mara", "192.0.2.7", 5); checked != 0 {
				t.Errorf("the other replica checks %d guesses past the lock from the outage", checked)
			}
			if checked := r.guess("odo", "203.0.113.1", 3) + replicas[1].guess("odo", "203.0.113.1", 3); checked != 5 {
				t.Errorf("afterwards the replicas check %d guesses together", checked)
			}
			if lines := regexp.MustCompile(`msg=\w+_(?:failed|recovered)\b`).FindAllString(strings.ReplaceAll(r.Output.String(), "login_failed", ""), -1); len(lines) != 2 {
				t.Errorf("the log has %v", lines)
			}
			if strings.Contains(r.Output.String(), pgtest.Password) {
				t.Error("the log has the store's password")
			}
		})
	}
}
