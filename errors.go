package slowdoor

import (
	"errors"
	"fmt"
	"regexp"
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

// errContended is for a call that could not get its turn at some keys. Callers retry
// it like an outage, but the store is up, so [Outage] does not apply.
var errContended = fmt.Errorf("%w: too many calls are changing the same keys", ErrUnavailable)

// publicError turns a store's error into one that callers can branch on.
func publicError(err error) error {
	if full, ok := errors.AsType[*store.FullError](err); ok {
		return &RefusedError{Reason: ReasonFull, RetryAfter: wholeSeconds(min(full.Wait, longestFullWait))}
	}
	if errors.Is(err, store.ErrContended) {
		return errContended
	}
	return err
}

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

	// Rule is the rule with the longest wait, if a rule refused. For [ReasonChallenge]
	// it is the rule whose lock a solved challenge would get past, with its wait in
	// RetryAfter, and it is empty if only a signal calls for the challenge.
	Rule string

	// RetryAfter is in whole seconds, rounded up, and at least one.
	RetryAfter time.Duration

	// Challenge is set for [ReasonChallenge], and is for the client too.
	Challenge *Challenge
}

func (e *RefusedError) Error() string {
	return fmt.Sprintf("too many attempts: try again in %v", e.RetryAfter)
}

func asRefusal(err error) *RefusedError {
	refusal, _ := errors.AsType[*RefusedError](err)
	return refusal
}

func isFull(err error) bool {
	refusal := asRefusal(err)
	return refusal != nil && refusal.Reason == ReasonFull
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

// These bounds keep the rules' arithmetic far from overflow.
const (
	maxRules = 32
	maxCount = 1_000_000
	maxSpan  = 3650 * day
)

var validName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_-]{0,63}$`)

func checkName(setting, name string) *ConfigError {
	if validName.MatchString(name) {
		return nil
	}
	return &ConfigError{setting, fmt.Sprintf("%q is not a valid name", name), "use up to 64 letters, digits, - and _"}
}

func checkRange(setting string, n, most int) *ConfigError {
	if 1 <= n && n <= most {
		return nil
	}
	return &ConfigError{setting, fmt.Sprintf("is %d", n), fmt.Sprintf("set a number from 1 to %d", most)}
}

func checkSpan(setting string, d time.Duration) *ConfigError {
	if time.Millisecond <= d && d <= maxSpan {
		return nil
	}
	return &ConfigError{setting, fmt.Sprintf("is %v", d), "set a time from 1ms to ten years"}
}

func checkOrder(setting string, d time.Duration, capName string, limit time.Duration) *ConfigError {
	if d <= limit {
		return nil
	}
	return &ConfigError{setting, fmt.Sprintf("%v is longer than %s, %v", d, capName, limit), "shorten it, or raise " + capName}
}
