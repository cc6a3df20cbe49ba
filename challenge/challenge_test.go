package challenge_test

import (
	"cmp"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/challenge"
)

func TestProofOfWork(t *testing.T) {
	// SHA-256 of "id.4097" starts with exactly 13 zero bits.
	for difficulty, want := range map[int]bool{13: true, 14: false} {
		if got, _ := (challenge.ProofOfWork{Difficulty: difficulty}).Verify(t.Context(), slowdoor.ChallengeAnswer{ID: "id", Text: "4097"}); got != want {
			t.Errorf("at %d bits: got %t", difficulty, got)
		}
	}
}

// The provider here follows the documented siteverify, and does what the token says.
func siteverify(t *testing.T) string {
	provider := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fail := func(status int, code string) {
			w.WriteHeader(status)
			fmt.Fprintf(w, `{"success":false,"error-codes":[%q]}`, code)
		}
		switch token := r.PostFormValue("response"); {
		case r.PostFormValue("secret") != "hunter2":
			fail(http.StatusBadRequest, "invalid-input-secret")
		case r.PostFormValue("remoteip") != "192.0.2.7" || cmp.Or(r.PostFormValue("sitekey"), "key") != "key":
			fail(http.StatusBadRequest, "bad-request")
		case token == "spent":
			fail(http.StatusOK, "timeout-or-duplicate")
		case token == "deleted":
			fail(http.StatusOK, "invalid-widget-id")
		case token == "unpaid":
			fmt.Fprint(w, `{"success":true,"score":0.9,"hostname":"app.example","error-codes":["Over free quota."]}`)
		case token == "down":
			http.Error(w, "<html>", http.StatusBadGateway)
		case token == "silent":
			<-r.Context().Done()
		default:
			fmt.Fprintf(w, `{"success":true,"hostname":%q}`, token)
		}
	}))
	t.Cleanup(provider.Close)
	return provider.URL
}

func TestCAPTCHAs(t *testing.T) {
	url := siteverify(t)
	for _, provider := range []string{"turnstile", "hcaptcha", "recaptcha"} {
		for _, c := range []struct {
			secret, token string
			solved        bool
			err           string
		}{
			{"hunter2", "app.example", true, ""},
			{"hunter2", "evil.example", false, ""},
			{"hunter2", "not-provided", provider == "hcaptcha", ""},
			{"hunter2", "deleted", false, "invalid-widget-id"},
			{"hunter2", "unpaid", false, "Over free quota"},
			{"hunter2", "spent", false, ""},
			{"hunter2", "", false, ""},
			{"hunter2", "down", false, "answered 502"},
			{"hunter2", "silent", false, "Timeout"},
			{"hunter3", "app.example", false, "invalid-input-secret"},
		} {
			cfg := challenge.CAPTCHAConfig{Provider: provider, SiteKey: "key", Secret: c.secret, Hostname: "app.example", VerifyURL: url, Timeout: time.Minute}
			if c.token == "silent" {
				cfg.Timeout = 20 * time.Millisecond
			}
			captcha, err := challenge.NewCAPTCHA(cfg)
			if err != nil {
				t.Fatal(err)
			}
			solved, err := captcha.Verify(t.Context(), slowdoor.ChallengeAnswer{ID: "id", Text: c.token, IP: netip.MustParseAddr("192.0.2.7")})
			if said := fmt.Sprint(err); solved != c.solved || (err == nil) != (c.err == "") || !strings.Contains(said, c.err) || strings.Contains(said, "hunter") {
				t.Errorf("%s, %+v: got %t, %v", provider, c, solved, err)
			}
		}
	}
}
