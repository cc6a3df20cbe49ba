package authlog

import (
	"cmp"
	"encoding/json"
	"errors"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/leodido/go-syslog/v4/rfc5424"
)

// An entry is one line of a system's log.
type entry struct {
	stamp        string
	program, pid string
	message      string
}

var (
	// otherStamps are those of a day with one digit and no padding, of OpenWrt, of macOS,
	// and of journalctl's short-full and short-unix.
	otherStamps = regexp.MustCompile(`^([A-Z][a-z]{2} \d \d\d:\d\d:\d\d(?:\.\d+)?|\w{3} \w{3} [ \d]\d \d\d:\d\d:\d\d \d{4}|(?:\w{3} )?\d{4}-\d\d-\d\d \d\d:\d\d:\d\d(?:\.\d+)?(?:[+-][\d:]+)?|\d{10}\.\d+) `)
	priority    = regexp.MustCompile(`^<\d{1,3}>(1 )?`)
	macOSHeader = regexp.MustCompile(`^ *0x[0-9a-f]+ +\w+ +0x[0-9a-f]+ +(\d+) `)
	repeatLine  = regexp.MustCompile(`^(?:\S+ ){0,3}(?:last message repeated|above message repeats) (\d{1,5}) times?(?: ---)?$`)
)

// splitSyslog reads a line in RFC 5424's form, or a stamp and then "program[pid]: message".
// Between those two each system has its own words, such as the host and the priority.
func splitSyslog(line string) (e entry, ok bool) {
	if strings.HasPrefix(line, "<") {
		m := priority.FindStringSubmatch(line)
		if m == nil {
			return e, false
		} else if m[1] != "" {
			return splitRFC5424(line)
		}
		line = line[len(m[0]):]
	}
	e.stamp, e.message = cutStamp(line)
	if e.stamp == "" {
		return e, false
	}
	const maxHeaderWords = 8
	for words, rest := 0, e.message; rest != "" && words < maxHeaderWords; words++ {
		var word string
		word, rest, _ = strings.Cut(strings.TrimLeft(rest, " "), " ")
		if !isTag(word) {
			continue
		}
		e.program, e.pid, _ = strings.Cut(strings.Trim(word, "[]:"), "[")
		e.pid, _, _ = strings.Cut(e.pid, ":") // macOS can add the thread
		if e.pid == "" && strings.Contains(e.message, " 0x") {
			if m := macOSHeader.FindStringSubmatch(e.message); m != nil {
				e.pid = m[1]
			}
		}
		e.message = withoutLabels(rest)
		return e, true
	}
	return e, repeatLine.MatchString(e.message) || strings.HasSuffix(e.message, "-- MARK --")
}

// isTag reports whether a word is such as sshd:, sshd[7]:, sshd[7:1f] or [sshd].
func isTag(word string) bool {
	if !strings.HasSuffix(word, ":") && !strings.HasSuffix(word, "]") {
		return false
	}
	name := strings.TrimPrefix(word, "[")
	return word[len(word)-1] == ':' || !isNumber(name[:1])
}

func cutStamp(line string) (stamp, rest string) {
	if n := len(time.Stamp); len(line) > n && line[3] == ' ' && line[9] == ':' && line[12] == ':' {
		fraction, rest, _ := strings.Cut(line[n:], " ")
		return line[:n+len(fraction)], rest
	}
	stamp, rest, _ = strings.Cut(line, " ")
	if len(stamp) >= len(time.DateTime) && stamp[4] == '-' && stamp[10] == 'T' && !strings.ContainsAny(stamp, ",;\t|") {
		return stamp, rest
	}
	if m := otherStamps.FindStringSubmatch(line); m != nil {
		return m[1], line[len(m[0]):]
	}
	return "", line
}

// withoutLabels removes what comes in brackets before a message: Solaris's [ID 800047
// auth.info], macOS's library and subsystem, and Dropbear's own process and stamp.
func withoutLabels(message string) string {
	for strings.HasPrefix(message, "[") || strings.HasPrefix(message, "(") {
		end := strings.IndexAny(message, "])")
		if end < 0 {
			break
		}
		_, message = cutStamp(strings.TrimLeft(message[end+1:], " "))
	}
	return message
}

func splitRFC5424(line string) (e entry, ok bool) {
	parsed, err := rfc5424.NewParser().Parse([]byte(line))
	m, ok := parsed.(*rfc5424.SyslogMessage)
	if err != nil || !ok || m.Timestamp == nil {
		return e, false
	}
	text := func(field *string) string { return *cmp.Or(field, new(string)) }
	message := withoutLabels(strings.TrimLeft(text(m.Message), " \ufeff"))
	return entry{m.Timestamp.Format(time.RFC3339Nano), text(m.Appname), text(m.ProcID), message}, true
}

