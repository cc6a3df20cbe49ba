package authlog

import (
	"encoding/json"
	"net/netip"
	"strings"
	"time"

	"github.com/slowdoor/slowdoor/internal/ident"
)

// syslog reads sshd's lines in a system log, with timestamps like "Jan  2 15:04:05" or in
// ISO 8601.
type syslog struct {
	sshd
	years *years
}

// splitSyslog returns a line's stamp, and the "host program[pid]: message" after it.
func splitSyslog(line string) (stamp, rest string, ok bool) {
	if n := len(time.Stamp); len(line) > n && line[3] == ' ' && line[9] == ':' && line[12] == ':' {
		fraction, rest, _ := strings.Cut(line[n:], " ")
		return line[:n+len(fraction)], rest, true
	}
	stamp, rest, _ = strings.Cut(line, " ")
	isISO := len(stamp) >= 20 && stamp[4] == '-' && stamp[10] == 'T' && !strings.ContainsAny(stamp, ";\t")
	return stamp, rest, isISO && strings.Contains(rest, ": ") && !strings.Contains(stamp, ",")
}

func (s *syslog) parse(line string, number int, emit func(Record)) error {
	stamp, rest, ok := splitSyslog(line)
	if !ok {
		if strings.HasPrefix(line, "-- ") { // journalctl's own remarks
			return nil
		}
		return errFormat
	}
	at, err := s.time(stamp)
	if err != nil {
		return err
	}
	process, message, _ := strings.Cut(rest, ": ")
	program, _, _ := strings.Cut(process[strings.LastIndexByte(process, ' ')+1:], "[")
	return s.read(program, process, message, Record{Time: at, Line: number}, emit)
}

func (s *syslog) time(stamp string) (time.Time, error) {
	if stamp[3] == ' ' {
		if at, err := s.years.read(stamp); err == nil {
			return at, nil
		}
	}
	return parseTime(stamp, "")
}

// journald reads the output of journalctl -o json.
type journald struct{ sshd }

func (j *journald) parse(line string, number int, emit func(Record)) error {
	var entry struct {
		Micros  int64           `json:"__REALTIME_TIMESTAMP,string"`
		Host    string          `json:"_HOSTNAME"`
		PID     string          `json:"_PID"`
		Program string          `json:"SYSLOG_IDENTIFIER"`
		Message json.RawMessage `json:"MESSAGE"`
	}
	if json.Unmarshal([]byte(line), &entry) != nil || entry.Micros == 0 {
		return errFormat
	}
	var message string
	if raw := []byte(nil); json.Unmarshal(entry.Message, &message) != nil && json.Unmarshal(entry.Message, &raw) == nil {
		message = string(raw) // it is a list of bytes if it is not printable
	}
	return j.read(entry.Program, entry.Host+" "+entry.PID, message, Record{Time: time.UnixMicro(entry.Micros).UTC(), Line: number}, emit)
}

// sshd turns the SSH server's messages into records. A connection that names a user and
// then ends with no "Failed" or "Accepted" line, as when a key is refused, counts as one
// failure.
type sshd struct {
	open  map[connectionID]*connection
	order []*connection // oldest first
}

type connectionID struct{ process, address string }

type connection struct {
	id             connectionID
	began          time.Time
	impliedFailure *Record
	hasVerdict     bool
	inPAM          bool // its failures are reported by PAM
}

// A connection is forgotten after twice sshd's default LoginGraceTime, or earlier if
// maxConnections newer ones are open.
const (
	connectionLife = 4 * time.Minute
	maxConnections = 10_000
)

func (s *sshd) read(program, process, line string, r Record, emit func(Record)) error {
	if program != "sshd" && program != "sshd-session" && program != "sshd-auth" {
		return nil
	}
	for len(s.order) > 0 && (len(s.order) >= maxConnections || r.Time.Sub(s.order[0].began) > connectionLife) {
		s.closeOldest(emit)
	}
	line, times := expandRepeated(line)
	m := readMessage(line)
	if m.verdict == noLogin {
		if strings.HasPrefix(line, "Failed password") || strings.HasPrefix(line, "Accepted password") {
			return badValue("a login as sshd writes one", line)
		}
		return nil
	}
	ip, err := netip.ParseAddr(m.address)
	if err != nil {
		return badValue("an address", m.address)
	}
	r.User, r.IP = m.user, ident.PlainIP(ip)
	if m.unknown {
		r.Outcome = UnknownUser
	}

	c := s.connection(connectionID{process, m.address}, r.Time)
	switch m.verdict {
	case accepted:
		r.Outcome = Success
	case failedInPAM:
		c.inPAM = true
	case failed:
		if c.inPAM && strings.HasPrefix(line, "Failed keyboard") {
			return nil // it is the same failure again
		}
	default:
		if c.impliedFailure == nil && !c.hasVerdict {
			c.impliedFailure = new(r)
			c.impliedFailure.copyStrings()
		}
		return nil
	}
	c.hasVerdict = true
	for range times {
		emit(r)
	}
	return nil
}

func (s *sshd) connection(id connectionID, now time.Time) *connection {
	if s.open == nil {
		s.open = map[connectionID]*connection{}
	}
	c := s.open[id]
	if c == nil {
		id = connectionID{clippedCopy(id.process), clippedCopy(id.address)}
		c = &connection{id: id, began: now}
		s.open[id], s.order = c, append(s.order, c)
	}
	return c
}

func (s *sshd) closeOldest(emit func(Record)) {
	c := s.order[0]
	s.order = s.order[1:]
	delete(s.open, c.id)
	if c.impliedFailure != nil && !c.hasVerdict {
		emit(*c.impliedFailure)
	}
}

func (s *sshd) end(emit func(Record)) error { //nolint:unparam // the parser interface asks for the error
	for len(s.order) > 0 {
		s.closeOldest(emit)
	}
	return nil
}
