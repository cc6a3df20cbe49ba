//go:build unix

package metrics_test

import (
	"net/http/httptest"
	"net/netip"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/internal/testkit/proctest"
	"github.com/slowdoor/slowdoor/metrics"
	"github.com/slowdoor/slowdoor/valkeystore"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func scrape(c *metrics.Collector) string {
	registry, w := prometheus.NewPedanticRegistry(), httptest.NewRecorder()
	registry.MustRegister(c)
	promhttp.HandlerFor(registry, promhttp.HandlerOpts{}).ServeHTTP(w, httptest.NewRequest("GET", "/metrics", nil))
	return w.Body.String()
}

func wantSamples(t *testing.T, c *metrics.Collector, samples ...string) {
	t.Helper()
	text := scrape(c)
	for _, sample := range samples {
		if !strings.Contains(text, "\n"+sample+"\n") {
			t.Errorf("there is no sample %s in:\n%s", sample, text)
		}
	}
}

// newCollector returns one with a guard and a limiter that have done nothing yet.
func newCollector(t *testing.T) (*metrics.Collector, *slowdoor.Guard, *slowdoor.Limiter) {
	c := metrics.NewCollector()
	guard := must(slowdoor.New(slowdoor.Config{OnEvent: c.Observe}))
	limiter := must(slowdoor.NewLimiter(slowdoor.LimitConfig{Name: "pdf", Rate: slowdoor.Rate{Count: 1, Per: time.Hour}, OnEvent: c.Observe}))
	t.Cleanup(func() {
		guard.Close()
		limiter.Close()
	})
	c.AddGuard(guard)
	c.AddLimiter(limiter)
	return c, guard, limiter
}

func TestLocksAndRefusalsAreCounted(t *testing.T) {
	c, guard, limiter := newCollector(t)
	for range 7 {
		if attempt, err := guard.Begin(t.Context(), slowdoor.Login{User: "mara", IP: netip.MustParseAddr("192.0.2.7")}); err == nil {
			must(attempt.Fail(t.Context()))
		}
		must(limiter.Take(t.Context(), "mara", 1))
	}
	wantSamples(t, c,
		`slowdoor_login_attempts_total{guard="login",lane="stranger",outcome="failure",site=""} 3`,
		`slowdoor_login_attempts_total{guard="login",lane="suspect",outcome="failure",site=""} 2`,
		`slowdoor_login_locks_total{dry_run="false",guard="login",rule="user_ip",site=""} 1`,
		`slowdoor_login_refusals_total{dry_run="false",guard="login",reason="locked",site=""} 2`,
		`slowdoor_login_signals_total{guard="login",signal="suspicious_success",site=""} 0`,
		`slowdoor_limit_refusals_total{dry_run="false",limit="pdf",reason="limited"} 6`,
	)
}

func TestTheAlertsAndGrafanaFindTheirSeriesFromTheStart(t *testing.T) {
	c, _, _ := newCollector(t)
	text, onlyTheServers := scrape(c), []string{"slowdoor_config_last_reload_successful", "slowdoor_connections_shed_total", "slowdoor_log_dropped_lines_total"}
	for _, file := range []string{"../monitoring/alerts.yml", "../monitoring/grafana.json"} {
		for _, name := range regexp.MustCompile(`slowdoor_\w+`).FindAllString(string(must(os.ReadFile(file))), -1) {
			if !strings.Contains(text, "\n"+name) && !slices.Contains(onlyTheServers, name) {
				t.Errorf("%s uses %s, which is missing", file, name)
			}
		}
	}
}

func TestPromtoolAcceptsTheMetrics(t *testing.T) {
	c, _, _ := newCollector(t)
	check := exec.Command(proctest.Need(t, "promtool"), "check", "metrics")
	check.Stdin = strings.NewReader(scrape(c))
	if out, err := check.CombinedOutput(); err != nil {
		t.Errorf("%v: %s", err, out)
	}
}

func TestOneStoreThatIsDownShows(t *testing.T) {
	c, _, _ := newCollector(t)
	wantSamples(t, c, "slowdoor_store_up 1")
	store := must(valkeystore.Open(valkeystore.Config{URL: "valkey://" + proctest.FreeAddress()}))
	defer store.Close()
	c.AddLimiter(must(slowdoor.NewLimiter(slowdoor.LimitConfig{Name: "api", Store: store, Rate: slowdoor.Rate{Count: 1, Per: time.Hour}})))
	wantSamples(t, c, "slowdoor_store_up 0")
}

func TestClientsCannotMakeSeriesWithoutEnd(t *testing.T) {
	c, guard, _ := newCollector(t)
	c.AddGuard(guard, "shop")
	lapse := func(site string) {
		c.Observe(slowdoor.Event{Kind: slowdoor.EventLoginLapsed, Guard: "login", Site: site})
	}
	lapse("\xff")
	for i := range 1100 {
		lapse(strconv.Itoa(i))
	}
	lapse("0")
	lapse("shop")
	wantSamples(t, c,
		`slowdoor_login_lapses_total{guard="login",site=""} 77`,
		`slowdoor_login_lapses_total{guard="login",site="0"} 2`,
		`slowdoor_login_lapses_total{guard="login",site="shop"} 1`,
		"slowdoor_login_lapses_total{guard=\"login\",site=\"\uFFFD\"} 1",
	)
}
