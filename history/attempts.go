package history

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"slices"
	"time"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/internal/ident"
)

// An Outcome is what became of an attempt.
type Outcome string

// The outcomes. Later versions may add more.
const (
	Succeeded    Outcome = "succeeded"
	Failed       Outcome = "failed"
	Refused      Outcome = "refused"
	Pending      Outcome = "pending" // a right secret, whose second factor was still to come
	Held         Outcome = "held"    // a right secret, which the owner had to confirm
	Inconclusive Outcome = "inconclusive"
	Trusted      Outcome = "trusted" // see [slowdoor.Guard.Trust]; only [Recorder.Attempts] has it
)

func outcomeOf(kind slowdoor.EventKind) Outcome {
	switch kind {
	case slowdoor.EventLoginFailed:
		return Failed
	case slowdoor.EventLoginRefused:
		return Refused
	case slowdoor.EventLoginSucceeded:
		return Succeeded
	case slowdoor.EventLoginPending:
		return Pending
	case slowdoor.EventLoginHeld:
		return Held
	case slowdoor.EventLoginInconclusive:
		return Inconclusive
	case slowdoor.EventTrusted:
		return Trusted
	default:
		return ""
	}
}

// An Attempt is one attempt on a name, or several like ones in a row.
type Attempt struct {
	Time    time.Time // of the last
	Count   int
	Outcome Outcome

	IP   netip.Addr
	Lane slowdoor.Lane
	Site string

	// Spelling is the name as the client gave it, so escape it wherever it is shown. It is hidden
	// as [slowdoor.Event.User] is. After 64 bytes it ends in [Ellipsis].
	Spelling string

	Reason slowdoor.Reason // of a refusal
	Rule   string          // that refused
	DryRun bool            // the refusal had no effect
	Repeat bool            // the failure repeated a wrong secret

	// Own says that it was probably the owner's: it had the right secret, was in a trusted lane,
	// or came from the address of such an attempt. Strangers' attempts cannot push these out.
	Own bool
}

// Attempts returns the recent attempts on a name, newest first: up to 16 of the owner's and 16
// of strangers', under any spelling that shares the name's budget. The guard is named by its
// [slowdoor.Config.Users] and Name, and of the login only Realm and User matter.
//
// A name that has logged in has room of its own. The others share a fixed amount, from which
// a flood of names pushes them out.
//
// While the store is down it returns [slowdoor.ErrUnavailable], along with the attempts that
// this process has not been able to write.
func (r *Recorder) Attempts(ctx context.Context, users, guard string, login slowdoor.Login) ([]Attempt, error) {
	switch {
	case r.isOff():
		return nil, ErrOff
	case login.User == "":
		return nil, fmt.Errorf("listing attempts needs a user: %w", slowdoor.ErrIncomplete)
	}
	r.drain()
	rules := r.activities.rulesOf(guardName{users, cmp.Or(guard, "login")})
	id := r.idOf(rules, ident.ClipName(login.Realm), ident.ClipName(login.User))

	// A name that has logged in is on both shelves if it was tried before that, or while it was blocked.
	var all attemptList
	rd := &reading{ctx: ctx}
	r.db.shelves.read(rd, []key{id.shelf(nameShelf), id.shelf(accountShelf)}, func(_ key, s *shelf) {
		if f := s.find(id.tag()); f != nil {
			all = append(all, f.attempts...)
		}
	})
	all = all.tidied().since(r.oldest())
	slices.Reverse(all)
	return all, rd.err
}

// oldest is the earliest time that is kept.
func (r *Recorder) oldest() int64 { return r.db.now() - r.Keep().Milliseconds() }

func (a *Attempt) hadRightSecret() bool {
	return a.Outcome == Succeeded || a.Outcome == Pending || a.Outcome == Held || a.Outcome == Trusted
}

// provesOwner reports whether an attempt is the owner's by more than its address.
func (a *Attempt) provesOwner() bool {
	return a.hadRightSecret() || a.Lane == slowdoor.LaneDevice || a.Lane == slowdoor.LaneKnown
}

// place is the address of an attempt, in which an IPv6 client's changing half is left out.
func (a *Attempt) place() ident.AddressKey { return ident.Mask{V4: 32, V6: 64}.Trusted(a.IP) }

// likeFor is the longest pause between attempts that are shown as one.
const likeFor = 10 * time.Minute

func (a *Attempt) continues(earlier *Attempt) bool {
	same := *a
	same.Time, same.Count = earlier.Time, earlier.Count
	return same == *earlier && a.Time.Sub(earlier.Time) <= likeFor
}

// attemptsKept is how many of the owner's a name keeps, and how many of strangers'.
const attemptsKept = 16

// An attemptList is a name's attempts, oldest first.
type attemptList []Attempt

// with adds an attempt. If it is like the last one of the owner's, or of the strangers', it
// takes that one's place.
func (l attemptList) with(a Attempt) attemptList {
	for i, earlier := range slices.Backward(l) {
		if earlier.Own != a.Own {
			continue
		}
		if a.continues(&earlier) {
			a.Count += earlier.Count
			l = slices.Delete(l, i, i+1)
		}
		break
	}
	return append(l, a)
}

// tidied returns a new list that is in order, and within its bounds.
func (l attemptList) tidied() (out attemptList) {
	var places []ident.AddressKey
	for i := range l {
		if a := &l[i]; a.provesOwner() && a.IP.IsValid() {
			places = append(places, a.place())
		}
	}
	for _, a := range slices.SortedStableFunc(slices.Values(l), func(a, b Attempt) int { return a.Time.Compare(b.Time) }) {
		a.Own = a.Own || slices.Contains(places, a.place())
		out = out.with(a)
	}
	return out.trimmed(attemptsKept)
}

// trimmed keeps the newest n of the owner's attempts, and of strangers'. Among the owner's, neither
// a guesser at the owner's address nor an account with a look-alike name pushes out the successes.
func (l attemptList) trimmed(n int) attemptList {
	if len(l) <= n {
		return l
	}
	var own, others []int // newest first
	for i := range slices.Backward(l) {
		if l[i].Own {
			own = append(own, i)
		} else if len(others) < n {
			others = append(others, i)
		}
	}
	type group struct {
		spelling string // only of a right secret, since a guesser can make up any number
		proven   bool
	}
	own = trimFairly(own, n, func(i *int) group {
		if a := &l[*i]; a.hadRightSecret() {
			return group{a.Spelling, true}
		}
		return group{"", l[*i].provesOwner()}
	})
	kept := l[:0]
	for _, i := range slices.Sorted(slices.Values(append(own, others...))) {
		kept = append(kept, l[i])
	}
	return kept
}

func (l attemptList) since(oldest int64) attemptList {
	return slices.DeleteFunc(l, func(a Attempt) bool { return a.Time.UnixMilli() < oldest })
}
