//go:build unix

package e2e_test

import (
	"strings"
	"testing"

	"github.com/slowdoor/slowdoor/internal/testkit/webtest"
)

func (r *replica) blocks(user, ip string) bool {
	return strings.Contains(r.call("POST /api/v0/check", `{"guard":"otp","user":"`+user+`","ip":"`+ip+`"}`).Body, `"blocked"`)
}

func TestABlockSurvivesACrash(t *testing.T) {
	site, dir := newSite(t), t.TempDir()
	r := site.start("--state-dir", dir)
	r.call("POST /api/v0/blocks", `{"user":"odo","expires_in":600}`)
	r.Kill()
	r = site.start("--state-dir", dir)
	if odo, mara := r.logIn("ODO", "192.0.2.1", "right"), r.logIn("mara", "192.0.2.1", "right"); odo.Status != 429 || mara.Status != 200 {
		t.Errorf("odo got %d and mara %d, want 429 and 200", odo.Status, mara.Status)
	}
}

func TestABlockHoldsOnEveryReplica(t *testing.T) {
	onValkeyAndPostgres(t, testABlockHoldsOnEveryReplica)
}

func testABlockHoldsOnEveryReplica(t *testing.T, store outage) {
	site := newSite(t)
	r := site.shared(store.url)
	r[0].call("POST /api/v0/blocks", `{"ip":"203.0.113.5-203.0.113.20","expires_in":600}`)
	r[0].call("POST /api/v0/blocks", `{"user":"odo","expires_in":600}`)
	webtest.Eventually(t, "the other replica has the blocks", func() bool { return r[1].blocks("mara", "203.0.113.20") && r[1].blocks("odo", "192.0.2.1") })

	r[0].Kill()
	r[0] = site.start("--store", patient(store.url))
	if !r[0].blocks("mara", "203.0.113.5") {
		t.Error("a restarted replica lacks the block")
	}
	r[1].call("DELETE /api/v0/blocks?user=odo", "")
	webtest.Eventually(t, "the block is lifted on the other replica", func() bool { return !r[0].blocks("odo", "192.0.2.1") })

	store.begin()
	r[1].Await(`msg=(store_failed)`)
	if login, list := r[1].logIn("mara", "203.0.113.9", "right"), r[1].call("GET /api/v0/blocks", ""); login.Status != 429 || list.Status != 503 {
		t.Errorf("in an outage the login got %d and the list %d, want 429 and 503", login.Status, list.Status)
	}
}
