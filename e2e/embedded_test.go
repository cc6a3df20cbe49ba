//go:build unix

package e2e_test

import (
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"sync"
	"testing"

	"github.com/chromedp/chromedp"

	library "github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/admin"
	"github.com/slowdoor/slowdoor/history"
)

// An embedder is a program with a guard and a history of its own.
type embedder struct {
	t        *testing.T
	guard    *library.Guard
	recorder *history.Recorder
}

func newEmbedder(t *testing.T) embedder {
	store := library.NewMemoryStore(library.MemoryConfig{})
	recorder := must(history.Open(history.Config{Store: store}))
	e := embedder{t, must(library.New(library.Config{Store: store, OnEvent: recorder.Observe})), recorder}
	t.Cleanup(func() {
		e.guard.Close()
		recorder.Close()
		store.Close()
	})
	return e
}

func (e embedder) handler(cfg admin.Config) http.Handler {
	cfg.Guards, cfg.Log = []*library.Guard{e.guard}, slog.New(slog.DiscardHandler)
	h := must(admin.New(cfg))
	e.t.Cleanup(func() { h.Close() })
	return h
}

func atHome(user string) library.Login {
	return library.Login{User: user, IP: netip.MustParseAddr("198.51.100.1")}
}

func (e embedder) lock(user string) {
	for range 5 {
		must(e.guard.Record(e.t.Context(), atHome(user)))
	}
}

func (e embedder) wantMarasReason(want library.Reason) {
	e.t.Helper()
	if got := must(e.guard.Check(e.t.Context(), atHome("mara"))).Reason; got != want {
		e.t.Errorf("the reason for refusing mara is %q, want %q", got, want)
	}
}

func TestAnEmbeddedDashboard(t *testing.T) {
	const prefix, markup = "/staff/tools/logins", "<b>Ana</b>"
	b, e, mux := startBrowser(t), newEmbedder(t), http.NewServeMux()

	// The program's own session, in which one person at a time is signed in.
	var session sync.Map
	authorize := func(*http.Request) admin.Access {
		stored, _ := session.Load("")
		access, _ := stored.(admin.Access)
		return access
	}
	mount := func(cfg admin.Config) {
		cfg.Authorize = authorize
		h := e.handler(cfg)
		mux.HandleFunc(cfg.Prefix+"/", func(w http.ResponseWriter, r *http.Request) {
			if authorize(r).Role == admin.Nobody {
				http.Redirect(w, r, "/sign-in", http.StatusSeeOther)
				return
			}
			h.ServeHTTP(w, r)
		})
	}
	mount(admin.Config{Prefix: prefix, History: e.recorder, UnlockPages: map[*library.Guard]string{e.guard: "https://example.org/unlock"}})
	mount(admin.Config{Prefix: "/bare"})
	mux.HandleFunc("/sign-in", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "The app's own sign-in") })
	server := httptest.NewServer(mux)
	defer server.Close()
	b.forbidMischief(server.URL)

	session.Store("", admin.Access{Role: admin.Editor, Name: markup})
	e.lock("mara")
	b.open(server.URL + prefix)
	b.see(`<b>Ana</b>[\s\S]*5 failed[\s\S]*Locks\s+1\s`)
	b.seeNo("Sign out")
	b.portraits("overview")

	b.follow("Locks")
	e.lock("odo")
	b.see(`3 locked`) // by a refresh; the address is a suspect by now, so odo has two locks
	b.enter("q", "mara")
	b.press("Release")
	b.see("Released mara")
	e.wantMarasReason("")

	b.open(server.URL + prefix + "/block?who=mara")
	b.press("Block mara")
	b.see(`mara\s+Blocked for`)
	e.wantMarasReason(library.ReasonBlocked)
	b.follow("History")
	b.see(`Blocked mara[^\n]*\s+[^\n]*from <b>Ana</b> in the dashboard at 127.0.0.1`)
	b.portraits("history")

	session.Store("", admin.Access{Role: admin.Viewer, Name: "Vic"})
	for _, page := range []string{"locks?q=odo", "blocks", "block?who=odo", "user?name=mara", "user?ip=198.51.100.1", "user?name=odo&ip=198.51.100.1"} {
		b.open(server.URL + prefix + "/" + page)
		b.see(`Vic \(read-only\)`)
		const shown = `[...document.querySelectorAll("[name=do], a[href^='block?'], form[action=block]")].filter(e => e.checkVisibility()).map(e => e.outerHTML).join()`
		if got := must(chromedp.Run(b.ctx, chromedp.Evaluate[string](shown))); got != "" {
			t.Errorf("%s offers a viewer %s", page, got)
		}
	}
	b.portraits("viewer")

	b.open(server.URL + "/bare/")
	b.see(`Store\s+Healthy`)
	b.portraits("bare")
	session.Clear()
	b.see("The app's own sign-in")
}

func TestTheCommandsReachAnEmbeddedHandler(t *testing.T) {
	e := newEmbedder(t)
	server := httptest.NewServer(e.handler(admin.Config{History: e.recorder, Authorize: func(r *http.Request) admin.Access {
		if r.Header.Get("Authorization") == "Bearer "+adminToken {
			return admin.Access{Role: admin.Editor}
		}
		return admin.Access{}
	}}))
	defer server.Close()
	o := &operator{t: t, dir: t.TempDir(), env: []string{
		"SLOWDOOR_API_LISTEN=" + strings.TrimPrefix(server.URL, "http://"), "SLOWDOOR_ADMIN_TOKEN=" + adminToken, pathWithBinary(),
	}}

	e.lock("mara")
	o.run("slowdoor locks list", 0, `mara`)
	o.run("slowdoor why mara 198.51.100.1", 0, `is refused`)
	o.run("slowdoor locks release mara", 0, `released for mara`)
	e.wantMarasReason("")
	o.run("slowdoor block mara --for 1h", 0, `Blocked`)
	e.wantMarasReason(library.ReasonBlocked)
	o.run("slowdoor report", 0, `5 failed[\s\S]*Blocked mara`)
	o.run("SLOWDOOR_ADMIN_TOKEN=wrong-"+adminToken+" slowdoor locks list", 1, `is not the server's admin token`)
}
