package authlog

import (
	"errors"
	"net/netip"
	"strings"
	"time"

	"github.com/slowdoor/slowdoor/internal/ident"
)

// isSSH reports whether a program is an SSH server, such as sshd-session or Alpine's sshd.pam.
func isSSH(program string) bool {
	program = program[strings.LastIndexByte(program, '/')+1:]
	return strings.HasPrefix(program, "sshd") || program == "dropbear"
}

// sshd turns an SSH server's messages into records. A connection that names a user and
// then ends with no verdict, as when a key is refused, counts as one failure. The messages
// may come in either direction.
type sshd struct {
	file  *file
	open  map[string]*connection // the latest of each process
	order []*connection          // oldest first

	moduleFailures int  // that PAM's modules have logged
	hasFailures    bool // of its own
}

type connection struct {
	pid   string
	ip    netip.Addr // invalid until a message has it
	port  int
	began time.Time
	other *connection // an earlier one with the same process

	impliedFailure *Record
	hasVerdict     bool
	isOutOfTries   bool
	unplaced       []Record // verdicts that wait for the address

	// PAM and sshd may each report a failure of keyboard-interactive, or only one of them.
	byPAM, byKeyboard int
}

// A connection is forgotten after twice sshd's default LoginGraceTime, or earlier if
// maxConnections newer ones are open.
const (
	connectionLife = 4 * time.Minute
	maxConnections = 10_000
	maxUnplaced    = 10 // as many tries as Dropbear allows; sshd allows 6
	maxSharing     = 50 // connections that are told apart under one process
)

var errNoAddress = errors.New("no line of this connection has its address; if sshd logs host names, set UseDNS no")

// read takes a message that has come so many times.
func (s *sshd) read(e entry, r Record, times int) error {
	for len(s.order) > 0 && (len(s.order) >= maxConnections || r.Time.Sub(s.order[0].began).Abs() > connectionLife) {
		s.closeOldest()
	}
	line, repeats := expandRepeated(e.message)
	m := readMessage(line)
	switch m.verdict {
	case noLogin:
		return nil
	case failedInModule:
		s.moduleFailures += times * repeats
		return nil
	case unclear:
		return errors.New("it is not a login as sshd writes one")
	}
	ip, _ := netip.ParseAddr(m.address) // another line may have it
	c := s.connection(e.pid, ident.PlainIP(ip), m.port, r.Time)
	if r.User = m.user; m.unknown {
		r.Outcome = UnknownUser
	}

	times, counted := min(times*repeats, maxRepeats), max(c.byPAM, c.byKeyboard)
	switch m.verdict {
	case connected:
		return nil
	case outOfTries:
		c.isOutOfTries = true
		return nil
	case named:
		if !c.hasVerdict && (c.impliedFailure == nil || s.file.clock.runsBackwards()) {
			c.impliedFailure = new(r)
			c.impliedFailure.copyStrings()
		}
		return nil
	case accepted:
		r.Outcome = Success
	case failedInPAM:
		c.byPAM += times
		times = c.byPAM - counted
	case failedByKeyboard:
		c.byKeyboard += times
		times = c.byKeyboard - counted
	}
	c.hasVerdict, r.IP = true, c.ip
	s.hasFailures = s.hasFailures || m.verdict != accepted
	for range times {
		switch {
		case c.ip.IsValid():
			s.file.emit(r)
		case len(c.unplaced) < maxUnplaced:
			r.copyStrings()
			c.unplaced = append(c.unplaced, r)
		default:
			return errNoAddress
		}
	}
	return nil
}

// connection finds or opens the one that a message belongs to. A process usually has one,
// but a log may leave the process out, or have the lines of several hosts.
func (s *sshd) connection(pid string, ip netip.Addr, port int, now time.Time) *connection {
	fits := func(c *connection) bool {
		return (c.ip == ip || pid != "" && (!ip.IsValid() || !c.ip.IsValid())) && (c.port == port || port == 0 || c.port == 0)
	}
	latest := s.open[pid]
	for c, n := latest, 0; c != nil && !c.began.IsZero() && n < maxSharing; c, n = c.other, n+1 {
		if fits(c) {
			if c.port = max(c.port, port); ip.IsValid() {
				c.ip = ip
			}
			return c
		}
	}
	if s.open == nil {
		s.open = map[string]*connection{}
	}
	c := &connection{pid: clippedCopy(pid), ip: ip, port: port, began: now, other: latest}
	s.open[c.pid], s.order = c, append(s.order, c)
	return c
}

func (s *sshd) closeOldest() {
	c := s.order[0]
	s.order = s.order[1:]
	if s.open[c.pid] == c {
		delete(s.open, c.pid)
	}
	if c.impliedFailure != nil && !c.hasVerdict {
		c.unplaced = append(c.unplaced, *c.impliedFailure)
	} else if c.isOutOfTries && !c.hasVerdict {
		s.file.stats.Remarks["Connections that used up their tries with no failure in the log, left out"]++
	}
	for _, r := range c.unplaced {
		if r.IP = c.ip; c.ip.IsValid() {
			s.file.emit(r)
		} else {
			s.file.problem(r.Line, errNoAddress)
		}
	}
	*c = connection{} // a later one may still point to it
}

func (s *sshd) closeAll() {
	for len(s.order) > 0 {
		s.closeOldest()
	}
	if s.moduleFailures > 0 && !s.hasFailures {
		s.file.stats.Remarks["Failures that only PAM has logged, left out since sshd's own lines, of priority info, are needed"] += s.moduleFailures
	}
}
