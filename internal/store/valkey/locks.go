package valkey

import (
	"context"
	"hash/maphash"
	"slices"

	"github.com/slowdoor/slowdoor/internal/store"
)

const stripeCount = 1024

// writeLocks are striped locks that let only one of this process's updates write a
// group of keys at a time. Without them, all but one would lose each swap and try
// again, and a busy subnet would get slower the more callers it had. They are only
// for speed: the swap is what makes updates exact.
type writeLocks struct {
	seed maphash.Seed

	// The locks are taken in this order, which has the subnets' before the users'.
	// So nobody holds a user's lock while waiting for a busy subnet's.
	locks [2 * stripeCount]chan struct{}
}

func (w *writeLocks) init() {
	w.seed = maphash.MakeSeed()
	for i := range w.locks {
		w.locks[i] = make(chan struct{}, 1)
	}
}

// stripes relocks the locks that the changed cells need, in order.
func (w *writeLocks) stripes(cells []store.Cell) []int {
	var stripes []int
	for i := range cells {
		if !cells[i].Changed {
			continue
		}
		g := groupOf(&cells[i].Key)
		stripe := int(maphash.Bytes(w.seed, g.subject[:]) % stripeCount)
		if g.isUser {
			stripe += stripeCount
		}
		stripes = append(stripes, stripe)
	}
	slices.Sort(stripes)
	return slices.Compact(stripes)
}

// take takes the locks, or none, and reports whether it had to wait.
func (w *writeLocks) take(ctx context.Context, stripes []int) (waited bool, err error) {
	for i, stripe := range stripes {
		select {
		case w.locks[stripe] <- struct{}{}:
			continue
		default:
			waited = true
		}
		select {
		case w.locks[stripe] <- struct{}{}:
		case <-ctx.Done():
			w.release(stripes[:i])
			return true, context.Cause(ctx)
		}
	}
	return waited, nil
}

func (w *writeLocks) release(stripes []int) {
	for _, stripe := range stripes {
		<-w.locks[stripe]
	}
}
