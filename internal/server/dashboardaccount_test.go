package server_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/slowdoor/slowdoor/internal/testkit/webtest"
)

// An operator is signed in to a fixture's dashboard.
type operator struct {
	*fixture
	session string
}

func startOperator(t *testing.T, yaml string) operator {
	f := start(t, yaml, nil)
	return operator{f, f.signIn()}
}

func (o operator) show(page string) webtest.Response {
	return o.api.Do("GET /slowdoor/"+page, "", o.session)
}

// press posts a button's form to a page. The subject is a query string.
func (o operator) press(page, action, subject string, fields ...string) webtest.Response {
	return o.api.Do("POST /slowdoor/"+page, webtest.Form(append(fields, "do", action, "subject", subject)...), webtest.FormType, o.session)
}

func (o operator) wantAnswer(got webtest.Response, tone, words string) {
	o.t.Helper()
	status := 200
	if tone == "bad" {
		status = 400
	}
	if o.wantPage(got, status, words); !strings.Contains(got.Body, `class="notice `+tone+`" id="answer"`) {
		o.t.Errorf("the answer %q is not shown as %s", words, tone)
	}
}

func TestAnAccountsPageFindsALockOnItsAddress(t *testing.T) {
	o := startOperator(t, "guards: {otp: {preset: code}}")
	for i := range 20 {
		o.failAs(fmt.Sprint("colleague", i), "192.0.2.7", 1)
	}
	o.failAs("Ödo", "192.0.2.7", 2)

	const odo = "user?name=odo"
	got := o.show(odo)
	o.wantPage(got, 200, "Locked only at some addresses", "Too many failures from this address. The rule ip holds for 5:00",
		"Refused × 2 from 192.0.2.7 just now , as Ödo , suspect lane, rule ip")
	if strings.Contains(got.Body, `value="trust"`) || regexp.MustCompile(`href="user\?ip=[^"]*name=`).MatchString(got.Body) {
		t.Errorf("the page leads to trust in an attempt's address:\n%s", got.Body)
	}
	o.wantPage(o.show(odo+"&ip=192.0.2.8"), 200, "Nothing refuses this name from 192.0.2.8")
	o.wantPage(o.show(odo+"&ip=nowhere"), 200, "not an IP address", "Locked only at some addresses")
	o.wantPage(o.show(odo+"&realm=shop"), 200, "shop/odo Nothing refuses this name", "None is remembered")
	o.wantPage(o.show(odo+"&guard=none"), 404, "no such guard")
	o.wantPage(o.show("user?name=a%E2%80%AEb%FF"), 200, `"a\u202eb\xff"`)
	o.wantPage(o.show("user?name="+strings.Repeat("a", 1025)), 200, "at most 1,024 bytes")
	o.wantPage(o.show("user"), 200, "Why can't someone log in?")

	o.wantAnswer(o.press(odo, "release", "user=odo&ip=192.0.2.7"), "good", "entries of odo at 192.0.2.7 at the guard login")
	o.wantAnswer(o.press(odo, "release", "user=odo&ip=192.0.2.7"), "warn", "Nothing has changed")
	o.wantPage(o.show(odo), 200, "Nothing refuses this name")
}

func TestAnAccountsPageSeesATenantsBlock(t *testing.T) {
	o := startOperator(t, "")
	o.api.Do("POST /api/v0/blocks", `{"realm":"acme","user":"tina","expires_in":90}`, asAdmin)
	o.wantPage(o.show("user?name=tina"), 200, "refused in the tenant acme")
	o.wantPage(o.show("user?name=acme/tina"), 200, "Refused by a block There is a block on acme/tina , for 1:30 more")
}

