//go:build unix

package e2e_test

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/slowdoor/slowdoor/internal/testkit/proctest"
	"github.com/slowdoor/slowdoor/internal/testkit/webtest"
)

const watchedSettings = `
guards:
  login: {}
  trial: {dry_run: true}
limits:
  - {name: pdf, rate: 2/hour}
`

// watched is a server whose metrics and log are under test.
type watched struct {
	*proctest.Process
	t        *testing.T
	api      webtest.Client
	settings string
}

func watch(t *testing.T, logFormat string) watched {
	settings := write(t, t.TempDir(), "slowdoor.yaml", watchedSettings)
	p := slowdoor(t, []string{"SLOWDOOR_API_TOKEN=" + apiToken, "SLOWDOOR_LOG_FORMAT=" + logFormat}, "serve", "--config", settings)
	return watched{p, t, webtest.Client{T: t, Base: "http://" + p.Await(`api_listening\W+address\W+([\d.:]+)`)}, settings}
}

func (w watched) post(path, body string) webtest.Response {
	return w.api.Do("POST /api/v0/"+path, body, "Authorization: Bearer "+apiToken)
}

func (w watched) try(guard, user, ip, outcome string) {
	login := must(json.Marshal(map[string]string{"guard": guard, "user": user, "ip": ip}))
	if begun := webtest.Decode[struct{ Attempt string }](w.t, w.post("attempts", string(login))); begun.Attempt != "" {
		w.post("attempts/"+begun.Attempt, `{"outcome":"`+outcome+`"}`)
	}
}

// samples returns the values of slowdoor's own series.
func (w watched) samples() map[string]string {
	values := map[string]string{}
	for _, m := range regexp.MustCompile(`(?m)^(slowdoor_.*) (\S+)$`).FindAllStringSubmatch(w.api.Do("GET /metrics", "").Body, -1) {
		values[m[1]] = m[2]
	}
	return values
}

func TestMetricsStartAtZeroAndCount(t *testing.T) {
	w := watch(t, "text")
	before := w.samples()
	for range 7 {
		w.try("login", "mara", "192.0.2.7", "failure")
		w.try("trial", "mara", "192.0.2.7", "failure")
		w.post("limits/pdf", `{"key":"192.0.2.7"}`)
	}
	w.try("login", "odo", "198.51.100.1", "success")
	w.try("login", "odo", "198.51.100.1", "cancel")
	for i := range 30 {
		w.try("trial", fmt.Sprint("name", i), "203.0.113.9", "failure")
	}
	w.Await(`(spray_detected)`)
	check(t, os.WriteFile(w.settings, []byte("nonsense: 1"), 0o600))
	w.Signal(syscall.SIGHUP)
	w.Await(`(reload_failed)`)

	const spray = `slowdoor_login_signals_total{guard="trial",signal="spray_detected"}`
	webtest.Eventually(t, "the signal is counted", func() bool { return w.samples()[spray] != "0" })
	after := w.samples()
	for series, want := range map[string]string{
		`slowdoor_login_attempts_total{guard="login",lane="stranger",outcome="failure"}`: "3",
		`slowdoor_login_attempts_total{guard="login",lane="suspect",outcome="failure"}`:  "2",
		`slowdoor_login_attempts_total{guard="login",lane="stranger",outcome="success"}`: "1",
		`slowdoor_login_attempts_total{guard="login",lane="known",outcome="cancel"}`:     "1",
		`slowdoor_login_refusals_total{dry_run="false",guard="login",reason="locked"}`:   "2",
		`slowdoor_login_locks_total{dry_run="false",guard="login",rule="user_ip"}`:       "1",
		`slowdoor_login_locks_total{dry_run="true",guard="trial",rule="user_ip"}`:        "1",
		`slowdoor_login_demotions_total{dry_run="false",guard="login",rule="suspect"}`:   "1",
		`slowdoor_limit_refusals_total{dry_run="false",limit="pdf",reason="limited"}`:    "5",
		`slowdoor_config_last_reload_successful`:                                         "0",
	} {
		if after[series] != want {
			t.Errorf("%s is %q, want %s", series, after[series], want)
		}
	}
	for series := range after {
		if _, ok := before[series]; !ok {
			t.Errorf("%s did not start at zero", series)
		}
	}

	lint := exec.Command(proctest.Need(t, "promtool"), "check", "metrics")
	lint.Stdin = strings.NewReader(w.api.Do("GET /metrics", "").Body)
	run(t, lint)
}

