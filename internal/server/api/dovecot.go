package api

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/clientip"
	"github.com/slowdoor/slowdoor/internal/app"
	"github.com/slowdoor/slowdoor/internal/ident"
	"github.com/slowdoor/slowdoor/internal/keyring"
	"github.com/slowdoor/slowdoor/internal/store"
	"github.com/slowdoor/slowdoor/internal/web"
	"github.com/slowdoor/slowdoor/internal/wire"
)

// This file speaks Dovecot's authentication policy protocol. Dovecot asks "allow"
// before it checks a password, asks again in the very same words after a right
// one, and then sends a "report". It carries nothing from one call to the next, so
// attempts are kept as side state in between.

// dovecotMaxWait is under the 2 s after which Dovecot stops waiting and, by
// default, lets the login through.
const dovecotMaxWait = 1200 * time.Millisecond

// A dovecotRequest is the body of either command. Operators can add other fields.
type dovecotRequest struct {
	Login     string `json:"login"`
	Remote    string `json:"remote"`
	PWHash    string `json:"pwhash"`
	SessionID string `json:"session_id"`
	Mech      string `json:"mech"` // not sent by default

	// In a report only.
	Success      bool   `json:"success"`
	PolicyReject bool   `json:"policy_reject"` // deprecated in Dovecot 2.4
	FailType     string `json:"fail_type"`     // since Dovecot 2.4
}

// A dovecotAnswer goes with HTTP status 200. Dovecot takes any other for an error.
type dovecotAnswer struct {
	Status int    `json:"status"` // negative to refuse
	Msg    string `json:"msg"`
}

// A dovecotCall is one request, and the guard that it is for.
type dovecotCall struct {
	dovecotRequest
	guard *app.Guard
	side  *store.Side
	key   keyring.MAC // the same for all calls about one login
}

const dovecotSide = "notes.dovecot"

func (a *API) dovecot(w http.ResponseWriter, r *http.Request) error {
	state, params := a.app.Current(), r.URL.Query()
	guard, err := state.Guard(params.Get("guard"))
	if err != nil {
		return err
	}
	command := params.Get("command")
	if command != "allow" && command != "report" {
		return badRequest("The parameter command must be allow or report.")
	}
	body, err := readBody(w, r)
	if err != nil {
		return err
	}
	c := dovecotCall{guard: guard}
	if json.Unmarshal(body, &c.dovecotRequest) != nil {
		return badRequest("The body is not a request of Dovecot's.")
	}
	c.side = store.OpenSide(a.app.Store, store.SideOptions{Name: dovecotSide, MaxKeys: state.Config.MaxKeys, LocalInOutage: true})
	c.key = a.dovecotKeys.Sign(keyring.Note, nil, fmt.Sprintf("%q", []string{guard.Settings.Name, c.SessionID, c.Login, c.Remote, c.PWHash}))

	var answer dovecotAnswer
	if command == "allow" {
		answer, err = c.allow(r.Context())
	} else {
		err = c.report(context.WithoutCancel(r.Context()))
	}
	if err != nil {
		return err
	}
	return ok(w, answer)
}

func (r *dovecotRequest) login() slowdoor.Login {
	ip, _ := clientip.Parse(r.Remote) // a local socket has none
	login := slowdoor.Login{User: r.Login, IP: ip, Secret: r.PWHash, MaxWait: dovecotMaxWait}
	// Other mechanisms never show Dovecot the password, so all guesses have one
	// hash, and would be forgiven as repeats.
	if !slices.Contains([]string{"", "PLAIN", "LOGIN"}, strings.ToUpper(r.Mech)) {
		login.Secret = ""
	}
	return login
}

// inFlight is the record of the logins that look alike. There can be several,
// since SMTP has no session id.
type inFlight struct {
	attempts []string // their ids
	asksMore bool     // the last of them has not been asked about again
}

const (
	inFlightVersion = 1
	maxAlike        = 32
)

func (c *dovecotCall) change(ctx context.Context, change func(*inFlight) (changed bool)) error {
	return c.side.Update(ctx, c.key, func(now int64, old []byte) *store.Record {
		record := wire.Open(old, inFlightVersion)
		f := inFlight{asksMore: record.Uint() != 0}
		for record.More() {
			f.attempts = append(f.attempts, string(record.Bytes()))
		}
		switch {
		case !change(&f):
			return nil
		case len(f.attempts) == 0:
			return &store.Record{}
		}
		value := []byte{inFlightVersion, 0}
		if f.asksMore {
			value[1] = 1
		}
		for _, id := range f.attempts[max(0, len(f.attempts)-maxAlike):] {
			value = wire.AppendBytes(value, id)
		}
		return &store.Record{Value: value, Expires: now + c.guard.LapseAfter().Milliseconds()}
	})
}

// allow begins an attempt, unless this is the second question about one.
func (c *dovecotCall) allow(ctx context.Context) (dovecotAnswer, error) {
	var second bool
	err := c.change(ctx, func(f *inFlight) bool {
		second, f.asksMore = f.asksMore, false
		return second
	})
	if err != nil || second {
		return dovecotAnswer{}, err
	}

	attempt, err := c.guard.Begin(ctx, c.login())
	if refusal, ok := errors.AsType[*slowdoor.RefusedError](err); ok {
		return dovecotAnswer{Status: -1, Msg: "Too many attempts. Please try again in " + web.InWords(refusal.RetryAfter) + "."}, nil
	}
	if len(c.Login) > ident.LongestName && errors.Is(err, slowdoor.ErrIncomplete) { // after an error, Dovecot would check the password
		return dovecotAnswer{Status: -1, Msg: "The user name is too long."}, nil
	}
	if err != nil {
		return dovecotAnswer{}, err
	}
	return dovecotAnswer{}, c.change(context.WithoutCancel(ctx), func(f *inFlight) bool {
		f.attempts, f.asksMore = append(f.attempts, attempt.ID()), true
		return true
	})
}

// report settles an attempt.
func (c *dovecotCall) report(ctx context.Context) error {
	if c.PolicyReject || c.FailType == "policy" {
		return nil // it holds no place, and counting it would let a lock feed itself
	}
	var id string
	err := c.change(ctx, func(f *inFlight) bool {
		id = ""
		if len(f.attempts) > 0 {
			id, f.attempts = f.attempts[0], f.attempts[1:]
		}
		return id != ""
	})
	if err != nil {
		return err
	}

	// Without an attempt, Dovecot has not asked, or has not waited for the answer.
	attempt, notFound := c.guard.Resume(id)
	// After an internal failure, another passdb may still have checked the password.
	switch noVerdict := c.FailType == "internal"; {
	case notFound != nil && c.Success:
		_, err = c.guard.Trust(ctx, c.login())
	case notFound != nil && noVerdict:
	case notFound != nil:
		err = c.failUnasked(ctx)
	case c.Success:
		_, err = attempt.Succeed(ctx)
	case noVerdict:
		_, err = attempt.Inconclusive(ctx)
	case c.FailType == "account":
		_, err = attempt.FailUnknownUser(ctx)
	default:
		_, err = attempt.Fail(ctx)
	}
	return err
}

// failUnasked counts a failure only if it would have been admitted. Dovecot
// reports a malformed login without asking first, so otherwise one address could
// run up a user's count without end, even while it is locked.
func (c *dovecotCall) failUnasked(ctx context.Context) error {
	attempt, err := c.guard.Begin(ctx, c.login())
	if _, refused := errors.AsType[*slowdoor.RefusedError](err); refused {
		return nil
	}
	if err == nil {
		_, err = attempt.Fail(ctx)
	}
	return err
}
