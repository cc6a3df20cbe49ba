// Package dovecot speaks Dovecot's authentication policy protocol.
//
// Dovecot asks "allow" before it checks a password, asks again in the very same
// words after a right one, and then sends a "report". It carries nothing from
// one call to the next, so attempts are kept in notes in between.
package dovecot

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/clientip"
	"github.com/slowdoor/slowdoor/internal/server/notes"
	"github.com/slowdoor/slowdoor/internal/web"
	"github.com/slowdoor/slowdoor/internal/wire"
)

// maxWait is under the 2 s after which Dovecot stops waiting and, by default,
// lets the login through.
const maxWait = 1200 * time.Millisecond

// A Request is the body of either command. Operators can add other fields.
type Request struct {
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

// An Answer goes with HTTP status 200. Dovecot takes any other for an error.
type Answer struct {
	Status int    `json:"status"` // negative to refuse
	Msg    string `json:"msg"`
}

// A Policy answers for one guard.
type Policy struct {
	Name  string
	Guard *slowdoor.Guard
	Notes *notes.Book
}

func (r *Request) login() slowdoor.Login {
	ip, _ := clientip.Parse(r.Remote) // a local socket has none
	login := slowdoor.Login{User: r.Login, IP: ip, Secret: r.PWHash, MaxWait: maxWait}
	// Other mechanisms never show Dovecot the password, so all guesses have one
	// hash, and would be forgiven as repeats.
	if !slices.Contains([]string{"", "PLAIN", "LOGIN"}, strings.ToUpper(r.Mech)) {
		login.Secret = ""
	}
	return login
}

// inFlight is the note on the logins that look alike. There can be several,
// since SMTP has no session id.
type inFlight struct {
	attempts []string // their ids
	asksMore bool     // the last of them has not been asked about again
}

const (
	noteVersion = 1
	maxAlike    = 32
)

func (p Policy) change(ctx context.Context, r *Request, change func(*inFlight) (changed bool)) error {
	subject := fmt.Sprintf("%q", []string{p.Name, r.SessionID, r.Login, r.Remote, r.PWHash})
	return p.Notes.Update(ctx, subject, func(old []byte) *notes.Note {
		note := wire.Open(old, noteVersion)
		f := inFlight{asksMore: note.Uint() != 0}
		for note.More() {
			f.attempts = append(f.attempts, string(note.Bytes()))
		}
		switch {
		case !change(&f):
			return nil
		case len(f.attempts) == 0:
			return &notes.Note{}
		}
		value := []byte{noteVersion, 0}
		if f.asksMore {
			value[1] = 1
		}
		for _, id := range f.attempts[max(0, len(f.attempts)-maxAlike):] {
			value = wire.AppendBytes(value, id)
		}
		return &notes.Note{Value: value, Life: p.Guard.LapseAfter()}
	})
}

// Allow begins an attempt, unless this is the second question about one.
func (p Policy) Allow(ctx context.Context, r *Request) (Answer, error) {
	var second bool
	err := p.change(ctx, r, func(f *inFlight) bool {
		second, f.asksMore = f.asksMore, false
		return second
	})
	if err != nil || second {
		return Answer{}, err
	}

	attempt, err := p.Guard.Begin(ctx, r.login())
	if refusal, ok := errors.AsType[*slowdoor.RefusedError](err); ok {
		return Answer{Status: -1, Msg: "Too many attempts. Please try again in " + web.InWords(refusal.RetryAfter) + "."}, nil
	}
	if err != nil {
		return Answer{}, err
	}
	return Answer{}, p.change(context.WithoutCancel(ctx), r, func(f *inFlight) bool {
		f.attempts, f.asksMore = append(f.attempts, attempt.ID()), true
		return true
	})
}

// Report settles an attempt.
func (p Policy) Report(ctx context.Context, r *Request) (Answer, error) {
	if r.PolicyReject || r.FailType == "policy" {
		return Answer{}, nil // it holds no place, and counting it would let a lock feed itself
	}
	ctx = context.WithoutCancel(ctx)
	var id string
	err := p.change(ctx, r, func(f *inFlight) bool {
		id = ""
		if len(f.attempts) > 0 {
			id, f.attempts = f.attempts[0], f.attempts[1:]
		}
		return id != ""
	})
	if err != nil {
		return Answer{}, err
	}

	// Without an attempt, Dovecot has not asked, or has not waited for the answer.
	attempt, notFound := p.Guard.Resume(id)
	switch unchecked := r.FailType == "internal"; {
	case notFound != nil && r.Success:
		_, err = p.Guard.Trust(ctx, r.login())
	case notFound != nil && unchecked:
	case notFound != nil:
		err = p.failUnasked(ctx, r)
	case r.Success:
		_, err = attempt.Succeed(ctx)
	case unchecked:
		_, err = attempt.Cancel(ctx)
	case r.FailType == "account":
		_, err = attempt.FailUnknownUser(ctx)
	default:
		_, err = attempt.Fail(ctx)
	}
	return Answer{}, err
}

// failUnasked counts a failure only if it would have been admitted. Dovecot
// reports a malformed login without asking first, so otherwise one address could
// run up a user's count without end, even while it is locked.
func (p Policy) failUnasked(ctx context.Context, r *Request) error {
	attempt, err := p.Guard.Begin(ctx, r.login())
	if _, refused := errors.AsType[*slowdoor.RefusedError](err); refused {
		return nil
	}
	if err == nil {
		_, err = attempt.Fail(ctx)
	}
	return err
}
