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
// A name that does not exist is the client's own text, and may imitate the rest
// of a line. So it is read from the line's end, where only sshd writes. Where the
// end is the client's, as after "Accepted", the name is a real one.
func readMessage(line string) message {
	var (
		m  message
		ok bool
		t  = text(line)
	)
	switch {
	case t.start("Failed "):
		method := t.firstWord()
		t.end(" ssh2")
		ok = (method == "password" || strings.HasPrefix(method, "keyboard-interactive")) &&
			t.start(" for ") && t.endPort() && t.lastWord(&m.address) && t.end(" from")
		m.verdict, m.unknown = failed, t.start("invalid user ")
	case t.start("Accepted "):
		return readAccepted(t)
	case t.start("Invalid user "):
		t.endPort()
		ok = t.lastWord(&m.address) && t.end(" from")
		m.verdict, m.unknown = named, true
	case t.start("Connection closed by "), t.start("Connection reset by "), t.start("Disconnected from "):
		if !t.start("invalid user ") {
			return readAuthenticating(t)
		}
		ok = t.end(" [preauth]") && t.endPort() && t.lastWord(&m.address)
		m.verdict, m.unknown = named, true
	case t.start("Disconnecting "):
		return readAuthenticating(t)
	case t.start("error: PAM: Authentication failure for "), t.start("error: PAM: User not known to the underlying authentication module for "):
		ok = t.lastWord(&m.address) && t.end(" from")
		m.verdict, m.unknown = failedInPAM, t.start("illegal user ")
	}
	if !ok {
		return message{}
	}
	m.user = string(t)
	return m
}

// readAccepted reads "METHOD for USER from ADDRESS port N". USER may have spaces.
func readAccepted(t text) message {
	if t.firstWord() == "" || !t.start(" for ") {
		return message{}
	}
	for i := 1; i < len(t); i++ {
		if rest := t[i:]; rest.start(" from ") {
			if address := rest.firstWord(); address != "" && rest.startsWithPort() {
				return message{verdict: accepted, user: string(t[:i]), address: address}
			}
		}
	}
	return message{}
}

// readAuthenticating reads "authenticating user USER ADDRESS port N".
func readAuthenticating(t text) message {
	if !t.start("authenticating user ") {
		return message{}
	}
	user := t.firstWord()
	t.start(" ")
	if address := t.firstWord(); user != "" && address != "" && t.startsWithPort() {
		return message{verdict: named, user: user, address: address}
	}
	return message{}
}

// unfold reads syslog's "message repeated N times: [ MESSAGE]". Any other is there once.
func unfold(line string) (message string, times int) {
	if t := text(line); t.start("message repeated ") {
		if n := t.firstWord(); isNumber(n) && len(n) <= 5 && t.start(" times: [ ") && t.end("]") {
			times, _ = strconv.Atoi(n) // it is digits
			return string(t), times
		}
	}
	return line, 1
}

// A text is read from both ends. Its methods remove what they find, and leave
// it as it is if they find nothing.
type text string

func (t *text) start(prefix string) bool {
	rest, ok := strings.CutPrefix(string(*t), prefix)
	*t = text(rest)
	return ok
}

func (t *text) end(suffix string) bool {
	rest, ok := strings.CutSuffix(string(*t), suffix)
	*t = text(rest)
	return ok
}

// firstWord leaves the space after the word.
func (t *text) firstWord() string {
	word, _, _ := strings.Cut(string(*t), " ")
	*t = (*t)[len(word):]
	return word
}

// lastWord also takes the space before the word, which must be there.
func (t *text) lastWord(word *string) bool {
	i := strings.LastIndexByte(string(*t), ' ')
	if i < 0 || i == len(*t)-1 {
		return false
	}
	*t, *word = (*t)[:i], string((*t)[i+1:])
	return true
}

func (t *text) endPort() bool {
	rest, port := *t, ""
	if !rest.lastWord(&port) || !isNumber(port) || !rest.end(" port") {
		return false
	}
	*t = rest
	return true
}

func (t *text) startsWithPort() bool {
	rest := *t
	return rest.start(" port ") && rest != "" && isNumber(string(rest[:1]))
}

func isNumber(s string) bool {
	for i := range len(s) {
		if s[i] < '0' || s[i] > '9' {
			return false
		}
	}
	return s != ""
}
