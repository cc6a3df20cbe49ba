package authlog

import (
	"strconv"
	"strings"
)

// A verdict is what one of sshd's messages says of a login.
type verdict int

const (
	noLogin    verdict = iota
	unclear            // it is about a login, and cannot be read
	connected          // it has only the client's address
	named              // the client has given a name, and nothing more is known
	outOfTries         // it does not say what was tried
	failed
	failedByKeyboard
	failedInPAM
	failedInModule // one of PAM's, after which another may still accept the password
	accepted
)

// A message is one of sshd's about a login.
type message struct {
	verdict       verdict
	user, address string
	port          int
	unknown       bool // there is no such user
}

func readMessage(line string) message {
	m, ok := readCommon(text(line))
	if !ok {
		return readDialect(line)
	}
	if m.user == "<invalid username>" { // Solaris hides it
		m.user, m.unknown = "", true
	}
	return m
}

// readCommon reads the messages that make up most of OpenSSH's logs. The tests have the
// same grammar as regular expressions, which take ten times as long.
//
// sshd logs an unknown name as the client sent it, so the name may imitate the rest of a
// line, as in "root from 192.0.2.1 port 22". Such lines are read backwards from their end,
// which only sshd writes. A line whose end the client can influence, such as "Accepted
// ...", is read forwards, which is safe since its name is a real account's.
func readCommon(t text) (m message, ok bool) {
	switch {
	case t.cutPrefix("Failed "):
		method := t.cutFirstWord()
		if m.verdict = failed; method != "password" {
			m.verdict = failedByKeyboard
		}
		t.cutSuffix(" ssh2")
		ok = (method == "password" || strings.HasPrefix(method, "keyboard-interactive")) &&
			t.cutPrefix(" for ") && t.cutPort(&m.port) && t.cutLastWord(&m.address) && t.cutSuffix(" from")
		m.unknown = t.cutPrefix("invalid user ") || t.cutPrefix("illegal user ")
	case t.cutPrefix("Accepted "):
		return readAccepted(t)
	case t.cutPrefix("Invalid user "):
		t.cutPort(&m.port)
		ok = t.cutLastWord(&m.address) && t.cutSuffix(" from")
		m.verdict, m.unknown = named, true
	case t.cutPrefix("Connection closed by "), t.cutPrefix("Connection reset by "), t.cutPrefix("Disconnected from "):
		if !t.cutPrefix("invalid user ") {
			return readAuthenticating(t)
		}
		t.cutSuffix(" [preauth]")
		ok = t.cutPort(&m.port) && t.cutLastWord(&m.address)
		m.verdict, m.unknown = named, true
	case t.cutPrefix("Disconnecting "):
		return readAuthenticating(t)
	}
	m.user = string(t)
	return m, ok
}

// readAccepted reads "METHOD for USER from ADDRESS port N". USER may have spaces.
func readAccepted(t text) (message, bool) {
	if t.cutFirstWord() == "" || !t.cutPrefix(" for ") {
		return message{}, false
	}
	for i := 1; i < len(t); i++ {
		if rest := t[i:]; rest.cutPrefix(" from ") {
			m := message{verdict: accepted, user: string(t[:i]), address: rest.cutFirstWord()}
			if m.address != "" && rest.startsWithPort(&m.port) {
				return m, true
			}
		}
	}
	return message{}, false
}

// readAuthenticating reads "authenticating user USER ADDRESS port N".
func readAuthenticating(t text) (m message, ok bool) {
	if !t.cutPrefix("authenticating user ") {
		return m, false
	}
	m.verdict, m.user = named, t.cutFirstWord()
	t.cutPrefix(" ")
	m.address = t.cutFirstWord()
	return m, m.user != "" && m.address != "" && t.startsWithPort(&m.port)
}

// maxRepeats bounds the records from one line.
const maxRepeats = 99_999

// expandRepeated reads syslog's "message repeated N times: [ MESSAGE]". It returns any
// other line as it is, with a count of 1.
func expandRepeated(line string) (message string, times int) {
	if t := text(line); t.cutPrefix("message repeated ") {
		if n := t.cutFirstWord(); isNumber(n) && len(n) <= 5 && t.cutPrefix(" times: [ ") && t.cutSuffix("]") {
			times, _ = strconv.Atoi(n) // it is digits
			return string(t), times
		}
	}
	return line, 1
}

// A text is what remains of a message. Its cut methods remove what they find at its start
// or its end, and leave it as it is if they find nothing.
type text string

func (t *text) cutPrefix(prefix string) bool {
	rest, ok := strings.CutPrefix(string(*t), prefix)
	*t = text(rest)
	return ok
}

func (t *text) cutSuffix(suffix string) bool {
	rest, ok := strings.CutSuffix(string(*t), suffix)
	*t = text(rest)
	return ok
}

// cutFirstWord leaves the space after the word.
func (t *text) cutFirstWord() string {
	word, _, _ := strings.Cut(string(*t), " ")
	*t = (*t)[len(word):]
	return word
}

// cutLastWord also takes the space before the word, which must be there.
func (t *text) cutLastWord(word *string) bool {
	i := strings.LastIndexByte(string(*t), ' ')
	if i < 0 || i == len(*t)-1 {
		return false
	}
	*t, *word = (*t)[:i], string((*t)[i+1:])
	return true
}

func (t *text) cutPort(port *int) bool {
	rest, digits := *t, ""
	if !rest.cutLastWord(&digits) || !isNumber(digits) || !rest.cutSuffix(" port") {
		return false
	}
	*t = rest
	*port, _ = strconv.Atoi(digits) // it only tells connections apart
	return true
}

func (t *text) startsWithPort(port *int) bool {
	rest, ok := strings.CutPrefix(string(*t), " port ")
	digits := rest[:len(rest)-len(strings.TrimLeft(rest, "0123456789"))]
	*port, _ = strconv.Atoi(digits) // it only tells connections apart
	return ok && digits != ""
}

func isNumber(s string) bool {
	for i := range len(s) {
		if s[i] < '0' || s[i] > '9' {
			return false
		}
	}
	return s != ""
}
