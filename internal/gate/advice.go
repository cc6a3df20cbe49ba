package gate

import (
	"fmt"
	"log/slog"
	"net/http"
	"regexp"
	"strings"
	"sync"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/internal/credential"
	"github.com/slowdoor/slowdoor/internal/ident"
)

// A dry run is for finding out what the settings get wrong, before they refuse
// anyone. This file has the two warnings that only a dry run gives.

// maxAdvice bounds the warnings of one version of the settings, since clients choose the routes.
const maxAdvice = 200

// advice gives each warning once.
type advice struct {
	mu    sync.Mutex
	given map[string]bool
}

func (a *advice) give(log *slog.Logger, route, message string) {
	a.mu.Lock()
	isNew := !a.given[route+message] && len(a.given) < maxAdvice
	if isNew {
		a.given[route+message] = true
	}
	a.mu.Unlock()
	if isNew {
		log.Warn(string(slowdoor.EventWarning), "route", route, "message", message)
	}
}

var (
	passwordLike = regexp.MustCompile(`(?i)pass(w|phrase|code|$|[^a-z])|pwd|(^|[^a-z])(pw|pin|t?otp)\]?$`)
	plainField   = regexp.MustCompile(`^[\w.\[\]-]{1,64}$`)
	plainSegment = regexp.MustCompile(`^([A-Za-z_.-]{0,24}|v\d+)$`)
)

// adviseOnUnguardedSecret names the route of a request that no login has claimed,
// if it carries something like a password.
func (x *Exchange) adviseOnUnguardedSecret(request *credential.Request) {
	var found credential.Source
	if x.gate.basicDoor == nil && request.HasBasic() {
		found.Kind = credential.Basic
	}
	values := request.ListQuery()
	if length := x.Request.ContentLength; 0 < length && length <= credential.MaxBody { // a stream must not be held up
		values = append(values, request.List()...)
	}
	for _, v := range values {
		if v.Text != "" && plainField.MatchString(v.Source.Name) && passwordLike.MatchString(v.Source.Name) {
			found = v.Source
		}
	}
	if found.Kind != "" {
		x.gate.advice.give(x.gate.opts.Log, patternFor(x.Request),
			"this route carries "+found.String()+" and is no login; if the app checks that against an account, add it to logins or to closed")
	}
}

// patternFor writes a request's route with {x} for each segment that may be an id or a token.
func patternFor(r *http.Request) string {
	segments := strings.Split(ident.Clip(r.URL.Path, 200), "/")
	for i, segment := range segments {
		if !plainSegment.MatchString(segment) {
			segments[i] = "{x}"
		}
	}
	return ident.Clip(r.Method, 20) + " " + strings.Join(segments, "/")
}

// adviseOnRejection follows the app's answer to a request that only a dry run has forwarded.
func (x *Exchange) adviseOnRejection(answer *Answer) {
	if r := x.dryRejection.Load(); r != nil && answer.Status < http.StatusBadRequest {
		x.gate.advice.give(x.gate.opts.Log, r.by.Match[0].String(), fmt.Sprintf(
			"the app has accepted a request that will get %d after the dry run (%s); if it was an honest one, "+
				"give this login a when that only logins meet, such as its secret being there, or correct its fields and names", r.Status, r.Detail))
	}
}
