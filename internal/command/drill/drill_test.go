package drill_test

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/slowdoor/slowdoor/internal/command/demo"
	"github.com/slowdoor/slowdoor/internal/command/drill"
	"github.com/slowdoor/slowdoor/internal/testkit/webtest"
)

// run returns a P or an F for each line. The minute ends at once.
func run(t *testing.T, address string, minuteEnds func()) (results string, err error) {
	target, _ := url.Parse(address)
	err = drill.Run(t.Context(), drill.Options{
		URL: target, Wait: func(context.Context, time.Duration) { minuteEnds() },
		Report: func(l drill.Line) { results += map[bool]string{true: "P", false: "F"}[l.Passed] },
	})
	return results, err
}

func TestTheDemoPassesAndItsBareAppFails(t *testing.T) {
	var log webtest.Log
	d, err := demo.Listen(demo.Options{Listen: "127.0.0.1:0", APIListen: "127.0.0.1:0", Log: slog.New(slog.NewTextHandler(&log, nil))})
	if err != nil {
		t.Fatal(err)
	}
	var running sync.WaitGroup
	running.Go(func() { _ = d.Run(t.Context()) })
	t.Cleanup(running.Wait)

	bare := regexp.MustCompile(`upstream=(\S+)`).FindStringSubmatch(log.String())[1]
	for address, want := range map[string]string{"http://" + d.ProxyAddress(): "PPPPP", bare: "PFFFF"} {
		if got, err := run(t, address, func() {}); got != want || err != nil {
			t.Errorf("%s: got %s, %v; want %s", address, got, err, want)
		}
	}
}

func TestOtherLimiters(t *testing.T) {
	user := func(r *http.Request) string { return r.FormValue("who") }
	claimed := func(r *http.Request) string { return r.Header.Get("X-Forwarded-For") }
	peer := func(*http.Request) string { return "peer" }
	session := func(r *http.Request) string { return r.Header.Get("Cookie") }
	type limit struct {
		by   func(*http.Request) string
		most int64
	}
	for name, c := range map[string]struct {
		limits    []limit
		perMinute bool
		want      string
	}{
		"by address alone":        {[]limit{{peer, 5}}, false, "PPPPP"},
		"by name, for one minute": {[]limit{{user, 5}}, true, "PPFFF"},
		"by a claimed address":    {[]limit{{user, 5}, {claimed, 20}}, false, "PPPPF"},
		"in the session":          {[]limit{{session, 5}}, false, "PPFPF"},
	} {
		var (
			counts   sync.Map
			requests atomic.Int64
		)
		app := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if n := requests.Add(1); r.Method == http.MethodGet {
				w.Header().Set("Set-Cookie", fmt.Sprint("session=", n))
				fmt.Fprint(w, `<form action="in"><input type=hidden name=csrf value=t><input name=who><input type=password name=pw></form>`)
				return
			}
			if r.URL.Path != "/in" || r.FormValue("csrf") != "t" || !strings.HasPrefix(user(r), "drill-") || r.FormValue("pw") == "" {
				t.Errorf("got %s %v", r.URL, r.Form)
			}
			for _, l := range c.limits {
				if n, _ := counts.LoadOrStore(l.by(r), new(atomic.Int64)); n.(*atomic.Int64).Add(1) > l.most {
					w.WriteHeader(http.StatusTooManyRequests)
					return
				}
			}
		}))
		got, err := run(t, app.URL, func() {
			if c.perMinute {
				counts.Clear()
			}
		})
		app.Close()
		if got != c.want || err != nil || requests.Load() != drill.Requests+6 {
			t.Errorf("%s: got %s, %v, in %d requests", name, got, err, requests.Load())
		}
	}
}

func TestNothingGoesToAnotherHost(t *testing.T) {
	other := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the other host got a request") }))
	defer other.Close()
	app := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Path == "/form":
			fmt.Fprintf(w, `<form action=%q><input type=password name=pw></form>`, other.URL)
		case r.URL.Path == "/redirect" || r.Method == http.MethodPost:
			http.Redirect(w, r, other.URL, http.StatusTemporaryRedirect)
		}
	}))
	defer app.Close()
	for path, stops := range map[string]bool{"/form": true, "/redirect": true, "/": false} {
		if _, err := run(t, app.URL+path, func() {}); stops != strings.Contains(fmt.Sprint(err), "another host") {
			t.Errorf("%s: got %v", path, err)
		}
	}
}
