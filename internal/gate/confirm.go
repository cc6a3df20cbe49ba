package gate

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"strconv"
	"strings"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/internal/logs"
	"github.com/slowdoor/slowdoor/internal/web"
)

// ConfirmPath is the gate's own path for a held login: the link in the owner's mail
// leads there, and the waiting browser sends its code there.
const ConfirmPath = "/.slowdoor/confirm"

// A browser keeps its last few held logins, so that after a second try the first mail still works.
const (
	waitingCookie = "slowdoor_waiting"
	mostWaiting   = 3

	codeField, tokenField = "code", "token"
	maxConfirmBody        = 4 << 10
)

func (x *Exchange) waiting() []string {
	cookie, err := x.Request.Cookie(waitingCookie)
	if err != nil {
		return nil
	}
	all := strings.SplitN(cookie.Value, ".", mostWaiting+1)
	return all[:min(len(all), mostWaiting)]
}

func (x *Exchange) keepWaiting(newest string) {
	all := append([]string{newest}, x.waiting()...)
	http.SetCookie(x.w, &http.Cookie{
		Name: waitingCookie, Value: strings.Join(all[:min(len(all), mostWaiting)], "."), Path: "/", MaxAge: int(slowdoor.HoldLife.Seconds()),
		HttpOnly: true, Secure: x.Client.HTTPS, SameSite: http.SameSiteLaxMode,
	})
}

// claimed is what has become of a browser's held logins.
type claimed struct {
	device  string // set if one has been confirmed
	waiting bool   // one still can be
	err     error  // the store's
}

// claimHeld makes the client known if one of its held logins at a guard has been confirmed,
// or if the code is that of one.
func (x *Exchange) claimHeld(ctx context.Context, guard *slowdoor.Guard, code string) (c claimed) {
	for _, waiting := range x.waiting() {
		switch result, err := guard.Claim(ctx, waiting, code, web.LoginFrom(x.Request, x.Client)); {
		case err == nil:
			web.SetDevice(x.w, x.Request, result.Device, x.Client.HTTPS)
			return claimed{device: result.Device}
		case errors.Is(err, slowdoor.ErrUnconfirmed):
			c.waiting = true
		case !errors.Is(err, slowdoor.ErrNotFound):
			logs.GuardError(x.gate.opts.Log, err)
			c.err = err
		}
	}
	return c
}

// findHeld returns the guard whose held login a token or a waiting client's value is for.
func (x *Exchange) findHeld(ctx context.Context, sealed string) (name string, _ slowdoor.HeldLogin, _ error) {
	for name, guard := range x.gate.opts.Guards {
		if login, err := guard.HeldLogin(ctx, sealed); !errors.Is(err, slowdoor.ErrNotFound) {
			return name, login, err
		}
	}
	return "", slowdoor.HeldLogin{}, slowdoor.ErrNotFound
}

// findWaiting returns the browser's newest held login that has not ended.
func (x *Exchange) findWaiting(ctx context.Context) (guard string, _ slowdoor.HeldLogin, _ error) {
	for _, waiting := range x.waiting() {
		if guard, login, err := x.findHeld(ctx, waiting); !errors.Is(err, slowdoor.ErrNotFound) {
			return guard, login, err
		}
	}
	return "", slowdoor.HeldLogin{}, slowdoor.ErrNotFound
}

func (x *Exchange) canEnterCode(ctx context.Context) bool {
	_, login, err := x.findWaiting(ctx)
	return err != nil || login.CodeWorks
}

func (x *Exchange) serveConfirm() {
	r := x.Request.Clone(x.Request.Context())
	web.SetBodyTimeout(x.w, r, web.SmallBodyTimeout)
	r.Body = http.MaxBytesReader(x.w, r.Body, maxConfirmBody)
	switch token := r.FormValue(tokenField); {
	case new(http.CrossOriginProtection).Check(r) != nil:
		web.Message(r, "unlock.foreign.title", "unlock.foreign.text").Answer(x.w, r, http.StatusForbidden)
	case token != "":
		x.serveConfirmLink(token)
	default:
		x.serveWaiting(r.PostFormValue(codeField))
	}
}

