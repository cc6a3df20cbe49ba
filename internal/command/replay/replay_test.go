package replay_test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/internal/command/authlog"
	"github.com/slowdoor/slowdoor/internal/command/replay"
	"github.com/slowdoor/slowdoor/internal/command/trial"
	"github.com/slowdoor/slowdoor/internal/config"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func run(t testing.TB, log string, policies ...trial.Policy) *replay.Report {
	t.Helper()
	report, err := replay.Run(t.Context(), []authlog.Source{{Name: "log", Reader: strings.NewReader(log)}}, authlog.Options{Now: time.Now()}, policies)
	if err != nil {
		t.Fatal(err)
	}
	return report
}

func settings(yaml string) trial.Policy {
	return trial.Policy{Name: "own", Settings: must(config.Load(config.Input{YAML: []byte(yaml), Offline: true}))}
}

// realLog reads a file in the directory SLOWDOOR_TESTDATA: sshd-auth.log, from
// elastic/examples, or wordpress-access.log, from Rootly-AI-Labs/logs-dataset.
func realLog(t *testing.T, name string) string {
	dir := os.Getenv("SLOWDOOR_TESTDATA")
	if dir == "" {
		t.Skip("SLOWDOOR_TESTDATA is not set")
	}
	return string(must(os.ReadFile(filepath.Join(dir, name))))
}

// The log has 43 guesses at the empty name, which rules by user skip. The second
// figure is for when they are given a name, and is that of an independent model.
func TestARealSSHLog(t *testing.T) {
	log := realLog(t, "sshd-auth.log")
	named := "\ufeff" + strings.NewReplacer("nvalid user  from", "nvalid user none from", "\n", "\r\n").Replace(log)
	for preset, admitted := range map[string][2]int{"default": {679, 664}, "layered": {686, 671}, "gateway": {764, 764}, "per-address": {577, 577}} {
		for i, text := range []string{log, named} {
			got := run(t, text, must(trial.Preset(preset)))
			if got.Counts != (replay.Counts{Failures: 1124, Successes: 226, FailuresAdmitted: admitted[i], SuccessesRefused: 1}) ||
				got.Policies[0].Refused[0].Time.Format(time.Stamp) != "Mar 30 16:01:36" || got.NotUnderstood > 0 {
				t.Errorf("%s, form %d: got %+v, %+v", preset, i, got.Counts, got.Policies[0].Refused)
			}
		}
	}
}

func TestARealWebLog(t *testing.T) {
	got := run(t, realLog(t, "wordpress-access.log"), settings("limits: [{match: POST /xmlrpc.php, rate: 10/minute}]"))
	if limit := got.Policies[0].Limits[0]; limit.Requests != 1449+64 || got.NotUnderstood != 28 {
		t.Errorf("got %+v, %+v", limit, got.Stats)
	}
}

func TestAWebLogsLogins(t *testing.T) {
	var log strings.Builder
	line := func(user, request string, status int) {
		fmt.Fprintf(&log, "192.0.2.7 - %s [05/Mar/2030:14:07:00 +0000] \"%s HTTP/1.1\" %d 5 \"-\" \"-\"\n", user, request, status)
	}
	for range 25 {
		line("-", "GET /user/login", 200)
		line("-", "POST //user/login", 200)
		line("-", "POST /user/login", 502)
	}
	line("mara", "GET /api/v1/user", 401)
	line("-", "POST /user/login", 303)
	got := run(t, log.String(), settings("app: gitea\ndry_run: true"), must(trial.Preset("gateway")))
	for i, admitted := range []int{20, 10} {
		if want := (replay.Counts{Failures: 26, Successes: 1, FailuresAdmitted: admitted, SuccessesRefused: 1}); got.Policies[i].Counts != want {
			t.Errorf("%s: got %+v, want %+v", got.Policies[i].Name, got.Policies[i].Counts, want)
		}
	}
}