// A system reads the entries of syslog or the journal.
type system struct {
	*file
	ssh sshd

	// The BSDs and Solaris write a message once, and then how often it was repeated.
	previous entry
	repeats  int // of the next entry, in a file that runs backwards
}

func readSyslog(f *file) error {
	s := &system{file: f, ssh: sshd{file: f}}
	defer s.ssh.closeAll()
	return f.eachLine(s.parseSyslog)
}

// macOSTitles are the lines that `log show` starts with.
var macOSTitles = regexp.MustCompile(`^(?:Timestamp {2,}|Filtering the log data|Skipping info and debug)`)

func (s *system) parseSyslog(line string) error {
	e, ok := splitSyslog(line)
	if !ok {
		if strings.HasPrefix(line, "-- ") || macOSTitles.MatchString(line) || e.stamp != "" && !looksLikeLogin(line) {
			return nil
		}
		return errFormat
	}
	at, hasZone, err := s.parseStamp(e.stamp)
	if err != nil {
		return err
	}
	return s.read(e, s.begin(s.lines.Number, at, hasZone))
}

func (s *system) parseStamp(stamp string) (_ time.Time, hasZone bool, _ error) {
	if !isYearless(stamp) {
		return s.parseTime(stamp)
	}
	at, err := s.years.read(stamp, s.clock.runsBackwards())
	return at, false, err
}

// readJournal reads the output of journalctl -o json.
func readJournal(f *file) error {
	s := &system{file: f, ssh: sshd{file: f}}
	defer s.ssh.closeAll()
	f.stats.addFormat("journald")
	return f.eachLine(func(line string) error {
		var e struct {
			Micros  int64           `json:"__REALTIME_TIMESTAMP,string"`
			PID     string          `json:"_PID"`
			Program string          `json:"SYSLOG_IDENTIFIER"`
			Command string          `json:"_COMM"`
			Message json.RawMessage `json:"MESSAGE"`
		}
		if json.Unmarshal([]byte(line), &e) != nil || e.Micros == 0 {
			return errors.New("it is not an entry as journalctl -o json writes one")
		}
		var message string
		if raw := []byte(nil); json.Unmarshal(e.Message, &message) != nil && json.Unmarshal(e.Message, &raw) == nil {
			message = string(raw) // it is a list of bytes if it is not printable
		}
		return s.read(entry{"", cmp.Or(e.Program, e.Command), e.PID, withoutLabels(message)}, f.begin(f.lines.Number, time.UnixMicro(e.Micros), true))
	})
}

func (s *system) read(e entry, r Record) error {
	times, backwards := 1, s.clock.runsBackwards()
	if !isSSH(e.program) && strings.Contains(e.message, " message repeat") {
		if m := repeatLine.FindStringSubmatch(e.message); m != nil {
			if s.repeats, _ = strconv.Atoi(m[1]); backwards || !isSSH(s.previous.program) { // it is digits
				return nil
			}
			e, times = s.previous, s.repeats
		}
	} else if backwards {
		times += s.repeats
	}
	s.previous, s.repeats = e, 0

	switch {
	case isSSH(e.program):
		if e.stamp != "" {
			s.stats.addFormat("sshd")
		}
		return s.ssh.read(e, r, times)
	case e.program == "slowdoor" && (ownText.MatchString(e.message) || strings.HasPrefix(e.message, "{")):
		return s.parseOwn(e.message, func(time.Time) Record { return r })
	case looksLikeLogin(e.message):
		return errors.New("it looks like a login, but its program is not sshd, Dropbear or slowdoor")
	}
	return nil
}

var (
	loginWords  = regexp.MustCompile(`^Invalid user |(?i)(?:failed|accepted|bad) (?:password|publickey|keyboard|login)|(?:auth|authentication|login) (?:fail|error)`)
	someAddress = regexp.MustCompile(`\d\.\d+\.\d+\.\d|::|(?:[0-9a-f]+:){7}`)
)

// looksLikeLogin reports whether a message may be about a login from the network.
func looksLikeLogin(message string) bool {
	for _, part := range []string{"ail", "AIL", "ccepted", "assword", "ion error", "Invalid user "} { // the expressions are slow
		if strings.Contains(message, part) {
			return loginWords.MatchString(message) && someAddress.MatchString(message)
		}
	}
	return false
}
