package admin

import (
	"context"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/slowdoor/slowdoor/internal/report"
)

// A ReportQuery is what to report on. Its zero fields are left to the server.
type ReportQuery struct {
	Site, Guard  string
	Since, Until time.Time
	Limit        int
}

// Report asks what has happened.
func (c *Client) Report(ctx context.Context, q ReportQuery) (*report.Report, error) {
	params := url.Values{"site": {q.Site}, "guard": {q.Guard}, "limit": {strconv.Itoa(q.Limit)}}
	for name, t := range map[string]time.Time{"since": q.Since, "until": q.Until} {
		if !t.IsZero() {
			params.Set(name, t.UTC().Format(time.RFC3339))
		}
	}
	told, err := call[report.Report](ctx, c, http.MethodGet, "report", params, nil)
	if err == nil && told.Since.IsZero() { // it would read as a quiet night
		err = c.notSlowdoor(&http.Response{StatusCode: http.StatusOK})
	}
	return &told, err
}
