package server_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/slowdoor/slowdoor/internal/server/api"
	"github.com/slowdoor/slowdoor/internal/testkit/webtest"
)

const (
	byAddress = `{"user":"mara@example.org","ip":"198.51.100.9"}`
	asMara    = `{"outcome":"success","account":"mara","email":"mara@example.org","device_name":"laptop"}`
)

func (f *fixture) account(query string) api.Account {
	f.t.Helper()
	return webtest.Decode[api.Account](f.t, f.api.Do("GET /api/v0/account?"+query, "", asAdmin))
}

func (f *fixture) administer(path, body string) webtest.Response {
	f.t.Helper()
	return f.api.Do("POST /api/v0/"+path, body, asAdmin)
}

// spend has a botnet use up a ceiling. The fields go into each login.
func (f *fixture) spend(fields string) {
	for i := range 10 {
		f.post("record", fmt.Sprintf(`{%s,"ip":"198.18.%d.1"}`, fields, i))
	}
}

// refusals has a line for each check that refuses.
func refusals(a api.Account) (lines []string) {
	for _, c := range a.Checks {
		if !c.Allowed {
			lines = append(lines, fmt.Sprint(c.Guard, " ", c.User, " ", c.Reason, " ", c.Rule, " ", c.Remedies))
		}
	}
	return lines
}

func wantRefusals(t *testing.T, a api.Account, want ...string) {
	t.Helper()
	if got := refusals(a); !slices.Equal(got, want) || a.Refused != (want != nil) {
		t.Errorf("the refusals are %q, want %q", got, want)
	}
}

func TestAnAccountIsRefusedUnderAnyNameAndAtAnyGuard(t *testing.T) {
	f := start(t, "guards: {otp: {preset: code}}", nil)
	f.post(f.begin(mara), asMara)
	wantRefusals(t, f.account("user=mara"))

	f.spend(`"user":"mara@example.org"`)
	f.spend(`"user":"mara@example.org","guard":"otp"`)
	wantRefusals(t, f.account("user=mara&ip=203.0.113.5"),
		"login mara@example.org locked user [trust unlock_link release]", "otp mara@example.org locked user [release]")
	wantRefusals(t, f.account("user=mara&ip=192.0.2.7"), "otp mara@example.org locked user [release]")

	// The guard for codes has learned no names of its own.
	for _, guard := range []string{"otp", "login"} {
		if got := f.administer("release", `{"user":"mara","guard":"`+guard+`"}`).Body; !strings.Contains(got, `"names":["mara","mara@example.org"]`) {
			t.Errorf("the release answers %s", got)
		}
	}
	wantRefusals(t, f.account("user=mara"))
}

func TestTheFirstRemedyLetsNobodyElseIn(t *testing.T) {
	f := start(t, "", nil)
	f.spend(`"user":"mara"`)
	wantRefusals(t, f.account("user=mara"), "login mara locked user [unlock_link release]")
	f.post("trust", `{"user":"mara","ip":"192.0.2.7","no_device":true}`)
	wantRefusals(t, f.account("user=mara&ip=192.0.2.7"))
	wantRefusals(t, f.account("user=mara&ip=198.18.200.1"), "login mara locked user [trust unlock_link release]")

	// To trust an address again would not end its demotion.
	for range 10 {
		f.post("record", mara)
	}
	wantRefusals(t, f.account("user=mara&ip=192.0.2.7"), "login mara locked user [unlock_link release]")
}

func TestATenantsUserIsFoundAsListsShowHer(t *testing.T) {
	f := start(t, "", nil)
	f.spend(`"realm":"acme","user":"tina"`)
	listed := f.account("user=acme/tina")
	if wantRefusals(t, listed, "login tina locked user [unlock_link release]"); listed.Realm != "acme" {
		t.Errorf("the realm is %q", listed.Realm)
	}
	if got, want := f.account("user=Tina").Others, []api.Other{{Realm: "acme", User: "Tina", RefusedAt: "login"}}; !slices.Equal(got, want) {
		t.Errorf("without the tenant, the others are %+v", got)
	}
	f.post("trust", `{"realm":"acme","user":"tina"}`)
	f.post("record", `{"user":"acme/tina"}`)
	if got := f.account("user=acme/tina"); got.Realm != "acme" {
		t.Errorf("a stranger's failure under the whole name hides her: %+v", got)
	}
}

