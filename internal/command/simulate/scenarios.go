package simulate

import (
	"net/netip"
	"strconv"
	"time"
)

// A Scenario is something that happens to a site of honest users.
type Scenario struct {
	Name, About string
	guard       string // the guard to attack, if the policy has one of that name; otherwise the default
	play        func(*script)
}

// victim is the name of the user whom the attacks on one account are about.
const victim = "user0"

// Scenarios lists them all.
var Scenarios = []Scenario{
	{Name: "one-host", About: "one address guesses at one name every 5 s", play: func(s *script) {
		s.guessEvery(5*time.Second, func(int) (string, netip.Addr) { return victim, bot(0) })
	}},
	{Name: "spraying", About: "one address tries a new name every 5 s", play: func(s *script) {
		s.guessEvery(5*time.Second, func(i int) (string, netip.Addr) { return name(i % 5000), bot(0) })
	}},
	{Name: "botnet", About: "5,000 addresses guess at one name every 5 s", play: func(s *script) {
		s.guessEvery(5*time.Second, func(i int) (string, netip.Addr) { return victim, bot(i % 5000) })
	}},
	{Name: "stuffing", About: "a new address tries a new name every 5 s", play: func(s *script) {
		s.guessEvery(5*time.Second, func(i int) (string, netip.Addr) { return name(i), bot(i) })
	}},
	{Name: "ipv6", About: "one /64 tries a new name from a new address every 5 s", play: func(s *script) {
		s.guessEvery(5*time.Second, func(i int) (string, netip.Addr) {
			return name(i % 5000), netip.AddrFrom16([16]byte{0x20, 0x01, 0x0d, 0xb8, 13: byte(i >> 16), byte(i >> 8), byte(i)})
		})
	}},
	{Name: "lockout", About: "200 addresses try each of 50 names every 2 min, to keep their owners out", play: func(s *script) {
		s.guessEvery(2*time.Minute/50, func(i int) (string, netip.Addr) { return name(i % 50), bot(s.random.IntN(200)) })
	}},
	{Name: "low-and-slow", About: "one address guesses at one name every 4 min", play: func(s *script) {
		s.guessEvery(4*time.Minute, func(int) (string, netip.Addr) { return victim, bot(0) })
	}},
	{Name: "office", About: "500 new users log in from one address within an hour, each morning", play: func(s *script) {
		for day := range s.days {
			for i := range 500 {
				s.logIn(time.Duration(day)*fullDay+8*time.Hour+s.within(time.Hour), people+i, bot(0), true)
			}
		}
	}},
	{Name: "old-password", About: "20 users' phones repeat an old password every minute, from home", play: func(s *script) {
		for at := time.Duration(0); at < s.span(); at += 3 * time.Second {
			person := int(at/(3*time.Second)) % 20
			s.steps = append(s.steps, step{at: at, kind: stale, user: name(person), ip: home(person)})
		}
	}},
	{Name: "codes", About: "5,000 addresses guess one user's one-time code every 5 s", guard: "otp", play: func(s *script) {
		s.guessEvery(5*time.Second, func(i int) (string, netip.Addr) { return victim, bot(i % 5000) })
	}},
}

func name(person int) string { return "user" + strconv.Itoa(person) }

// Each of these addresses is in a subnet of its own.
func bot(n int) netip.Addr {
	return netip.AddrFrom4([4]byte{byte(30 + n>>16), byte(n >> 8), byte(n), 1})
}
func home(n int) netip.Addr { return netip.AddrFrom4([4]byte{20, byte(n >> 8), byte(n), 1}) }
func away(n int) netip.Addr { return netip.AddrFrom4([4]byte{21, byte(n >> 8), byte(n), 1}) }