func TestActionsSayWhatTheyChanged(t *testing.T) {
	o := startOperator(t, "guards: {otp: {preset: code}}")
	o.api.Do("POST /api/v0/trust", `{"user":"odo","ip":"192.0.2.7"}`, asAdmin)
	for _, c := range []struct{ action, subject, tone, words string }{
		{"trust", "user=odo&ip=192.0.2.8", "good", "192.0.2.8 is now a known address of odo"},
		{"trust", "user=odo&ip=192.0.2.8", "warn", "was already a known address"},
		{"trust", "user=odo&ip=192.0.2.9&guard=otp", "warn", "Nothing has changed"},
		{"trust", "user=odo", "bad", "not an IP address"},
		{"revoke", "user=odo&ip=192.0.2.8", "good", "Revoked the address 192.0.2.8 of odo"},
		{"revoke", "user=odo&ip=192.0.2.8", "warn", "Nothing has changed"},
		{"revoke", "user=odo&device=00000000", "warn", "Nothing has changed"},
		{"unlock-link", "user=odo&guard=otp", "bad", "no device lane"},
		{"forget", "user=odo&guard=otp", "good", "Forgot 1 device and 1 address of odo, at login"},
		{"forget", "user=odo", "warn", "Nothing has changed"},
		{"forget", "", "bad", "names no user"},
		{"release", "%zz", "bad", "names no user"},
		{"release", "user=odo&site=gone", "bad", "no site named"},
		{"release-entry", "entry=gone&row=odo&rule=user", "warn", "no longer held anything against odo"},
		{"lift", "user=odo", "warn", "no longer a block on odo"},
		{"block", "user=odo", "bad", "no such action"},
	} {
		o.wantAnswer(o.press("user?name=kofi", c.action, c.subject), c.tone, c.words)
	}

	token := regexp.MustCompile(`id="secret" readonly value="(.+?)"`).FindStringSubmatch(o.press("user", "unlock-link", "user=odo").Body)[1]
	if got := o.api.Do("POST /api/v0/unlock", `{"token":"`+token+`"}`, asApp); got.Status != 200 || strings.Contains(o.log.String(), token) {
		t.Errorf("the unlock token gets %d %s, and the log is:\n%s", got.Status, got.Body, &o.log)
	}
	for _, line := range []string{"revoked guard=login user=odo ip=192.0.2.8", "forgotten guard=login user=odo", "unlock_link_made guard=login user=odo"} {
		if !strings.Contains(o.log.String(), line) {
			t.Errorf("the log lacks %q", line)
		}
	}

	o.reload("guards: {login: {enabled: false}}")
	o.wantAnswer(o.press("user", "forget", "user=odo"), "warn", "turned off")
}

func TestMakingABlock(t *testing.T) {
	o := startOperator(t, "")
	for typed, words := range map[string]string{
		"2001:db8::1":            "Or block 2001:db8::/64 instead",
		"192.0.2.1-192.0.2.9":    "the 9 addresses",
		"::/0":                   "over a billion addresses",
		"192.0.2.300":            "not an address or a network",
		"nobody":                 "Check the spelling",
		"(hidden:3fa9c2d1)":      "type the name itself",
		"odo 192.0.2.1":          "Name either a user",
		strings.Repeat("a", 300): "at most 256 bytes",
	} {
		o.wantPage(o.show("block?"+webtest.Form("who", typed)), 200, words)
	}
	for _, length := range []string{"", "-1h", "9000h"} {
		o.wantAnswer(o.press("blocks", "block", "user=odo", "for", length), "bad", "between a second and 366 days")
	}
	o.wantPage(o.show("blocks"), 200, "Nobody is blocked")

	// A form keeps every byte of a name.
	const odd = "user=a%0Ab%FF"
	o.wantAnswer(o.press("blocks", "block", odd, "for", "1h"), "good", `Blocked "a\nb\xff" for 1 hour.`)
	o.wantPage(o.show("block?name=a%0Ab%FF"), 200, `Block "a\nb\xff"`)
	o.wantAnswer(o.press("blocks", "lift", odd), "good", "Lifted the block")
	o.press("blocks", "block", "ip=192.0.2.1", "for", "1h")
	o.wantPage(o.show("block?ip=192.0.2.1"), 200, "replaces a block that has 1:00:00 left")
}

func TestTheSearchBoxLeadsToThePageForWhatWasTyped(t *testing.T) {
	o := startOperator(t, "")
	for typed, want := range map[string]string{
		" John Smith ":            "user?name=John+Smith",
		"acme/tina":               "user?name=acme%2Ftina",
		"Mara <mara@example.org>": "user?name=mara%40example.org",
		"mara|192.0.2.7":          "user?ip=192.0.2.7&name=mara",
		"[::ffff:192.0.2.7]:443":  "user?ip=192.0.2.7",
		"192.0.2.0/24":            "locks?q=192.0.2.0%2F24",
		"192.0.2.1-192.0.2.9":     "block?ip=192.0.2.1-192.0.2.9",
		"(hidden:3fa9c2d1)":       "locks?all=1&q=%28hidden%3A3fa9c2d1%29",
		"//example.org":           "user?name=%2F%2Fexample.org",
		"":                        "user",
	} {
		if got := o.show("find?" + webtest.Form("who", typed)).Header.Get("Location"); got != want {
			t.Errorf("%q leads to %s, want %s", typed, got, want)
		}
	}
}

func TestRulesAreExplainedByTheirFields(t *testing.T) {
	o := startOperator(t, `guards: {login: {rules: {user_ip: {max_failures: 7, window: 2h, lock: 45s, max_lock: 45s},
  mine: {by: subnet, lanes: [known], free: 4, wait: 30s, drain: 1h, on_limit: demote, dry_run: true}}}}`)
	o.wantPage(o.show("locks"), 200,
		"After 7 in 2 hours it refuses further attempts for 45 seconds. A success clears the count.",
		"The rule mine Counts failures from one subnet, on any name, in the known lane. It forgives one every hour. At 4 it sends further "+
			"attempts to their next lane for 30 seconds, and twice as long for each further failure, up to 1 hour. It is in a dry run")
}
