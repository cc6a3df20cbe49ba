package gate

import (
	"context"
	"encoding/binary"
	"net/http"

	"github.com/slowdoor/slowdoor/internal/credential"
	"github.com/slowdoor/slowdoor/internal/ident"
	"github.com/slowdoor/slowdoor/internal/logs"
	"github.com/slowdoor/slowdoor/internal/store"
	"github.com/slowdoor/slowdoor/internal/wire"
)

// An app's prompt for a code does not say whose it is. While mara's login is pending,
// MediaWiki can be made to show that prompt in answer to a login under any other
// name, and her codes would then be counted against that name. So the gate notes
// the name of every login that is sent within a session, whatever the answer is.
// A session that has had several names proves none of them.

// triedNames is the keyed hash of the one name that a session has had, or a constant below.
type triedNames uint64

const (
	noName triedNames = iota
	severalNames
)

const triedNamesVersion = 1

func (ss *sessions) hashName(user string) triedNames { return triedNames(ss.proof(ident.Fold(user))) }

// addName notes a name for a session, and returns all that it has had. With noName it only reads.
func (ss *sessions) addName(ctx context.Context, c credential.Cookie, name triedNames) (all triedNames) {
	logs.GuardError(ss.log, ss.names.Update(ctx, ss.key(c), func(now int64, record []byte) *store.Record {
		r := wire.Open(record, triedNamesVersion)
		switch all = triedNames(r.Uint64()); {
		case name == noName:
			return nil
		case all == noName || all == name:
			all = name
		default:
			all = severalNames
		}
		record = binary.BigEndian.AppendUint64([]byte{triedNamesVersion}, uint64(all))
		return &store.Record{Value: record, Expires: now + pendingSessionLife.Milliseconds()}
	}))
	return all
}

func (ss *sessions) hasHadOtherName(ctx context.Context, c credential.Cookie, user string) bool {
	all := ss.addName(ctx, c, noName)
	return all != noName && all != ss.hashName(user)
}

// mayBeginSecondFactor reports whether a login can leave a session awaiting a code.
func (l *Login) mayBeginSecondFactor() bool {
	return l.Session != "" && len(l.Pending) > 0 && l.Fields.NamesUser()
}

// noteName adds the attempt's name to some sessions.
func (a *attempt) noteName(cookies []credential.Cookie) {
	ss := a.x.gate.sessions
	for _, c := range cookies {
		if ss.addName(a.ctx, c, ss.hashName(a.login.User)) == severalNames {
			a.amongOtherNames = true
		}
	}
}

// noteNameInRequest has to run before the app sees the login. If the request has
// too many sessions to note, the app gets none of them.
func (a *attempt) noteNameInRequest(h http.Header) {
	if cookies := credential.PossibleCookies(h, a.Session); len(cookies) <= credential.MaxCookies {
		a.noteName(cookies)
	} else if !a.DryRun {
		credential.DropCookies(h, []string{a.Session})
	}
}
