package api

import (
	"encoding/json"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/slowdoor/slowdoor/internal/app"
	"github.com/slowdoor/slowdoor/internal/config"
)

// replicas returns the APIs of two replicas that share a guard.
func replicas(t *testing.T) (here, there *API) {
	cfg, err := config.Load(config.Input{Flags: map[string]string{"store": "memory"}})
	if err != nil {
		t.Fatal(err)
	}
	a, err := app.Open(app.Options{Config: cfg, Secrets: config.RandomSecrets(), Log: slog.New(slog.DiscardHandler)})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		a.Stop()
		a.Close()
	})
	if err := a.Apply(cfg); err != nil {
		t.Fatal(err)
	}
	here, there = New(a), New(a)
	t.Cleanup(func() {
		here.Close()
		there.Close()
	})
	return here, there
}

// post returns the attempt in the answer, if there is one.
func (a *API) post(t *testing.T, path, body string) (attempt string) {
	w, r := httptest.NewRecorder(), httptest.NewRequest(http.MethodPost, "/api/v0/"+path, strings.NewReader(body))
	r.Header.Set(tokenHeader, a.app.Secrets.APIToken)
	a.ServeHTTP(w, r)
	var d Decision
	if err := json.Unmarshal(w.Body.Bytes(), &d); err != nil || w.Code != http.StatusOK {
		t.Errorf("%s: %d %s", path, w.Code, w.Body)
	}
	return d.Attempt
}

func TestAStoppingReplicaWaitsForItsOwnAttempts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const login, outcome = `{"user":"mara"}`, `{"outcome":"cancel"}`
		here, there := replicas(t)
		for range 3 {
			here.post(t, "attempts/"+there.post(t, "attempts", login), outcome)
		}
		own := here.post(t, "attempts", login)
		time.AfterFunc(time.Second, func() { here.post(t, "attempts/"+own, outcome) })

		began := time.Now()
		here.Drain(t.Context())
		if took := time.Since(began).Round(100 * time.Millisecond); took != time.Second {
			t.Errorf("it waited %v for an outcome that came after a second", took)
		}
		// The other never hears of its three.
		there.Drain(t.Context())
		if took := time.Since(began); took != settleGrace {
			t.Errorf("the other waited %v", took)
		}
	})
}
