package web

import (
	"context"
	"time"
)

// PauseUntil holds an answer back until a time, or until ctx ends, so that its
// timing says nothing.
func PauseUntil(ctx context.Context, t time.Time) {
	if wait := time.Until(t); wait > 0 {
		select {
		case <-time.After(wait):
		case <-ctx.Done():
		}
	}
}
