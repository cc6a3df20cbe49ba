package authlog

import (
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/slowdoor/slowdoor/internal/textfile"
)

// The groups are the words for an unknown user, the name, the address and the port.
var grammar = []struct {
	verdict
	*regexp.Regexp
}{
	{failed, regexp.MustCompile(`^Failed password for ((?:invalid|illegal) user )?(.*) from (\S+) port (\d+)(?: ssh2)?$`)},
	{failedByKeyboard, regexp.MustCompile(`^Failed keyboard-interactive\S* for ((?:invalid|illegal) user )?(.*) from (\S+) port (\d+)(?: ssh2)?$`)},
	{accepted, regexp.MustCompile(`^Accepted \S+ for ()(.+?) from (\S+) port (\d+)`)},
	{named, regexp.MustCompile(`^(Invalid user) (.*) from (\S+)(?: port (\d+))?$`)},
	{named, regexp.MustCompile(`^(?:Connection (?:closed|reset) by|Disconnected from|Disconnecting) authenticating user ()(\S+) (\S+) port (\d+)`)},
	{named, regexp.MustCompile(`^(?:Connection (?:closed|reset) by|Disconnected from) (invalid user) (.*) (\S+) port (\d+)(?: \[preauth\])?$`)},
}

var repeated = regexp.MustCompile(`^message repeated (\d{1,5}) times: \[ (.*)\]$`)

func byGrammar(line string) (_ message, times int) {
	times = 1
	if m := repeated.FindStringSubmatch(line); m != nil {
		times, _ = strconv.Atoi(m[1])
		line = m[2]
	}
	for _, g := range grammar {
		if m := g.FindStringSubmatch(line); m != nil {
			port, _ := strconv.Atoi(m[4])
			return message{g.verdict, m[2], m[3], port, m[1] != ""}, times
		}
	}
	return message{}, times
}

var messages = []string{
	"Failed password for mara from 192.0.2.7 port 4 ssh2",
	"Failed keyboard-interactive/pam for invalid user mara from 192.0.2.7 port 4",
	"Accepted publickey for mara from 192.0.2.7 port 4 ssh2: RSA",
	"Invalid user mara from 192.0.2.7 port 4",
	"Connection closed by authenticating user mara 192.0.2.7 port 4 [preauth]",
	"Connection reset by invalid user mara 192.0.2.7 port 4 [preauth]",
	"Disconnected from invalid user mara 192.0.2.7 port 4 [preauth]",
	"Disconnecting authenticating user mara 192.0.2.7 port 4: Too many",
	"error: PAM: Authentication failure for illegal user mara from 192.0.2.7",
	"error: PAM: User not known to the underlying authentication module for mara from 192.0.2.7",
	"message repeated 12 times: [ Failed password for mara from 192.0.2.7 port 4 ssh2]",
}

// Each message has a few of its words replaced by a few of another's.
func TestMessagesAreReadByTheGrammar(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	some := func(words []string) (from, to int) {
		from = random.IntN(len(words) + 1)
		return from, min(from+random.IntN(5), len(words))
	}
	others := strings.Split(strings.Join(messages, "  ")+" 123456 4x \xff", " ")
	for i := range 20_000 {
		words := strings.Split(messages[i%len(messages)], " ")
		for range random.IntN(3) {
			from, to := some(words)
			first, last := some(others)
			words = slices.Replace(words, from, to, others[first:last]...)
		}
		line := strings.Join(words, " ")
		inner, times := expandRepeated(line)
		got, ok := readCommon(text(inner))
		if !ok {
			got = message{}
		}
		if want, wantTimes := byGrammar(line); got != want || times != wantTimes {
			t.Fatalf("%q: got %+v %d times, want %+v %d times", line, got, times, want, wantTimes)
		}
	}
}

func TestALineWithNoLoginAllocatesNothing(t *testing.T) {
	for _, stamp := range []string{"Mar  5 14:07:00", "2030-03-05T14:07:00.123456Z"} {
		f := &file{years: years{last: time.Now()}, lines: &textfile.Lines{}, stats: &Stats{}}
		log, line := &system{file: f, ssh: sshd{file: f}}, stamp+" host sshd[1]: Connection closed by 192.0.2.7 port 4 [preauth]"
		if n := testing.AllocsPerRun(10, func() { _ = log.parseSyslog(line) }); n > 0 {
			t.Errorf("%s: %v allocations", stamp, n)
		}
	}
}
