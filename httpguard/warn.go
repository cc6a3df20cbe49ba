package httpguard

import (
	"log/slog"
	"net/http"
	"sync"
	"sync/atomic"
	"time"
)

// A throttle lets one kind of warning through to slog at most once a minute.
type throttle struct{ last atomic.Int64 }

// Keys and logins are plain values with no state, so the throttles are the package's.
var (
	noUser, unreportedError, deviceFromScript throttle

	// missingHeaders has a *throttle for each name that has been given to ByHeader.
	missingHeaders sync.Map
)

func (t *throttle) warn(r *http.Request, message string) {
	last, now := t.last.Load(), time.Now().UnixMilli()
	if max(now-last, last-now) >= time.Minute.Milliseconds() && t.last.CompareAndSwap(last, now) {
		// The route's pattern is the app's own text, while a path may hold a secret.
		slog.WarnContext(r.Context(), "slowdoor: warning", "message", message, "route", r.Pattern)
	}
}
