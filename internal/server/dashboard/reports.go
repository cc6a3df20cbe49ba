package dashboard

import (
	"errors"
	"sync"
	"time"

	"github.com/slowdoor/slowdoor/history"
	"github.com/slowdoor/slowdoor/internal/report"
)

// A report of several days reads thousands of records, and hardly changes from one second to
// the next. So the pages' refreshes share one for a while.
const (
	reportLife    = 15 * time.Second
	cachedReports = 32
)

type reportCache struct {
	mu      sync.Mutex
	reports map[reportKey]cachedReport
}

// A reportKey is a query, in which a time such as "7 days ago" stays the same for a while.
type reportKey struct {
	history.Query
	scope history.Scope
}

type cachedReport struct {
	*history.Report
	at time.Time
}

func keyOf(q history.Query) reportKey {
	key := reportKey{q, *q.Scope}
	key.Scope, key.Since, key.Until = nil, q.Since.Truncate(time.Minute).UTC(), q.Until.Truncate(time.Minute).UTC()
	return key
}

func (c *reportCache) get(q history.Query, now time.Time) *history.Report {
	c.mu.Lock()
	defer c.mu.Unlock()
	if cached := c.reports[keyOf(q)]; now.Sub(cached.at).Abs() < reportLife {
		return cached.Report
	}
	return nil
}

func (c *reportCache) put(q history.Query, r *history.Report, now time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.reports == nil || len(c.reports) >= cachedReports {
		c.reports = map[reportKey]cachedReport{}
	}
	c.reports[keyOf(q)] = cachedReport{r, now}
}

const historyIsOff = report.IsOff

// report answers a query, or else returns nil and a sentence about why it cannot.
func (v *visit) report(q history.Query) (_ *history.Report, problem string) {
	now := v.app.Now()
	isLong := now.Sub(q.Since) > day+time.Hour && v.app.History().Keep() != history.Off
	if cached := v.reports.get(q, now); cached != nil && isLong && v.isRefresh() {
		return cached, ""
	}
	r, err := v.app.History().Report(v.r.Context(), q)
	switch {
	case errors.Is(err, history.ErrOff):
		return nil, historyIsOff
	case errors.Is(err, history.ErrQuery):
		return nil, report.WhyNot(err)
	case err != nil:
		return nil, v.explain(err)
	case isLong:
		v.reports.put(q, r, now)
	}
	return r, ""
}

// caveats are the reasons why a report may not have all that happened, apart from its gaps.
func caveats(r *history.Report) []string { return report.Caveats(r.Partial, r.Unreadable) }