func TestABlockCoversAnAccountsNames(t *testing.T) {
	f := start(t, "", nil)
	f.post(f.begin(mara), asMara)
	for _, typed := range []string{"mara", "Mara "} {
		f.want(f.administer("blocks", `{"user":"`+typed+`","expires_in":60}`), 200, `{"user":"`+typed+`","expires_in":60,"names":["`+typed+`","mara@example.org"]}`)
		f.want(f.post("attempts", byAddress), 429, `{"allowed":false,"reason":"blocked","retry_after":60}`)
		f.want(f.api.Do("DELETE /api/v0/blocks?user=mara@example.org", "", asAdmin), 200, `{"unblocked":true,"names":["`+typed+`","mara@example.org"]}`)
		wantRefusals(t, f.account("user=mara"))
	}
}

func TestABlockReachesANameThatIsLearnedLater(t *testing.T) {
	f := start(t, "", nil)
	f.administer("blocks", `{"user":"mara","expires_in":60}`)
	f.advance(20 * time.Second)
	f.want(f.post(f.begin(byAddress), asMara), 200, `{"settled":true,"locked":false,"retry_after":40,"blocked":true}`)
	f.want(f.post("attempts", byAddress), 429, `{"allowed":false,"reason":"blocked","retry_after":40}`)

	// Whoever only mentions that address is not that account.
	eve := webtest.Decode[answer](t, f.post(f.begin(`{"user":"eve"}`), `{"outcome":"success","account":"eve","email":"mara@example.org"}`))
	if a := f.account("user=eve"); eve.Device == "" || a.Refused || len(a.Names) != 1 || a.Email != "" {
		t.Errorf("eve gets %+v, and her account is %+v", eve, a)
	}
}

func TestForgettingSaysWhoseTrustHasGone(t *testing.T) {
	f := start(t, "guards: {admin: {}}", nil)
	f.post(f.begin(mara), asMara)
	f.want(f.post("forget", `{"user":"Mara"}`), 200, `{"forgotten":false,"alike":["mara"]}`)
	f.want(f.post("forget", `{"user":"mara","guard":"admin"}`), 200, `{"forgotten":false,"trusted_at_other_guards":["login"]}`)
	if link := webtest.Decode[api.UnlockLink](t, f.post("unlock-links", `{"user":"mara "}`)); !slices.Equal(link.Alike, []string{"mara"}) {
		t.Errorf("a link for another spelling offers %q", link.Alike)
	}
	f.want(f.post("forget", byAddress), 200, `{"forgotten":true,"names":["mara@example.org","mara"],"devices":1,"addresses":1}`)
}

func TestOneDeviceOrAddressIsRevoked(t *testing.T) {
	f := start(t, "", nil)
	f.post(f.begin(`{"user":"mara","ip":"2001:db8::1"}`), asMara)
	f.advance(time.Hour)
	f.post(f.begin(byAddress), `{"outcome":"success","device_name":"phone"}`)
	a := f.account("user=mara")
	if len(a.Devices) != 2 || a.Devices[0].LastUsed.Sub(a.Devices[1].LastUsed) != time.Hour || a.Addresses[1].IP != "2001:db8::/64" {
		t.Fatalf("the account is %+v", a)
	}
	for _, which := range []string{`"device_id":"` + a.Devices[1].ID + `"`, `"ip":"2001:db8::/64"`} {
		for _, want := range []int{200, 404} {
			if got := f.administer("revoke", `{"user":"mara",`+which+`}`); got.Status != want {
				t.Errorf("revoking %s gets %d %s, want %d", which, got.Status, got.Body, want)
			}
		}
	}
	if a = f.account("user=mara"); len(a.Devices) != 1 || a.Devices[0].Name != "phone" || len(a.Addresses) != 1 || a.Addresses[0].IP != "198.51.100.9" {
		t.Errorf("the account is left with %+v and %+v", a.Devices, a.Addresses)
	}
}

