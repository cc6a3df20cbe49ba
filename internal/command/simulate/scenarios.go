package simulate

import (
	"net/netip"
	"time"
)

// A Scenario is something that happens to a site of honest users.
type Scenario struct {
	Name, About string
	guard       string // the guard to attack, if the policy has one of that name; otherwise the default
	site        site
	attacker    attacker
	play        func(*script)
}

// An attacker is what a guesser can do beyond sending passwords. The zero value runs no script.
type attacker struct {
	solves bool // every challenge, at no cost
	// returnsAfter is how long after the attack it tries again the passwords that proved
	// right and did not get it in. No owner has changed theirs by then.
	returnsAfter time.Duration
}

var (
	solver    = attacker{solves: true}
	returning = attacker{solves: true, returnsAfter: fullDay}
	patient   = attacker{solves: true, returnsAfter: 31 * fullDay}
)

// victim is the user whom the attacks on one account are about.
const victim = 0

// Scenarios lists them all.
var Scenarios = []Scenario{
	{Name: "one-host", About: "one address guesses at one name every 5 s", play: oneHost(5 * time.Second)},
	{Name: "spraying", About: "one address tries a new name every 5 s", play: func(s *script) {
		s.guessEvery(5*time.Second, func(i int) (int, netip.Addr) { return i % 5000, bot(0) })
	}},
	{Name: "botnet", About: "5,000 addresses guess at one name every 5 s", play: botnet},
	{Name: "botnet-solver", About: "the same, and they solve every challenge", attacker: solver, play: botnet},
	{Name: "stuffing", About: "a new address tries a leaked name and password every 5 s, and one in 100 is right", play: stuffing(5 * time.Second)},
	{Name: "stuffing-solver", About: "the same, and they solve every challenge", attacker: solver, play: stuffing(5 * time.Second)},
	{Name: "stuffing-return", About: "they also come back a day after, with the passwords that proved right", attacker: returning, play: stuffing(5 * time.Second)},
	{Name: "stuffing-patient", About: "they come back after 31 days, and no owner has changed their password", attacker: patient, play: stuffing(5 * time.Second)},
	{Name: "stuffing-30s", About: "stuffing every 30 s", play: stuffing(30 * time.Second)},
	{Name: "stuffing-2m", About: "stuffing every 2 min", play: stuffing(2 * time.Minute)},
	{Name: "stuffing-6m", About: "stuffing every 6 min, as slowly as the site's debt drains", play: stuffing(6 * time.Minute)},
	{Name: "large-site", About: "stuffing every 2 min, among 20,000 users", site: site{users: 20_000}, play: stuffing(2 * time.Minute)},
	{Name: "ipv6", About: "one /64 tries a new name from a new address every 5 s", play: func(s *script) {
		s.guessEvery(5*time.Second, func(i int) (int, netip.Addr) {
			return i % 5000, netip.AddrFrom16([16]byte{0x20, 0x01, 0x0d, 0xb8, 13: byte(i >> 16), byte(i >> 8), byte(i)})
		})
	}},
	{Name: "lockout", About: "200 addresses try each of 50 names every 2 min, to keep their owners out", play: lockout(200)},
	{Name: "lockout-solver", About: "the same from 50,000 addresses, and they solve every challenge", attacker: solver, play: lockout(50_000)},
	{Name: "low-and-slow", About: "one address guesses at one name every 4 min", play: oneHost(4 * time.Minute)},
	{Name: "office", About: "500 new users log in from one address within an hour, each morning", play: (*script).addOffice},
	{
		Name: "new-site", About: "no attack: the guard's first day, with second factors, twice the typos, and that office, where some give up too",
		site: site{isNew: true, withCodes: true, typoOneIn: 5}, play: (*script).addOffice,
	},
	{Name: "old-password", About: "20 users' phones repeat an old password every minute, from home", play: func(s *script) {
		for at := time.Duration(0); at < s.span(); at += 3 * time.Second {
			person := int(at/(3*time.Second)) % 20
			s.steps = append(s.steps, step{at: at, kind: stale, person: person, ip: home(person)})
		}
	}},
	{Name: "codes", About: "5,000 addresses guess one user's one-time code every 5 s", guard: "otp", play: botnet},
}

func oneHost(gap time.Duration) func(*script) {
	return func(s *script) { s.guessEvery(gap, func(int) (int, netip.Addr) { return victim, bot(0) }) }
}

func botnet(s *script) {
	s.guessEvery(5*time.Second, func(i int) (int, netip.Addr) { return victim, bot(i % 5000) })
}

func stuffing(gap time.Duration) func(*script) {
	return func(s *script) { s.stuffEvery(gap) }
}

func lockout(addresses int) func(*script) {
	return func(s *script) {
		s.guessEvery(2*time.Minute/50, func(i int) (int, netip.Addr) { return i % 50, bot(s.random.IntN(addresses)) })
	}
}