// serveConfirmLink is for the owner, on any device. Fetching the link only shows a
// button, so a mail scanner confirms nothing.
func (x *Exchange) serveConfirmLink(token string) {
	r, ctx := x.Request, x.Request.Context()
	name, login, err := x.findHeld(ctx, token)
	guard := x.gate.opts.Guards[name]
	if err == nil && r.Method == http.MethodPost {
		err = guard.Confirm(ctx, token)
	}
	switch say := web.LanguageOf(r); {
	case err != nil:
		x.answerGone(err)
	case r.Method != http.MethodPost:
		from := say.Text("mail.when_and_where", "time", login.Time.UTC().Format("2006-01-02 15:04"), "ip", login.IP.String())
		web.Page{
			Title: say.Text("confirm.title"),
			Text:  []string{say.Text("confirm.text", "user", strconv.Quote(login.User), "when", from), say.Text("confirm.warning")},
			Form:  &web.Form{Hidden: map[string]string{tokenField: token}, Button: say.Text("confirm.button")},
		}.Write(x.w, r, http.StatusOK)
	case x.claimHeld(ctx, guard, "").device != "":
		x.answerKnown(name)
	default:
		web.Message(r, "confirm.done.title", "confirm.done.text").Write(x.w, r, http.StatusOK)
	}
}

// serveWaiting is for the browser whose login has been held.
func (x *Exchange) serveWaiting(code string) {
	r, ctx := x.Request, x.Request.Context()
	name, _, err := x.findWaiting(ctx)
	if err != nil {
		x.answerGone(err)
		return
	}
	page, say := x.waitingPage(), web.LanguageOf(r)
	switch c := x.claimHeld(ctx, x.gate.opts.Guards[name], code); {
	case c.device != "":
		x.answerKnown(name)
		return
	case !c.waiting:
		x.answerGone(cmp.Or(c.err, slowdoor.ErrNotFound))
		return
	case !x.canEnterCode(ctx):
		page.Text, page.Form = []string{say.Text("held.code.spent")}, nil
	case code != "":
		page.Text = []string{say.Text("held.code.wrong")}
	default:
		page.Text = append([]string{say.Text("held.still")}, page.Text...)
	}
	page.Answer(x.w, r, http.StatusForbidden)
}

// waitingPage has nothing of the app's answer, and not the owner's address either.
func (x *Exchange) waitingPage() web.Page {
	r := x.Request
	say, path := web.LanguageOf(r), web.OnSite(r, ConfirmPath)
	if !web.IsBrowser(r) {
		return web.Message(r, "held.title", "held.script")
	}
	page := web.Message(r, "held.title", "held.text")
	page.Form = &web.Form{Action: path, CodeField: codeField, CodeLabel: say.Text("held.code"), Button: say.Text("held.button")}
	page.Links = []web.Link{{URL: path, Text: say.Text("held.continue")}}
	return page
}

func (x *Exchange) answerKnown(guard string) {
	r := x.Request
	web.Message(r, "unlock.done.title", "unlock.done.text").WithLinks(r, web.LoginLink(r, x.loginPageOf(guard))).Answer(x.w, r, http.StatusOK)
}

func (x *Exchange) answerGone(err error) {
	r := x.Request
	back := web.LoginLink(r, x.loginPageOf(DefaultGuard))
	if errors.Is(err, slowdoor.ErrNotFound) {
		web.Message(r, "confirm.gone.title", "confirm.gone.text").WithLinks(r, back).Answer(x.w, r, http.StatusGone)
		return
	}
	logs.GuardError(x.gate.opts.Log, err)
	web.Message(r, "later.title", "busy.why").WithLinks(r, back).Answer(x.w, r, http.StatusServiceUnavailable)
}
