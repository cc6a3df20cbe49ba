package slowdoor_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"runtime"
	"strings"
	"testing"
	"time"
	"weak"

	"github.com/google/go-cmp/cmp"

	"github.com/slowdoor/slowdoor"
)

type traceKey struct{}

func traced(trace string) context.Context {
	return context.WithValue(context.Background(), traceKey{}, trace)
}

func TestAnEventHasTheContextOfItsCall(t *testing.T) {
	var got []string
	onEvent := func(e slowdoor.Event) { got = append(got, fmt.Sprint(e.Kind, " ", e.Context().Value(traceKey{}))) }
	policy := slowdoor.DefaultPolicy()
	policy.Rule("user_ip").MaxFailures = 1
	g := newGuard(t, slowdoor.Config{Policy: policy, OnEvent: onEvent})
	limiter := must(slowdoor.NewLimiter(slowdoor.LimitConfig{Rate: slowdoor.Rate{Count: 1, Per: time.Hour}, OnEvent: onEvent}))
	defer limiter.Close()

	hungUp, hangUp := context.WithCancel(traced("fail"))
	hangUp()
	must(must(g.Begin(traced("first begin"), mara)).Fail(hungUp))
	_, _ = g.Begin(traced("second begin"), mara)
	must(g.Release(traced("release"), mara))
	must(g.Trust(traced("trust"), mara))
	must(g.Unlock(traced("unlock"), must(g.UnlockToken(traced("token"), mara)), mara))
	_ = g.Forget(traced("forget"), mara)
	must(limiter.Take(traced("first take"), "a", 1))
	must(limiter.Take(traced("second take"), "a", 1))
	must(slowdoor.TakeAll(traced("take all"), slowdoor.Charge{Limiter: limiter, Key: "a", Cost: 1}, slowdoor.Charge{Limiter: limiter, Key: "b", Cost: 1}))
	onEvent(slowdoor.Event{Kind: slowdoor.EventStoreFailed})

	want := []string{
		"login_failed fail", "locked fail", "login_refused second begin", "released release", "trusted trust", "unlock_link_used unlock",
		"forgotten forget", "request_refused second take", "request_refused take all", "store_failed <nil>",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestAnEventDoesNotShowItsContext(t *testing.T) {
	e := slowdoor.Event{Kind: slowdoor.EventLoginFailed}.WithContext(traced("hunter2"))
	shown := bytes.NewBuffer(must(json.Marshal(e)))
	fmt.Fprintf(shown, "%v %+v", e, e)
	slog.New(slog.NewJSONHandler(shown, nil)).Info("event", "e", e)
	if strings.Contains(shown.String(), "hunter2") {
		t.Error(shown)
	}
}

func TestTheGuardKeepsNoContext(t *testing.T) {
	g := newGuard(t, slowdoor.Config{OnEvent: func(slowdoor.Event) {}, Signals: &slowdoor.Signals{}})
	request := new([64]byte)
	kept, ctx := weak.Make(request), context.WithValue(t.Context(), traceKey{}, request)
	attempt := must(g.Begin(ctx, mara))
	must(attempt.Fail(ctx))
	runtime.GC() // only once, since a second collection would empty the pool of decisions
	if kept.Value() != nil {
		t.Error("the context is still in memory")
	}
	runtime.KeepAlive(attempt)
}
