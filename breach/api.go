package breach

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/slowdoor/slowdoor/internal/outside"
)

// APIConfig configures [NewAPI]. The zero value is the public service.
type APIConfig struct {
	// URL is what the five digits are appended to, after a slash. The default is
	// https://api.pwnedpasswords.com/range.
	URL string

	// Timeout defaults to 2 seconds.
	Timeout time.Duration
}

// NewAPI returns a list that asks the Pwned Passwords range API. It sends only the first
// five hex digits of a hash, and asks for a padded answer.
func NewAPI(cfg APIConfig) List {
	url := strings.TrimSuffix(cmp.Or(cfg.URL, "https://api.pwnedpasswords.com/range"), "/") + "/"
	return api{url, outside.New(cmp.Or(cfg.Timeout, 2*time.Second))}
}

type api struct {
	url     string
	service *outside.Service
}

func (a api) Count(ctx context.Context, h Hash) (count int, err error) {
	resp, err := a.service.Do(ctx, http.MethodGet, a.url+string(h.digits()[:prefixLength]), http.Header{"Add-Padding": {"true"}}, nil)
	switch {
	case err != nil:
	case resp.Status != http.StatusOK:
		err = fmt.Errorf("it answered %d", resp.Status)
	default:
		count, err = countInRange(resp.Body, h)
	}
	if err != nil {
		return 0, fmt.Errorf("asking the breach API: %w", err)
	}
	return count, nil
}
