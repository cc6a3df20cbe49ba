package httpguard

import (
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"errors"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/internal/web"
)

const (
	tooMany     = "Too many requests. Please try again later."
	unavailable = "The login cannot be checked right now. Please try again later."
)

// Error answers a request for which [slowdoor.Guard.Begin] returned err.
//
// A refusal is 429 with Retry-After: a page with a countdown for browsers, plain
// text for git, and otherwise JSON. It never names the rule. A login that no
// rule can count is 400, and any other error is 503.
//
// For a challenge, browsers get a page that solves it and goes back to the form.
// The JSON has the challenge, and the pass goes in the header X-Slowdoor-Pass.
func Error(w http.ResponseWriter, r *http.Request, err error) {
	switch refusal := asRefusal(err); {
	case refusal != nil && refusal.Challenge != nil && !isGit(r):
		challenge(w, r, refusal)
	case refusal != nil:
		refuse(w, r, http.StatusTooManyRequests, refusal.RetryAfter)
	case errors.Is(err, slowdoor.ErrIncomplete):
		web.WriteDetail(w, http.StatusBadRequest, "A user name of at most 1 KiB is required.")
	default:
		web.WriteDetail(w, http.StatusServiceUnavailable, unavailable)
	}
}

func asRefusal(err error) *slowdoor.RefusedError {
	refusal, _ := errors.AsType[*slowdoor.RefusedError](err)
	return refusal
}

func isGit(r *http.Request) bool { return strings.HasPrefix(r.UserAgent(), "git/") }

func challenge(w http.ResponseWriter, r *http.Request, refusal *slowdoor.RefusedError) {
	if web.IsBrowser(r) {
		web.ChallengePage(w, r, refusal, "")
		return
	}
	web.SetRetryAfter(w, refusal.RetryAfter)
	web.WriteJSON(w, http.StatusTooManyRequests, struct {
		Detail    string              `json:"detail"`
		Reason    slowdoor.Reason     `json:"reason"`
		Challenge *slowdoor.Challenge `json:"challenge"`
	}{tooMany, refusal.Reason, refusal.Challenge})
}

func refuse(w http.ResponseWriter, r *http.Request, status int, wait time.Duration) {
	web.SetRetryAfter(w, wait)
	var body string
	switch {
	case isGit(r):
		// git shows an error's body only if it is plain text.
		web.WriteHeader(w, status, "text/plain; charset=utf-8")
		body = "Too many requests. Please try again in " + web.InWords(wait) + ".\n"
	case web.IsBrowser(r):
		w.Header().Set("Content-Security-Policy", pagePolicy)
		web.WriteHeader(w, status, "text/html; charset=utf-8")
		body = strings.NewReplacer("{seconds}", strconv.FormatInt(web.Seconds(wait), 10), "{wait}", web.InWords(wait)).Replace(page)
	default:
		web.WriteDetail(w, status, tooMany)
		return
	}
	_, _ = io.WriteString(w, body) // fails only if the client has left
}

// The page holds nothing from the request, so it needs no escaping.
//
//go:embed refusal.html
var page string

var pagePolicy = "default-src 'none'; style-src " + inlineHash("style") + "; script-src " + inlineHash("script")

func inlineHash(tag string) string {
	_, rest, _ := strings.Cut(page, "<"+tag+">")
	content, _, _ := strings.Cut(rest, "</"+tag+">")
	sum := sha256.Sum256([]byte(content))
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}
