package authlog

import (
	"strconv"
	"strings"
)

// A verdict is what one of sshd's messages says of a login.
type verdict int

const (
	noLogin verdict = iota
	named           // the client has given a name, and nothing more is known
	failed
	failedInPAM
	accepted
)

// A message is one of sshd's about a login.
type message struct {
	verdict       verdict
	user, address string
	unknown       bool // there is no such user
}

// readMessage finds the name and the address in a message. The tests have the
// same grammar as regular expressions, which take ten times as long.
//
// sshd logs an unknown name as the client sent it, so the name may imitate the rest of a
// line, as in "root from 192.0.2.1 port 22". Such lines are read backwards from their end,
// which only sshd writes. A line whose end the client can influence, such as "Accepted
// ...", is read forwards, which is safe since its name is a real account's.
func readMessage(line string) message {
	var (
		m  message
		ok bool
		t  = text(line)
	)
	switch {
	case t.cutPrefix("Failed "):
		method := t.cutFirstWord()
		t.cutSuffix(" ssh2")
		ok = (method == "password" || strings.HasPrefix(method, "keyboard-interactive")) &&
			t.cutPrefix(" for ") && t.cutPort() && t.cutLastWord(&m.address) && t.cutSuffix(" from")
		m.verdict, m.unknown = failed, t.cutPrefix("invalid user ")
	case t.cutPrefix("Accepted "):
		return readAccepted(t)
	case t.cutPrefix("Invalid user "):
		t.cutPort()
		ok = t.cutLastWord(&m.address) && t.cutSuffix(" from")
		m.verdict, m.unknown = named, true
	case t.cutPrefix("Connection closed by "), t.cutPrefix("Connection reset by "), t.cutPrefix("Disconnected from "):
		if !t.cutPrefix("invalid user ") {
			return readAuthenticating(t)
		}
		ok = t.cutSuffix(" [preauth]") && t.cutPort() && t.cutLastWord(&m.address)
		m.verdict, m.unknown = named, true
	case t.cutPrefix("Disconnecting "):
		return readAuthenticating(t)
	case t.cutPrefix("error: PAM: Authentication failure for "), t.cutPrefix("error: PAM: User not known to the underlying authentication module for "):
		ok = t.cutLastWord(&m.address) && t.cutSuffix(" from")
		m.verdict, m.unknown = failedInPAM, t.cutPrefix("illegal user ")
	}
	if !ok {
		return message{}
	}
	m.user = string(t)
	return m
}

// readAccepted reads "METHOD for USER from ADDRESS port N". USER may have spaces.
func readAccepted(t text) message {
	if t.cutFirstWord() == "" || !t.cutPrefix(" for ") {
		return message{}
	}
	for i := 1; i < len(t); i++ {
		if rest := t[i:]; rest.cutPrefix(" from ") {
			if address := rest.cutFirstWord(); address != "" && rest.startsWithPort() {
				return message{verdict: accepted, user: string(t[:i]), address: address}
			}
		}
	}
	return message{}
}

// readAuthenticating reads "authenticating user USER ADDRESS port N".
func readAuthenticating(t text) message {
	if !t.cutPrefix("authenticating user ") {
		return message{}
	}
	user := t.cutFirstWord()
	t.cutPrefix(" ")
	if address := t.cutFirstWord(); user != "" && address != "" && t.startsWithPort() {
		return message{verdict: named, user: user, address: address}
	}
	return message{}
}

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

func (t *text) cutPort() bool {
	rest, port := *t, ""
	if !rest.cutLastWord(&port) || !isNumber(port) || !rest.cutSuffix(" port") {
		return false
	}
	*t = rest
	return true
}

func (t *text) startsWithPort() bool {
	rest := *t
	return rest.cutPrefix(" port ") && rest != "" && isNumber(string(rest[:1]))
}

func isNumber(s string) bool {
	for i := range len(s) {
		if s[i] < '0' || s[i] > '9' {
			return false
		}
	}
	return s != ""
}
