package authlog

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/clientip"
)

// These recognise slowdoor's own log. Docker Compose puts the service's name in front.
var (
	ownJSON       = regexp.MustCompile(`^(?:\S+ +\| )?\{"time":"[^"]*","level":"\w+","msg":"(?:api_listening"|\w+","(?:guard|limit)":)`)
	ownText       = regexp.MustCompile(`^(?:\S+ +\| )?time=\S+ level=[A-Z]+ msg=`)
	composePrefix = regexp.MustCompile(`^\S+ +\| `)
	ownPair       = regexp.MustCompile(`(\w+)=("(?:[^"\\]|\\.)*"|\S*)`)
)

func readOwnLog(f *file) error {
	return f.eachLine(func(line string) error {
		return f.parseOwn(line[len(composePrefix.FindString(line)):], func(at time.Time) Record { return f.begin(f.lines.Number, at, true) })
	})
}

// parseOwn reads a line of slowdoor's own log, in text or JSON.
func (f *file) parseOwn(line string, begin func(time.Time) Record) error {
	f.stats.addFormat("slowdoor")
	e := ownAttributes(line)
	at, err := time.Parse(time.RFC3339, e["time"])
	if err != nil {
		return errFormat
	}
	if dropped, _ := strconv.Atoi(e["dropped_lines"]); dropped > 0 { // most lines have no such count
		f.stats.Remarks["Lines that the server dropped from its log"] += dropped
	}
	r := begin(at)
	r.Guard, r.Realm, r.User = e["guard"], e["realm"], e["user"]
	r.Device, r.Repeat = e["lane"] == string(slowdoor.LaneDevice), e["repeat"] == "true"
	r.IP, _ = clientip.Parse(e["ip"]) // an attempt need not have one
	switch slowdoor.EventKind(e["msg"]) {
	case slowdoor.EventLoginSucceeded:
		r.Outcome = Success
	case slowdoor.EventLoginFailed:
		if e["unknown_user"] == "true" {
			r.Outcome = UnknownUser
		}
	case slowdoor.EventLoginRefused:
		if e["dry_run"] != "true" {
			f.stats.Remarks["Refused logins, left out since their passwords were never checked"]++
		}
		return nil
	default:
		return nil
	}
	f.emit(r)
	return nil
}

// ownAttributes returns none if the line is malformed.
func ownAttributes(line string) map[string]string {
	attributes := map[string]string{}
	if strings.HasPrefix(line, "{") {
		var members map[string]any
		_ = json.Unmarshal([]byte(line), &members)
		for key, value := range members {
			attributes[key] = fmt.Sprint(value)
		}
		return attributes
	}
	for _, pair := range ownPair.FindAllStringSubmatch(line, -1) {
		value, err := pair[2], error(nil)
		if strings.HasPrefix(value, `"`) {
			if value, err = strconv.Unquote(value); err != nil {
				return nil
			}
		}
		attributes[pair[1]] = value
	}
	return attributes
}
