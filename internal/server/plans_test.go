package server_test

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/slowdoor/slowdoor/internal/testkit/webtest"
)

const planLimits = `limits:
  - {name: api, match: GET /api, rate: 60/minute}
  - {name: quota, rate: 100/month, key: user, zone: Europe/Berlin}
`

type limitAnswer struct {
	Allowed          bool
	Name             string
	Limit, Remaining int
	Reset            int64
}

func (f *fixture) wantLimit(path, body string, status int, want limitAnswer) webtest.Response {
	f.t.Helper()
	answer := f.post(path, body)
	if got := webtest.Decode[limitAnswer](f.t, answer); answer.Status != status || got != want {
		f.t.Errorf("%s with %s: got %d %+v, want %d %+v", path, body, answer.Status, got, status, want)
	}
	return answer
}

func TestAPlanOverHTTP(t *testing.T) {
	f := start(t, planLimits, nil)
	// The clock stands on 17 March 2030, and Berlin's clocks go forward before the month ends.
	april := time.Date(2030, time.March, 31, 22, 0, 0, 0, time.UTC).Unix()
	left := april - 1_900_000_000

	spent := f.wantLimit("limits/quota", `{"key":"acme","cost":100}`, 200, limitAnswer{true, "", 100, 0, left})
	if got := spent.Header.Get("X-RateLimit-Reset"); got != fmt.Sprint(april) {
		t.Errorf("X-RateLimit-Reset is %s, want %d", got, april)
	}
	f.wantLimit("limits/quota", `{"key":"acme","cost":10,"rate":"110/month"}`, 200, limitAnswer{true, "", 110, 0, left})
	f.wantLimit("limits/quota", `{"key":"acme","rate":"110/month"}`, 429, limitAnswer{false, "", 110, 0, left})
	f.want(f.post("limits/quota/refund", `{"key":"acme","cost":30}`), 200, `{"refunded":30}`)
	f.want(f.post("limits/quota/refund", `{"key":"acme","cost":1000}`), 200, `{"refunded":80}`)
	f.want(f.post("limits/quota/refund", `{"key":"nobody"}`), 200, `{"refunded":0}`)

	const both = `{"charges":[{"limit":"api","key":"acme"},{"limit":"quota","key":"acme","cost":%d}]%s}`
	f.wantLimit("limits", fmt.Sprintf(both, 95, `,"peek":true`), 200, limitAnswer{true, "api", 60, 60, 0})
	f.wantLimit("limits", fmt.Sprintf(both, 95, ""), 200, limitAnswer{true, "quota", 100, 5, left})
	f.wantLimit("limits", fmt.Sprintf(both, 6, ""), 429, limitAnswer{false, "quota", 100, 5, left})
	f.wantLimit("limits/api", `{"key":"acme"}`, 200, limitAnswer{true, "", 60, 58, 60})

	f.advance(time.Duration(left)*time.Second - time.Millisecond)
	f.wantLimit("limits/quota", `{"key":"acme","cost":6}`, 429, limitAnswer{false, "", 100, 5, 1})
	f.advance(time.Millisecond)
	f.wantLimit("limits/quota", `{"key":"acme","cost":6}`, 200, limitAnswer{true, "", 100, 94, 30 * 24 * 3600})
}

func TestABadChargeSaysWhatIsAcceptedAndTakesNothing(t *testing.T) {
	f := start(t, planLimits, nil)
	const good = `{"limit":"api","key":"acme"}`
	for _, tt := range []struct{ path, body, want string }{
		{"limits/api", `{"key":"acme","rate":"fast"}`, "such as 5/minute"},
		{"limits/api", `{"key":"acme","rate":600}`, "such as 5/minute"},
		{"limits/api", `{"key":"acme","rate":""}`, "such as 5/minute"},
		{"limits/api", `{"key":"acme","rate":"5/2 months"}`, "day and month"},
		{"limits/api", `{"key":"acme","rate":"0/minute"}`, "a count of 1 or more"},
		{"limits/api", `{"key":"acme","rate":"2000000000/month"}`, "the most for that span is 1000000000"},
		{"limits/api", `{"key":"acme","rate":"` + strings.Repeat("9", 5000) + `/s"}`, "such as 5/minute"},
		{"limits/api/refund", `{"key":"acme","cost":0}`, "less than 1"},
		{"limits", `{"charges":[]}`, "from 1 to 32"},
		{"limits", `{"charges":[` + strings.Repeat(good+",", 32) + good + `]}`, "from 1 to 32"},
		{"limits", `{"charges":"api"}`, "a list of objects"},
		{"limits", `{"charges":[` + good + `,` + good + `]}`, "the sum of their costs"},
		{"limits", `{"charges":[` + good + `,{"limit":"quota","cost":"5"}]}`, "charges.cost must be"},
		{"limits", `{"charges":[` + good + `,{"name":"quota"}]}`, "each with limit, key, cost, rate"},
		{"limits", `{"charges":[` + good + `,{"limit":"quota","rate":"soon"}]}`, "such as 5/minute"},
		{"limits", `{"charges":[` + good + `,{"limit":"quota","cost":101}]}`, "from 1 to 100"},
	} {
		if got := f.post(tt.path, tt.body); got.Status != 400 || !strings.Contains(got.Body, tt.want) || len(got.Body) > 400 {
			t.Errorf("%.80s got %d %.500s, want a 400 with %q", tt.body, got.Status, got.Body, tt.want)
		}
	}
	if got := f.post("limits", `{"charges":[`+good+`,{"limit":"none"}]}`); got.Status != 404 {
		t.Errorf("an unknown limit got %d", got.Status)
	}
	f.wantLimit("limits/api", `{"key":"acme"}`, 200, limitAnswer{true, "", 60, 59, 60})
}

