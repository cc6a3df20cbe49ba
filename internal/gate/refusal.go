package gate

import (
	"errors"
	"io"
	"maps"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/httpguard"
	"github.com/slowdoor/slowdoor/internal/web"
)

// A Refusal is an operator's own answer to a login that the guard refuses.
type Refusal struct {
	Status int
	Header http.Header
	Body   string // {seconds} and {wait} stand for the wait
}

func (f *Refusal) write(w http.ResponseWriter, wait time.Duration) {
	h := w.Header()
	h.Set("Cache-Control", "no-store")
	// Under any other status, the refusal is meant to pass for the app's answer.
	if f.Status == http.StatusTooManyRequests || f.Status == http.StatusServiceUnavailable {
		web.SetRetryAfter(w, wait)
	}
	maps.Copy(h, f.Header.Clone())
	w.WriteHeader(f.Status)
	body := strings.NewReplacer("{seconds}", strconv.FormatInt(web.Seconds(wait), 10), "{wait}", web.InWords(wait)).Replace(f.Body)
	_, _ = io.WriteString(w, body) // fails only if the client has left
}

// refuse answers a claim for which the guard has returned an error.
func (x *Exchange) refuse(c *claim, err error) {
	switch refusal, refused := errors.AsType[*slowdoor.RefusedError](err); {
	case refused && refusal.Challenge != nil && web.IsBrowser(x.Request):
		web.ChallengePage(x.w, x.Request, refusal, x.sealLogin(c))
	case refused && refusal.Challenge == nil && c.Refusal != nil:
		c.Refusal.write(x.w, refusal.RetryAfter)
	default:
		httpguard.Error(x.w, x.Request, err)
	}
}
