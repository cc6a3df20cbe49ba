package authlog

import (
	"encoding/json"
	"errors"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/clientip"
)

// combined reads nginx's and Apache's common and combined logs, also with a
// virtual host in front.
type combined struct{ stateless }

// Both servers escape a quote in whatever a client wrote, so the first one that
// follows a bracket is the server's own.
var combinedLine = regexp.MustCompile(`^(?:\S+:\d+ )??(\S+) - (.*?) \[([^\[\]]+)\] "((?:[^"\\]|\\.)*)" (\d{3}) `)

func (combined) parse(line string, number int, emit func(Record)) error {
	m := combinedLine.FindStringSubmatch(line)
	if m == nil {
		return errFormat
	}
	ip, err := clientip.Parse(m[1])
	if err != nil {
		return badValue("an address", m[1])
	}
	at, err := time.Parse("02/Jan/2006:15:04:05 -0700", m[3])
	if err != nil {
		return badValue("a time", m[3])
	}
	request := strings.Fields(m[4])
	if len(request) != 3 || !strings.HasPrefix(request[2], "HTTP/") {
		return errors.New("it has no valid request line")
	}
	r := Record{Time: at, Outcome: Request, IP: ip, Line: number, Method: request[0], Target: request[1]}
	r.Status, _ = strconv.Atoi(m[5]) // it is digits
	if m[2] != "-" && m[2] != `""` {
		r.User = m[2]
	}
	emit(r)
	return nil
}

// ownLog reads slowdoor's own JSON log. A refused login is left out, since its password
// was never checked.
type ownLog struct{ stateless }

var ownLine = regexp.MustCompile(`^\{"time":"[^"]*","level":"\w+","msg":"(?:api_listening"|\w+","(?:guard|limit)":)`)

func (ownLog) parse(line string, number int, emit func(Record)) error {
	var e struct {
		Time               time.Time
		Msg                slowdoor.EventKind
		Guard, Realm, User string
		IP                 string
		Lane               slowdoor.Lane
		Repeat             bool
		Unknown            bool `json:"unknown_user"`
	}
	if json.Unmarshal([]byte(line), &e) != nil {
		return errFormat
	}
	r := Record{Time: e.Time, Line: number, Guard: e.Guard, Realm: e.Realm, User: e.User, Device: e.Lane == slowdoor.LaneDevice, Repeat: e.Repeat}
	r.IP, _ = clientip.Parse(e.IP) // an attempt need not have one
	switch {
	case e.Msg == slowdoor.EventLoginSucceeded:
		r.Outcome = Success
	case e.Msg != slowdoor.EventLoginFailed:
		return nil
	case e.Unknown:
		r.Outcome = UnknownUser
	}
	emit(r)
	return nil
}
