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
	"github.com/slowdoor/slowdoor/internal/web"
	"github.com/slowdoor/slowdoor/internal/wording"
)

// A Refusal is an operator's own answer to a login that the guard refuses.
// As a disguise it fools only tools: it is a fixed page, and comes sooner than the app's.
type Refusal struct {
	Status int
	Header http.Header
	Body   string // {seconds} and {wait} stand for the wait
}

func (f *Refusal) write(w http.ResponseWriter, wait time.Duration, say *wording.Language) {
	h := w.Header()
	h.Set("Cache-Control", "no-store")
	// Under any other status, the refusal is meant to pass for the app's answer.
	if f.Status == http.StatusTooManyRequests || f.Status == http.StatusServiceUnavailable {
		web.SetRetryAfter(w, wait)
	}
	maps.Copy(h, f.Header.Clone())
	w.WriteHeader(f.Status)
	body := strings.NewReplacer("{seconds}", strconv.FormatInt(web.Seconds(wait), 10), "{wait}", say.Wait(wait)).Replace(f.Body)
	_, _ = io.WriteString(w, body) // fails only if the client has left
}

// refuse answers a claim for which the guard has returned an error.
func (x *Exchange) refuse(c *claim, err error) {
	refusal, refused := errors.AsType[*slowdoor.RefusedError](err)
	if refused && c.Refusal != nil && (refusal.Challenge == nil || refusal.Rule != "" && c.StepUp != nil && c.StepUp.IsDefault) {
		// The operator's own refusal comes before a challenge that they have not asked for.
		// They have written it in one language, whatever the client asks for.
		c.Refusal.write(x.w, refusal.RetryAfter, x.gate.site.Pages.Wording.Default())
		return
	}
	if refused && refusal.Challenge != nil && mayBeScript(x.Request) {
		x.keepChallenge(refusal.Challenge)
		if say := web.LanguageOf(x.Request); !web.IsBrowser(x.Request) {
			web.WriteChallenge(x.w, x.Request, refusal, say.Text("challenge.reload"))
			return
		}
	}
	web.AnswerError(x.w, x.Request, err, func() web.WaysIn {
		ways := web.WaysIn{LoginPage: x.loginPage(c.door), Devices: web.KnowsDevices(c.guard)}
		if ways.Devices {
			ways.AskLink = x.askForm(c)
		}
		if refused && refusal.Challenge != nil {
			ways.Sealed = x.sealLogin(c)
		}
		return ways
	})
}
