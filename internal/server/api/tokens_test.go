package api

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/slowdoor/slowdoor/internal/config"
)

const rightToken = "the-api-token-0123456789"

func withTokens(t *testing.T, test func(t *testing.T, try func(ctx context.Context, from, token string) error)) {
	synctest.Test(t, func(t *testing.T) {
		tokens := newTokens(config.Secrets{APIToken: rightToken, AdminToken: "the-admin-token-0123456789"})
		defer tokens.close()
		test(t, func(ctx context.Context, from, token string) error {
			r := httptest.NewRequestWithContext(ctx, http.MethodPost, "/", nil)
			r.RemoteAddr = from
			r.Header.Set(tokenHeader, token)
			return tokens.authorize(httptest.NewRecorder(), r, caller)
		})
	})
}

func TestWrongTokensAreSlowAndTheRightOneIsNot(t *testing.T) {
	withTokens(t, func(t *testing.T, try func(context.Context, string, string) error) {
		ctx, stop := context.WithTimeout(t.Context(), 10*time.Second)
		defer stop()
		var guesses atomic.Int64
		var guessers sync.WaitGroup
		for range 30 {
			guessers.Go(func() {
				for ctx.Err() == nil && errors.Is(try(ctx, "192.0.2.7:1", "guess"), errNoToken) {
					guesses.Add(1)
				}
			})
		}
		time.Sleep(5 * time.Second)
		start := time.Now()
		if err := try(ctx, "192.0.2.7:2", rightToken); err != nil || time.Since(start) > 0 {
			t.Errorf("the right token from the guesser's address: %v after %v", err, time.Since(start))
		}
		if guessers.Wait(); guesses.Load() < 300 || guesses.Load() > 360 {
			t.Errorf("30 connections got %d answers in 10 s", guesses.Load())
		}
	})
}

func TestAGuesserGainsNothingByHangingUp(t *testing.T) {
	withTokens(t, func(t *testing.T, try func(context.Context, string, string) error) {
		if err := try(t.Context(), "198.51.100.1:1", rightToken); err != nil {
			t.Fatal(err)
		}
		checked := 0
		for i := range 10_000 { // in ten seconds, each from another /64 of one network
			for _, from := range []string{fmt.Sprintf("[2001:db8:0:%x::1]:1", i), "198.51.100.1:1"} {
				ctx, hangUp := context.WithTimeout(t.Context(), time.Millisecond/2)
				if errors.Is(try(ctx, from, "guess"), errNoToken) && from[0] == '[' {
					checked++
				}
				<-ctx.Done()
				hangUp()
			}
		}
		if checked < triesPerSecond || checked > 11*triesPerSecond {
			t.Errorf("%d guesses were checked", checked)
		}
		start := time.Now()
		for _, from := range []string{"198.51.100.1:2", "203.0.113.9:1"} {
			if err := try(t.Context(), from, rightToken); err != nil || time.Since(start) > 0 {
				t.Errorf("the right token from %s: %v after %v", from, err, time.Since(start))
			}
		}
	})
}
