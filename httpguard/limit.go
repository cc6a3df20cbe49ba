package httpguard

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/internal/web"
)

// Limit returns middleware that counts each request against a limiter:
//
//	handler = httpguard.Limit(slowdoor.MustLimiter("600/minute"), httpguard.ByIP(nil))(handler)
//
// A request over the limit gets 429, as a page, plain text for git, or JSON. All get
// X-RateLimit-Limit, X-RateLimit-Remaining and X-RateLimit-Reset, which is a Unix time.
//
// A key's CORS preflights have a budget of their own, of the same size. They carry no
// credentials, so those that have no key are told apart by their address. Those get
// the count of the limiter's own rate, over at most a minute.
func Limit(limiter *slowdoor.Limiter, key Key) func(http.Handler) http.Handler {
	return LimitAll(Budget{Limiter: limiter, Key: key})
}

// A Budget is one of the limits on a request.
type Budget struct {
	// Limiter and Key are required.
	Limiter *slowdoor.Limiter
	Key     Key

	// Cost defaults to 1 for every request. Zero exempts a request, and a cost
	// that could never fit is answered with 400.
	Cost func(*http.Request) int

	// Rate gives a request a rate of its own, such as its customer's plan. The zero
	// Rate stands for the limiter's, and a bad one is logged and answered with 500.
	Rate func(*http.Request) slowdoor.Rate

	// Status is that of a refusal. The default is 429.
	Status int
}

// LimitAll is [Limit] for several budgets. A request that one of them refuses
// uses up none, and is told the longest wait.
func LimitAll(budgets ...Budget) func(http.Handler) http.Handler {
	return func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r = admit(w, r, budgets); r != nil {
				next.ServeHTTP(w, r)
			}
		})
	}
}

// charge fills in what a request costs one budget.
func (b *Budget) charge(c *slowdoor.Charge, r *http.Request) {
	if c.Limiter, c.Cost = b.Limiter, 1; b.Cost != nil {
		c.Cost = b.Cost(r)
	}
	if c.Cost == 0 {
		return
	}
	if c.Key = b.Key(r); b.Rate != nil {
		c.Rate = b.Rate(r)
	}
}

// admit returns the request to pass on, or nil if it has been answered.
func admit(w http.ResponseWriter, r *http.Request, budgets []Budget) *http.Request {
	charges, isPreflight := make([]slowdoor.Charge, 0, 2), web.IsPreflight(r)
	for i := range budgets {
		charges = append(charges, slowdoor.Charge{})
		c := &charges[len(charges)-1]
		if isPreflight {
			budgets[i].chargePreflight(c, r)
		} else {
			budgets[i].charge(c, r)
		}
		if c.Cost == 0 {
			charges = charges[:len(charges)-1]
		}
	}
	d, err := slowdoor.TakeAll(r.Context(), charges...)
	switch {
	case errors.Is(err, slowdoor.ErrCost):
		web.WriteDetail(w, http.StatusBadRequest, "This request costs more than the limit can ever allow.")
		return nil
	case err != nil && isBadRate(err):
		slog.ErrorContext(r.Context(), "slowdoor: a Budget's Rate is not valid", "error", err)
		web.WriteDetail(w, http.StatusInternalServerError, "The rate limit for this request is not set up properly.")
		return nil
	case err != nil:
		web.RefuseRequest(w, r, http.StatusTooManyRequests, time.Second) // the limiter has reported it
		return nil
	case d.Limiter == nil:
		return r
	}

	if !d.Allowed || !outerIsTighter(w, d.Remaining) {
		web.SetBudget(w, d.Limit, d.Remaining, d.ResetAt())
	}
	if d.Allowed && d.Delay == 0 {
		return r
	}
	wait := d.RetryAfter
	if d.Allowed {
		if r, err = hold(r, d); err == nil {
			return r
		}
		wait = d.Delay
	}
	b := budgets[slices.IndexFunc(budgets, func(b Budget) bool { return b.Limiter == d.Limiter })]
	web.RefuseRequest(w, r, cmp.Or(b.Status, http.StatusTooManyRequests), wait)
	return nil
}

func isBadRate(err error) bool {
	_, ok := errors.AsType[*slowdoor.ConfigError](err)
	return ok
}

// outerIsTighter reports whether earlier middleware has already set the rate limit
// headers, for a limit with fewer requests remaining.
func outerIsTighter(w http.ResponseWriter, remaining int) bool {
	outer := w.Header()[web.RemainingHeader]
	if len(outer) == 0 {
		return false
	}
	told, err := strconv.Atoi(outer[0])
	return err == nil && told < remaining
}

// maxHeldBody is the largest body that is read during a delay. If a body is larger or
// chunked, a client's leaving shows only once the delay is over.
const maxHeldBody = 64 << 10

// hold waits out a leaky bucket's delay, unless the client leaves.
func hold(r *http.Request, d slowdoor.Decision) (*http.Request, error) {
	if r.ContentLength <= 0 || r.ContentLength > maxHeldBody {
		return r, d.Wait(r.Context())
	}
	// net/http notices that a client has left only once the body has been read.
	var (
		body    []byte
		readErr error
		reading sync.WaitGroup
	)
	reading.Go(func() { body, readErr = io.ReadAll(r.Body) })
	err := d.Wait(r.Context())
	reading.Wait()
	held := r.WithContext(r.Context())
	held.Body = io.NopCloser(bytes.NewReader(body))
	return held, cmp.Or(err, readErr)
}
