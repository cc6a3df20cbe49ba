// Package pause holds an answer back, so that its timing says nothing.
package pause

import (
	"context"
	"time"
)

// Until returns at a time, or when ctx ends.
func Until(ctx context.Context, t time.Time) {
	if wait := time.Until(t); wait > 0 {
		select {
		case <-time.After(wait):
		case <-ctx.Done():
		}
	}
}
