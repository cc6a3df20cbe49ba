package simulate

import (
	"cmp"
	"math/rand/v2"
	"net/netip"
	"slices"
	"strconv"
	"time"
)

const (
	fullDay = 24 * time.Hour

	loginsPerDay = 3
	daysBefore   = 3 // for which the honest users have been logging in, unless the site is new
	officeSize   = 500
	retryAfter   = 10 * time.Second
)

type kind uint8

const (
	guess    kind = iota
	leaked        // an attacker's guess that is right
	mistyped      // by an honest user
	stale         // an old password, from a device with no token and no script
	givenUp       // a wrong password from someone who will leave, and does so at once if challenged
	right
)

type step struct {
	at        time.Duration // from the scenario's start
	ip        netip.Addr
	person    int
	kind      kind
	ownDevice bool
}

// A script is the list of logins that a scenario makes. It is the same under every policy.
type script struct {
	site
	days   int
	random *rand.Rand
	steps  []step
}

// A site is what the honest users are like.
type site struct {
	users     int
	typoOneIn int  // one try in so many is mistyped
	isNew     bool // the guard has seen none of them before
	withCodes bool // every other one has a second factor
}

func newScript(sc *Scenario, opts Options) *script {
	s := &script{site: sc.site, days: opts.Days, random: rand.New(rand.NewPCG(opts.Seed, 0))}
	s.users, s.typoOneIn = cmp.Or(opts.Users, s.users, 200), cmp.Or(s.typoOneIn, 10)
	s.addHonestUsers()
	sc.play(s)
	slices.SortStableFunc(s.steps, func(a, b step) int { return cmp.Compare(a.at, b.at) })
	return s
}

func (s *script) span() time.Duration { return time.Duration(s.days) * fullDay }

func (s *script) within(d time.Duration) time.Duration {
	return time.Duration(s.random.Int64N(int64(d)))
}

func (s *script) oneIn(n int) bool { return s.random.IntN(n) == 0 }

func (s *script) guessEvery(gap time.Duration, next func(i int) (person int, ip netip.Addr)) {
	for i := range int(s.span() / gap) {
		person, ip := next(i)
		s.steps = append(s.steps, step{at: time.Duration(i) * gap, kind: guess, person: person, ip: ip})
	}
}

// stuffEvery tries leaked pairs, each from a new address. One in each hundred is right.
// Those are the honest users' accounts first, and then accounts that nobody uses any more.
func (s *script) stuffEvery(gap time.Duration) {
	var rightOne int
	for i := range int(s.span() / gap) {
		if i%100 == 0 {
			rightOne = i + s.random.IntN(100)
		}
		pair := step{at: time.Duration(i) * gap, kind: guess, person: i, ip: bot(i)}
		if i == rightOne {
			pair.kind, pair.person = leaked, i/100
		}
		s.steps = append(s.steps, pair)
	}
}

// logIn adds a login, after any typos. Of those who may give up, one in twenty tries up to
// three wrong passwords instead, and leaves.
func (s *script) logIn(login step, mayGiveUp bool) {
	add := func(k kind) {
		login.kind = k
		s.steps = append(s.steps, login)
		login.at += retryAfter
	}
	if mayGiveUp && s.oneIn(20) {
		for range 1 + s.random.IntN(3) {
			add(givenUp)
		}
		return
	}
	for s.oneIn(s.typoOneIn) {
		add(mistyped)
	}
	add(right)
}

// addHonestUsers has one login in five come from a new address, and a quarter of
// those from a new device too. People may give up on a new device, and on their first day.
func (s *script) addHonestUsers() {
	firstDay := -daysBefore
	if s.isNew {
		firstDay = 0
	}
	for day := firstDay; day < s.days; day++ {
		for i := range s.users * loginsPerDay {
			person := i % s.users
			login := step{at: time.Duration(day)*fullDay + 7*time.Hour + s.within(16*time.Hour), person: person, ip: home(person), ownDevice: true}
			if s.oneIn(5) {
				login.ip, login.ownDevice = away(s.random.IntN(1<<16)), !s.oneIn(4)
			}
			s.logIn(login, !login.ownDevice || day == firstDay)
		}
	}
}

// addOffice has further users log in from one address within an hour, each morning.
func (s *script) addOffice() {
	for day := range s.days {
		for i := range officeSize {
			at := time.Duration(day)*fullDay + 8*time.Hour + s.within(time.Hour)
			s.logIn(step{at: at, person: s.users + i, ip: bot(0), ownDevice: true}, s.isNew && day == 0)
		}
	}
}

func name(person int) string { return "user" + strconv.Itoa(person) }

// Each of these addresses is in a subnet of its own.
func bot(n int) netip.Addr {
	return netip.AddrFrom4([4]byte{byte(30 + n>>16), byte(n >> 8), byte(n), 1})
}
func home(n int) netip.Addr { return netip.AddrFrom4([4]byte{20, byte(n >> 8), byte(n), 1}) }
func away(n int) netip.Addr { return netip.AddrFrom4([4]byte{21, byte(n >> 8), byte(n), 1}) }
func back(n int) netip.Addr { return netip.AddrFrom4([4]byte{22, byte(n >> 8), byte(n), 1}) }