func TestAnAdministratorsRateHoldsUntilItIsChangedBack(t *testing.T) {
	settings := planLimits + "state_dir: " + t.TempDir() + "\n"
	f := start(t, settings, echo)
	const route = " /api/v0/limits/api/rate"
	if got := f.api.Do("PUT"+route, `{"rate":"5/minute"}`, asApp).Status; got != 403 {
		t.Errorf("an app's token got %d", got)
	}
	for _, body := range []string{`{}`, `{"rate":null}`, `{"rate":"0/minute"}`, `{"rate":5}`} {
		if got := f.api.Do("PUT"+route, body, asAdmin); got.Status != 400 || !strings.Contains(got.Body, "5/minute") {
			t.Errorf("%s got %d %s", body, got.Status, got.Body)
		}
	}
	f.want(f.api.Do("PUT"+route, `{"rate":"5 per minute"}`, asAdmin), 200, `{"name":"api","rate":"5/minute","configured":"60/minute"}`)
	if got := f.passes("GET /api"); got != 5 {
		t.Errorf("%d passed under the new rate", got)
	}
	f.wantLimit("limits/api", `{"key":"acme","rate":"600/minute"}`, 200, limitAnswer{true, "", 600, 599, 60})

	f.reload(strings.Replace(settings, "60/minute", "70/minute", 1))
	if log := f.log.String(); !strings.Contains(log, "msg=rate_changed limit=api rate=5/minute") || !strings.Contains(log, "runs at 5/minute, which an administrator has set, and not at the 70/minute") {
		t.Errorf("the log is:\n%.3000s", log)
	}
	f.stop()

	f = start(t, settings, echo)
	f.want(f.api.Do("GET /api/v0/rates", "", asAdmin), 200,
		`{"limits":[{"name":"api","rate":"5/minute","configured":"60/minute"},{"name":"quota","rate":"100/month","configured":"100/month"}]}`)
	f.want(f.api.Do("DELETE"+route, "", asAdmin), 200, `{"name":"api","rate":"60/minute","configured":"60/minute"}`)
	if got := f.passes("GET /api"); got != 55 {
		t.Errorf("%d passed after the rate was changed back", got)
	}
	if report := f.api.Do("GET /api/v0/report", "", asAdmin).Body; !strings.Contains(report, `"rate_changed"`) || !strings.Contains(report, `"rate_restored"`) {
		t.Errorf("the report is %s", report)
	}
}

// testdata/plans-v1 is what a server once stored, and every later version has to honour it. So
// never change it. There acme had used 40 of its month, and the limit api was set to 5/minute.
func TestPlansOfVersion1StillHold(t *testing.T) {
	dir := t.TempDir()
	if err := os.CopyFS(dir, os.DirFS("testdata/plans-v1")); err != nil {
		t.Fatal(err)
	}
	f := start(t, planLimits+"state_dir: "+dir+"\n", nil)
	f.wantLimit("limits/quota", `{"key":"acme"}`, 200, limitAnswer{true, "", 100, 59, 1_224_800})
	f.wantLimit("limits/api", `{"key":"acme"}`, 200, limitAnswer{true, "", 5, 4, 60})
}

func TestPreflightsAtTheProxy(t *testing.T) {
	f := start(t, behindProxy+`limits:
  - {match: "* /keyed", rate: 5/minute, key: "header:Authorization"}
  - {match: "* /all", rate: 5/minute, key: global}`, echo)
	preflight := func(path string, headers ...string) int {
		return f.passes("OPTIONS "+path, append(headers, "Origin: https://app.example", "Access-Control-Request-Method: GET")...)
	}
	const key = "Authorization: Bearer k1"
	got := fmt.Sprint(
		preflight("/keyed", fromBot(1)), preflight("/keyed", fromBot(2)), preflight("/keyed", fromBot(1), key), preflight("/keyed", fromBot(2), key),
		f.passes("GET /keyed", key), preflight("/all", fromBot(1)), preflight("/all", fromBot(2)), f.passes("GET /all"),
	)
	if want := "5 5 5 0 5 5 0 5"; got != want {
		t.Errorf("%s passed, want %s", got, want)
	}
}