func TestALogThatTurnsOutToBeOutOfOrderIsCountedOnce(t *testing.T) {
	var days [2]string
	for day := range days {
		for minute := range 60 {
			days[day] += fmt.Sprintf("2030-03-0%d 14:%02d,mara,192.0.2.7,failure\n", day+1, minute)
		}
	}
	const heading = "time,user,ip,outcome\n"
	want, got := run(t, heading+days[0]+days[1], must(trial.Preset("default"))), run(t, heading+days[1]+days[0], must(trial.Preset("default")))
	if got.Counts != want.Counts || got.Failures != 120 || got.Lines != 121 || got.From != want.From || got.TopSources[0] != want.TopSources[0] {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestAWebLogs200IsASuccessOnlyWhereThatIsLikely(t *testing.T) {
	const own = "upstream: http://app.invalid\nlogins: [{match: POST /wp-login.php, user: 'form:log', success: "
	var log strings.Builder
	for _, request := range []string{`/wp-login.php HTTP/1.1" 200`, `/wp-login.php HTTP/1.1" 200`, `/wp-login.php HTTP/1.1" 302`, `/xmlrpc.php HTTP/1.1" 200`} {
		fmt.Fprintf(&log, "192.0.2.7 - - [05/Mar/2030:14:07:00 +0000] \"POST %s 5 \"-\" \"-\"\n", request)
	}
	for yaml, successes := range map[string]int{"app: wordpress": 1, own + "{status: [200], cookie: id}}]": 2, own + "{status: [200, 302]}}]": 3} {
		if got := run(t, log.String(), settings(yaml)).Counts; got.Successes != successes || got.Failures != 3-successes {
			t.Errorf("%s: got %+v", yaml, got)
		}
	}
}

func TestOwnLogKeepsGuardsDevicesAndRepeats(t *testing.T) {
	var log strings.Builder
	line := func(msg, fields string) {
		fmt.Fprintf(&log, `{"time":"2030-03-05T14:07:00Z","level":"INFO","msg":%q,%s,"user":"mara","ip":"192.0.2.7"}`+"\n", msg, fields)
	}
	for range 8 {
		line("login_failed", `"guard":"login","repeat":true`)
	}
	for range 8 {
		line("login_failed", `"guard":"login"`)
		line("login_failed", `"guard":"otp"`)
		line("login_refused", `"guard":"login"`)
	}
	line("login_succeeded", `"guard":"login","lane":"device"`)
	if got := run(t, log.String(), must(trial.Preset("default"))).Counts; got != (replay.Counts{Failures: 24, Successes: 1, FailuresAdmitted: 8 + 4 + 5}) {
		t.Errorf("got %+v", got)
	}
}

func TestSlowStuffingIsOneSignal(t *testing.T) {
	var log strings.Builder
	first := time.Date(2030, 3, 5, 0, 0, 0, 0, time.UTC)
	const gap, guesses = 5 * time.Second, 86_400 // five days
	for i := range guesses {
		fmt.Fprintf(&log, "%s host sshd[%d]: Failed password for invalid user u%d from %d.%d.%d.1 port 4 ssh2\n",
			first.Add(time.Duration(i)*gap).Format(time.RFC3339), i, i, 30+i>>16, i>>8&255, i&255)
	}
	report := run(t, log.String(), must(trial.Preset("default")))
	signals := report.Policies[0].Signals
	if report.Failures != guesses || len(signals) != 1 || signals[0].Kind != slowdoor.EventStuffingDetected || signals[0].Time.Sub(first) > 200*gap {
		t.Fatalf("got %+v, %+v", report.Counts, signals)
	}
	var text strings.Builder
	if report.WriteText(&text) != nil || !strings.Contains(text.String(), "Signals under default: 1\n") || !strings.Contains(text.String(), "makes strangers step up") {
		t.Errorf("got %s", &text)
	}
}

func TestNamesStayText(t *testing.T) {
	const row = "2030-03-05 14:07,\x1b[2J<script>\u202e,192.0.2.7,"
	report := run(t, "time,user,ip,outcome\n"+strings.Repeat(row+"failure\n", 9)+row+"success\n\x1b[2J,,,<script>", must(trial.Preset("default")))
	var text, page bytes.Buffer
	if report.WriteText(&text) != nil || report.WriteHTML(&page) != nil {
		t.Fatal("the report cannot be written")
	}
	if strings.ContainsAny(text.String()+page.String(), "\x1b\u202e") || strings.Contains(page.String(), "<script>") ||
		!strings.Contains(text.String(), `"\x1b[2J<script>\u202e" from 192.0.2.7   too many failures on this name from this address`) {
		t.Errorf("got %s\n%s", &text, &page)
	}
}

func BenchmarkSSHLog(b *testing.B) {
	for _, lines := range []int{100_000, 1_000_000} {
		var log strings.Builder
		for i := range lines {
			fmt.Fprintf(&log, "%s host sshd[%d]: Failed password for invalid user u%d from %d.%d.%d.1 port 4 ssh2\n",
				time.Unix(int64(i/10), 0).UTC().Format(time.Stamp), i, i, 30+i>>16, i>>8&255, i&255)
		}
		b.Run(fmt.Sprint(lines), func(b *testing.B) {
			for b.Loop() {
				run(b, log.String(), settings("max_keys: 100000"))
			}
		})
	}
}
