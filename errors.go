package slowdoor

import (
	"errors"
	"fmt"
	"time"

	"github.com/slowdoor/slowdoor/internal/store"
)

// ErrIncomplete is wrapped by the error for a call that lacks the user or the
// address it needs, such as an attempt that no rule can count.
var ErrIncomplete = errors.New("a user or an address is missing")

// ErrNotFound is the error for an id or a token that this guard does not know.
var ErrNotFound = errors.New("no such id")

// ErrCost is wrapped by the error for a cost under 1, or more than a limit could
// ever admit at once.
var ErrCost = errors.New("the cost is out of range")

// ErrUnavailable is wrapped by the error for a call that the store cannot serve
// now, and that [Outage] does not cover. It can be tried again.
var ErrUnavailable = store.ErrUnavailable

// A Reason says why an attempt or a request was refused.
type Reason string

// The reasons. Later versions may add more.
const (
	ReasonLocked  Reason = "locked"  // a rule's lock or wait is running
	ReasonBusy    Reason = "busy"    // attempts in flight did not settle in time
	ReasonFull    Reason = "full"    // the store has no room for a newcomer
	ReasonLimited Reason = "limited" // the request is over a limiter's rate

	ReasonChallenge   Reason = "challenge"   // solving [RefusedError.Challenge] buys an attempt
	ReasonBlocked     Reason = "blocked"     // [Config.Block] has shut the client out
	ReasonUnavailable Reason = "unavailable" // the store is down, under [OutageRefuse]
)

// A RefusedError means that the secret must not be checked, or the request not
// served. Tell the client only RetryAfter: the rule's name would reveal what
// others are doing.
type RefusedError struct {
	Reason Reason
	Rule   string // the rule with the longest wait, if a rule refused

	// RetryAfter is in whole seconds, rounded up, and at least one.
	RetryAfter time.Duration

	// Challenge is set for [ReasonChallenge], and is for the client too.
	Challenge *Challenge
}

func (e *RefusedError) Error() string {
	return fmt.Sprintf("too many attempts: try again in %v", e.RetryAfter)
}

// longestFullWait caps the wait after a lack of room, in milliseconds, since
// room can appear at any time.
const longestFullWait = 60_000

// wholeSeconds rounds a wait in milliseconds up.
func wholeSeconds(ms int64) time.Duration {
	ms = min(ms, maxSpan.Milliseconds()) // or the Duration could overflow
	return time.Duration(max(1, (ms+999)/1000)) * time.Second
}

// A ConfigError is a setting that a guard or a limiter cannot accept.
type ConfigError struct {
	Setting string // as in the server's file, such as "rules.user_ip.max_lock"
	Problem string
	Hint    string
}

func (e *ConfigError) Error() string {
	return fmt.Sprintf("slowdoor: %s: %s (%s)", e.Setting, e.Problem, e.Hint)
}
