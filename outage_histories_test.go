package slowdoor_test

import (
	"context"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/internal/testkit/faulty"
)

// A turn is one step of a history on three replicas.
type turn struct {
	Replica  int
	State    faulty.State
	Everyone bool // all replicas see the store in that state
	Event    string
	Guesses  int
	Ending   string // "fail", "lapse", or "later" to fail after the next turn's change of state
	Pause    time.Duration
}

var turns = rapid.Custom(func(t *rapid.T) turn {
	return turn{
		Replica:  rapid.IntRange(0, 2).Draw(t, "replica"),
		State:    rapid.SampledFrom([]faulty.State{faulty.Down, faulty.Up, faulty.Full, faulty.Up, faulty.LosesReply, faulty.LosesWrite}).Draw(t, "state"),
		Everyone: rapid.Bool().Draw(t, "everyone"),
		Event:    rapid.SampledFrom([]string{"", "", "hand over", "reload", "restart"}).Draw(t, "event"),
		Guesses:  rapid.SampledFrom([]int{12, 1, 0, 4}).Draw(t, "guesses"),
		Ending:   rapid.SampledFrom([]string{"fail", "later", "lapse"}).Draw(t, "ending"),
		Pause:    rapid.SampledFrom([]time.Duration{0, time.Second, time.Minute, 7 * time.Minute, 20 * time.Minute, time.Hour}).Draw(t, "pause"),
	}
})

// A history is an attack on mara, and on a limit, through three replicas.
type history struct {
	*fleet
	seats    [3]seat
	budgets  []*budget // the first is the shared store's
	all      budget
	inFlight []*slowdoor.Attempt
}

// A seat is one replica, through its restarts.
type seat struct {
	*replica
	limit *slowdoor.Limiter
	alone *budget
}

// A budget is what was granted in one place: by the shared store, or by a replica alone.
type budget struct {
	guesses, requests []time.Time
	restarts          []time.Time // those while the store was down, which grant one guess each
}

// start starts or restarts a replica. One that finds the store down carries on its
// predecessor's budget of guesses. One that can read it is a further replica.
func (h *history) start(s *seat, state faulty.State) {
	if state == faulty.Down {
		s.alone.restarts, s.alone.requests = append(s.alone.restarts, h.clock.now()), nil
	}
	s.replica = h.fleet.start(state)
	s.limit = s.limiter(slowdoor.SlidingLog)
	if state != faulty.Down {
		h.newBudget(s)
	}
}

func (h *history) newBudget(s *seat) {
	s.alone = &budget{}
	h.budgets = append(h.budgets, s.alone)
}

func (h *history) play(tu turn) {
	ctx, s := context.Background(), &h.seats[tu.Replica]
	for i := range h.seats {
		if other := &h.seats[i]; other == s || tu.Everyone {
			if !other.link.Reached() && tu.State != faulty.Down {
				h.newBudget(other)
			}
			other.link.Set(tu.State)
		}
	}
	for _, a := range h.inFlight {
		must(a.Fail(ctx))
	}
	h.inFlight = nil

	switch tu.Event {
	case "hand over":
		s.link.HandOver()
	case "reload":
		must(0, s.Update(h.config))
		s.limit = s.limiter(slowdoor.SlidingLog)
	case "restart":
		h.start(s, s.link.State())
	}

	granter := func() *budget {
		if s.store.Health().Down {
			return s.alone
		}
		return h.budgets[0]
	}
	for range tu.Guesses {
		if a, err := s.Begin(ctx, h.stranger()); err == nil {
			granter().guesses, h.all.guesses = append(granter().guesses, h.clock.now()), append(h.all.guesses, h.clock.now())
			switch tu.Ending {
			case "fail":
				must(a.Fail(ctx))
			case "later":
				h.inFlight = append(h.inFlight, a)
			}
		}
		if request(s.limit, 1) == 1 {
			granter().requests = append(granter().requests, h.clock.now())
		}
	}
	h.clock.advance(tu.Pause)
}

// most returns the most times in any span, less the allowances among them.
func most(times, allowances []time.Time, span time.Duration) (worst int) {
	for first, from := range times {
		n := 0
		for _, at := range times[first:] {
			if at.Sub(from) >= span {
				break
			}
			n++
			worst = max(worst, n-between(allowances, from, at))
		}
	}
	return worst
}

// between counts the sorted times from one to another, both included.
func between(times []time.Time, from, to time.Time) int {
	first, _ := slices.BinarySearchFunc(times, from, time.Time.Compare)
	end, _ := slices.BinarySearchFunc(times, to.Add(1), time.Time.Compare)
	return end - first
}

// The bound is N ceilings a day and the shared one. The test holds each of those budgets
// to its own ceiling, which is stricter than holding their sum to it.
func TestNoHistoryOfOutagesBeatsTheBoundOrKeepsTheOwnerOut(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	var worstAlone, worstTogether int
	rapid.Check(t, func(t *rapid.T) {
		h := &history{fleet: newFleet(t), budgets: []*budget{{}}}
		for i := range h.seats {
			h.start(&h.seats[i], faulty.Up)
		}
		owner := slowdoor.Login{User: "mara", IP: bot(1), Device: must(h.seats[0].Trust(ctx, mara)).Device}
		strategy := rapid.SliceOfN(turns, 2, 8).Draw(t, "strategy")
		// In some histories the store stays down, since that is where restarts could gain most.
		staysDown := rapid.IntRange(0, 4).Draw(t, "stays down") == 4

		end, ownersLost := h.clock.now().Add(30*time.Hour), 0
		for i := 0; i < 150 && h.clock.now().Before(end); i++ {
			tu := strategy[i%len(strategy)]
			if staysDown {
				tu.State = faulty.Down
			}
			h.play(tu)
			r := h.seats[tu.Replica]
			// If the owner's own reservation gets no reply, and its replica then crashes, it
			// lapses. Ten of those would demote the device, and that is not the strangers' doing.
			if state := r.link.State(); state == faulty.LosesReply {
				if ownersLost++; ownersLost > 4 {
					r.link.Set(faulty.Down)
				}
			}
			a, err := r.Begin(ctx, owner)
			if err != nil || a.Lane() != slowdoor.LaneDevice {
				t.Fatalf("after turn %d the owner is not in the device lane: %v", i, err)
			}
			owner.Device = must(a.Succeed(ctx)).Device
		}

		for i, b := range h.budgets {
			guesses, requests := most(b.guesses, b.restarts, 24*time.Hour), most(b.requests, nil, time.Hour)
			if guesses > ceiling || requests > 10 {
				t.Fatalf("budget %d granted %d guesses in a day and %d requests in an hour", i, guesses, requests)
			}
			if i > 0 {
				worstAlone = max(worstAlone, guesses)
			}
		}
		if restarts := slices.ContainsFunc(strategy, func(tu turn) bool { return tu.Event == "restart" }); !restarts {
			worstTogether = max(worstTogether, most(h.all.guesses, nil, 24*time.Hour))
		}
	})
	t.Logf("the most guesses in a day were %d on one replica alone, and %d on all three with no restart", worstAlone, worstTogether)
	if worstAlone < 70 || worstTogether <= ceiling || worstTogether > 4*ceiling {
		t.Error("that is beyond the bound, or the search is too weak to show anything")
	}
}
