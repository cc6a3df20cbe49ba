package api

import (
	"context"
	"errors"
	"fmt"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/internal/app"
	"github.com/slowdoor/slowdoor/internal/keyring"
	"github.com/slowdoor/slowdoor/internal/store"
	"github.com/slowdoor/slowdoor/internal/wire"
)

// Dovecot and PAM carry nothing from the question about a login to the report of its
// outcome. So their attempts are kept as side state in between, under what the two calls
// have in common.

// A login's notes are those of all logins in flight that look like it. Any of their
// attempts will do to settle it.
type notes struct {
	guard *app.Guard
	side  *store.Side
	key   keyring.MAC
}

// openNotes takes the name of the side state, the ring for its keys, and what tells logins apart.
func (a *API) openNotes(name string, ring *keyring.Ring, guard *app.Guard, fields ...string) notes {
	return notes{
		guard: guard,
		side:  store.OpenSide(a.app.Store, store.SideOptions{Name: name, MaxKeys: a.app.Current().Config.MaxKeys, LocalInOutage: true}),
		key:   ring.Sign(keyring.Note, nil, fmt.Sprintf("%q", append([]string{guard.Scope()}, fields...))),
	}
}

// inFlight is the record of the logins that look alike.
type inFlight struct {
	attempts []string // their ids
	asksMore bool     // Dovecot has not asked about the last of them again
}

const (
	inFlightVersion = 1
	maxAlike        = 32
)

func (n notes) change(ctx context.Context, change func(*inFlight) (changed bool)) error {
	return n.side.Update(ctx, n.key, func(now int64, old []byte) *store.Record {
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
		return &store.Record{Value: value, Expires: now + n.guard.LapseAfter().Milliseconds()}
	})
}

// keep adds an attempt's id, even if the caller has left.
func (n notes) keep(ctx context.Context, id string) error {
	return n.change(context.WithoutCancel(ctx), func(f *inFlight) bool {
		f.attempts, f.asksMore = append(f.attempts, id), true
		return true
	})
}

// take removes an id and returns it, or "" if there is none. It takes the newest, since
// an older one may be that of a login which was broken off, and has lapsed.
func (n notes) take(ctx context.Context) (id string, err error) {
	err = n.change(ctx, func(f *inFlight) bool {
		id = ""
		if last := len(f.attempts) - 1; last >= 0 {
			id, f.attempts = f.attempts[last], f.attempts[:last]
		}
		return id != ""
	})
	return id, err
}

// failUnasked counts a failure for which no attempt was begun, but only if one would have
// been admitted. Otherwise one address could run up a user's count without end, even while
// it is locked.
func failUnasked(ctx context.Context, guard *app.Guard, login slowdoor.Login) error {
	attempt, err := guard.Begin(ctx, login)
	if _, refused := errors.AsType[*slowdoor.RefusedError](err); refused {
		return nil
	}
	if err == nil {
		_, err = attempt.Fail(ctx)
	}
	return err
}
