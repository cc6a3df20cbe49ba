package demo

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/internal/gate"
	"github.com/slowdoor/slowdoor/internal/testkit/webtest"
)

// A visitor keeps cookies, as a browser does.
type visitor struct {
	*Demo
	t      *testing.T
	client http.Client
}

func visit(t *testing.T) *visitor {
	d, err := Listen(Options{Listen: anyPort, APIListen: anyPort, Log: slog.New(slog.DiscardHandler)})
	if err != nil {
		t.Fatal(err)
	}
	ctx, stop := context.WithCancel(context.Background())
	done := make(chan error)
	go func() { done <- d.Run(ctx) }()
	t.Cleanup(func() {
		stop()
		if err := <-done; err != nil {
			t.Error(err)
		}
	})
	jar, _ := cookiejar.New(nil) // it has no error without options
	return &visitor{d, t, http.Client{Jar: jar}}
}

func (v *visitor) do(method, path string, form url.Values) (status int, body string) {
	v.t.Helper()
	req, err := http.NewRequestWithContext(v.t.Context(), method, "http://"+v.ProxyAddress()+path, strings.NewReader(form.Encode()))
	if err != nil {
		v.t.Fatal(err)
	}
	req.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	resp, err := v.client.Do(req)
	if err != nil {
		v.t.Fatal(err)
	}
	defer resp.Body.Close()
	text, err := io.ReadAll(resp.Body)
	if err != nil {
		v.t.Fatal(err)
	}
	return resp.StatusCode, string(text)
}

func (v *visitor) signIn(password string, want int) {
	v.t.Helper()
	if got, _ := v.do(http.MethodPost, "/login", url.Values{"username": {User}, "password": {password}}); got != want {
		v.t.Fatalf("%q gets %d, want %d", password, got, want)
	}
}

func (v *visitor) see(text string) {
	v.t.Helper()
	if _, page := v.do(http.MethodGet, "/", nil); !strings.Contains(page, text) {
		v.t.Fatalf("%q is not in\n%s", text, page)
	}
}

func TestThePageSaysWhatWillHappenToABrowserThatHasSignedIn(t *testing.T) {
	v := visit(t)
	v.signIn(Password, http.StatusOK)
	for _, stage := range []struct {
		what  string
		tries int
	}{{"a known device", 10}, {"at a known address", 10}, {"a stranger", 5}} {
		for left := stage.tries; left > 0; left-- {
			v.see(fmt.Sprintf("This browser is %s. After %d more wrong password", stage.what, left))
			v.signIn(fmt.Sprint(stage.what, left), http.StatusUnauthorized)
		}
	}
	v.see("This browser is refused for ")
	v.signIn(Password, http.StatusTooManyRequests)
}

func TestTheAttackStartsAWave(t *testing.T) {
	v := visit(t)
	guard, ticks := v.App.Current().Top().Guards[gate.DefaultGuard].Guard, make(chan time.Time)
	go func() {
		defer close(ticks) // so that the rest plays without a pause
		ticks <- time.Now()
		// Within one merge, the staff's earlier logins would be set against the attack.
		if err := guard.Detect(t.Context()); err != nil {
			t.Error(err)
		}
	}()
	v.attack.play(t.Context(), ticks)
	v.see("This browser is a stranger, and there is a wave.")
	webtest.Eventually(t, "the signal", func() bool {
		signals, err := guard.ActiveSignals(t.Context())
		return err == nil && slices.ContainsFunc(signals, func(e slowdoor.Event) bool { return e.Kind == slowdoor.EventStuffingDetected })
	})
}

func TestTheDemoRefusesAUnixSocket(t *testing.T) {
	socket := "unix:" + t.TempDir() + "/demo.sock"
	for _, opts := range []Options{{Listen: socket}, {APIListen: socket}} {
		if _, err := Listen(opts); err == nil || !strings.Contains(err.Error(), "cannot open "+socket) {
			t.Errorf("with %+v: %v", opts, err)
		}
	}
}