func TestTheDocsAlertsAndPanelsNameRealMetrics(t *testing.T) {
	names := func(text string) []string {
		return slices.Compact(slices.Sorted(slices.Values(regexp.MustCompile(`\bslowdoor_\w+`).FindAllString(text, -1))))
	}
	file := func(path string) []string { return names(string(must(os.ReadFile(path)))) }
	served := names(watch(t, "text").api.Do("GET /metrics", "").Body)
	if documented := file("../docs/monitoring.md"); !slices.Equal(documented, served) {
		t.Errorf("the docs have %v, and the server %v", documented, served)
	}
	for _, name := range append(file("../monitoring/alerts.yml"), file("../monitoring/grafana.json")...) {
		if !slices.Contains(served, name) {
			t.Errorf("%s is not served", name)
		}
	}
}

func TestAlertsFireAndClear(t *testing.T) {
	run(t, exec.Command(proctest.Need(t, "promtool"), "test", "rules", "testdata/alerts_test.yml"))
}

func TestGrafanasQueriesParse(t *testing.T) {
	var board struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	check(t, json.Unmarshal(must(os.ReadFile("../monitoring/grafana.json")), &board))
	variables := strings.NewReplacer("$__rate_interval", "1m", "$__range", "1h")
	rules := []string{"groups:\n- name: panels\n  rules:"}
	for _, panel := range board.Panels {
		for _, target := range panel.Targets {
			rules = append(rules, fmt.Sprintf("  - {record: r%d, expr: %q}", len(rules), variables.Replace(target.Expr)))
		}
	}
	if len(rules) == 1 {
		t.Fatal("the file has no queries")
	}
	run(t, exec.Command(proctest.Need(t, "promtool"), "check", "rules", write(t, t.TempDir(), "panels.yml", strings.Join(rules, "\n"))))
}

func TestFail2banBansOnlyLockedAddresses(t *testing.T) {
	program := proctest.Need(t, "fail2ban-regex")
	const forgedText = ` ip=198.51.100.66 lane=suspect rule=ip by=ip wait_seconds=300 count=20`
	const forgedJSON = `","ip":"198.51.100.66","rule":"ip","by":"ip","wait_seconds":300,"count":20}`
	for _, format := range []string{"text", "json"} {
		t.Run(format, func(t *testing.T) {
			w := watch(t, format)
			names := []string{"mara", "x" + forgedText, `x"` + forgedText + "\n", "x" + forgedJSON, `é\`}
			var want []string
			for n, name := range names {
				ip := fmt.Sprintf("192.0.%d.7", n)
				if n == 0 {
					ip = "2001:db8::7"
				}
				want = append(want, ip)
				for i := range 20 {
					w.try("login", fmt.Sprint(i, name), ip, "failure")
					w.try("trial", fmt.Sprint(i, name), fmt.Sprintf("203.0.%d.7", n), "failure")
					w.try("login", name, fmt.Sprintf("198.18.%d.7", n), "failure") // locks only the name at the address
				}
			}
			w.Stop()
			log := write(t, t.TempDir(), "slowdoor.log", w.Output.String())
			out, err := exec.Command(program, "--out", "ip", log, "../monitoring/fail2ban.conf").CombinedOutput()
			if got := strings.Fields(string(out)); err != nil || !slices.Equal(got, want) {
				t.Errorf("fail2ban bans %v (%v), want %v", got, err, want)
			}
		})
	}
}