func TestBadQuestionsAboutAccountsAreExplained(t *testing.T) {
	f := start(t, "", nil)
	for says, got := range map[string]webtest.Response{
		"Name a user, an address":  f.api.Do("GET /api/v0/account", "", asAdmin),
		"over 1 KiB":               f.api.Do("GET /api/v0/account?user="+strings.Repeat("a", 2000), "", asAdmin),
		"either a device or an":    f.administer("revoke", `{"user":"mara"}`),
		"not an e-mail address":    f.post(f.begin(mara), `{"outcome":"success","email":"kofi"}`),
		"have at most 250 bytes e": f.post("trust", `{"user":"mara","account":"`+strings.Repeat("a", 300)+`"}`),
	} {
		if got.Status != 400 || !strings.Contains(got.Body, says) {
			t.Errorf("got %d %s, want %q", got.Status, got.Body, says)
		}
	}
}

func TestABotnetPushesOutNoneOfTheOwnersAttempts(t *testing.T) {
	f := start(t, "", nil)
	f.post(f.begin(mara), asMara)
	f.advance(time.Second)
	f.post(f.begin(`{"user":"mara@example.org","ip":"192.0.2.7"}`), failure)
	f.advance(time.Second)
	for i := range 200 {
		f.post("record", fmt.Sprintf(`{"user":"mara","ip":"198.18.%d.1"}`, i))
		f.post("attempts", fmt.Sprintf(`{"user":"mara@example.org","ip":"198.19.%d.1","max_wait_ms":0}`, i))
	}
	attempts := f.account("user=mara").Attempts
	if len(attempts) != 18 {
		t.Fatalf("there are %d attempts", len(attempts))
	}
	if typo, login := attempts[16], attempts[17]; typo.Outcome != "failed" || typo.User != "mara@example.org" || !typo.Own || login.Outcome != "succeeded" {
		t.Errorf("the oldest are %+v and %+v", typo, login)
	}
}

func TestAnotherGuardsTrustIsFoundUnderAllTheNames(t *testing.T) {
	f := start(t, "guards: {admin: {}}", nil)
	f.post(f.begin(mara), asMara)
	f.post("trust", `{"guard":"admin","user":"mara@example.org","ip":"203.0.113.5"}`)
	f.want(f.post("forget", mara), 200, `{"forgotten":true,"names":["mara","mara@example.org"],"devices":1,"addresses":1,"trusted_at_other_guards":["admin"]}`)
	f.want(f.administer("revoke", `{"guard":"admin","user":"mara","ip":"203.0.113.5"}`), 200, `{"revoked":true}`)
	f.want(f.post("forget", `{"guard":"admin","user":"mara"}`), 200, `{"forgotten":true,"names":["mara","mara@example.org"],"devices":1}`)
	if left := f.account("user=mara@example.org"); len(left.Devices)+len(left.Addresses) > 0 {
		t.Errorf("trust is left: %+v", left)
	}
}

func TestAnAdministratorsChangesLogNoSecret(t *testing.T) {
	f := start(t, "", nil)
	const secret = "Plum-Tractor-91!"
	for path, more := range map[string]string{"unlock-links": "", "forget": "", "release": "", "blocks": `,"expires_in":60`} {
		if got := f.administer(path, `{"user":"`+secret+`"`+more+`}`); got.Status != 200 {
			t.Errorf("%s gets %d %s", path, got.Status, got.Body)
		}
	}
	f.administer("release", `{"user":"`+secret+`"}`)
	if all := f.log.String() + f.api.Do("GET /api/v0/report", "", asAdmin).Body; strings.Contains(all, "Tractor") || !strings.Contains(all, "unblocked") {
		t.Errorf("the log and the report are:\n%s", all)
	}
}
