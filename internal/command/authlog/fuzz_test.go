package authlog_test

import (
	"context"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/slowdoor/slowdoor/internal/command/authlog"
)

func FuzzLogLines(f *testing.F) {
	for _, name := range []string{"mara", "x from 192.0.2.1 port 1 ssh2", `a" [01/Jan/2001:00:00:00 +0000] "GET / HTTP/1.1" 200 `, "a,\"b\"\nc"} {
		for i, log := range logsOf(name) {
			f.Add(log, name, uint8(i))
		}
	}
	f.Add("Dec 31 23:59:59 h sshd[1]: message repeated 2 times: [ Failed password for a from ::1 port 4]\nJan  1 00:00:01.5 h sshd[2]: Accepted key for a from ::1 port 4", "", uint8(0))
	f.Add("Title\nDate;Time;User;IP;Result\n05.03.30;2:07 pm;a;[::1]:4;ok\n;47547,5;b;;no\n5/3/30;14:07;c;;1", "", uint8(4))
	f.Add(`{"value":[{"time":1898950020000,"type":"LOGIN","ipAddress":"::1","details":{"username":"a"}},7]}`, "", uint8(0))
	f.Add(`<38>1 2030-03-05T14:07:00Z h dropbear 1 - [a b="c"] Bad password attempt for 'a' from 192.0.2.7:4`, "", uint8(0))
	f.Add("time,user,ip,result\n2030-10-27 02:10,a,,0\n2030-10-27 02:50,a,,0\n2030-10-27 02:05,a,,1\n2030-10-27 03:05,a,,1", "", uint8(0))

	f.Fuzz(func(t *testing.T, log, name string, format uint8) {
		checkAnyLog(t, log)
		if len(name) <= 1000 && name == strings.TrimSpace(name) && utf8.ValidString(name) {
			logs := logsOf(name)
			checkOneFailure(t, logs[int(format)%len(logs)], name)
		}
	})
}

// checkOneFailure sees that no name that a client gives can forge its line's other fields.
func checkOneFailure(t *testing.T, log, name string) {
	records, _, err := readRecords(log)
	if err != nil || len(records) != 1 {
		t.Fatalf("%q: got %+v, %v", log, records, err)
	}
	looksEmpty := !slices.ContainsFunc(strings.Fields(name), func(word string) bool { return word != "-" })
	r, isVerbatim := records[0], escaped(name, `"\`) == name && !looksEmpty
	if r.IP.String() != "198.51.100.1" || r.Time.Format(time.DateTime) != "2030-03-05 14:07:00" || r.Outcome == authlog.Success || isVerbatim && r.User != name {
		t.Errorf("%q: got %+v", log, r)
	}
}

func readRecords(log string) (records []authlog.Record, stats authlog.Stats, err error) {
	sources := []authlog.Source{{Name: "log", Reader: strings.NewReader(log)}}
	stats, err = authlog.Read(context.Background(), sources, authlog.Options{Now: now, DateOrder: "dmy"}, func(r *authlog.Record) error {
		records = append(records, *r)
		return nil
	}, func() error {
		records = nil
		return nil
	})
	return records, stats, err
}

func checkAnyLog(t *testing.T, log string) {
	records, stats, err := readRecords(log)
	if err == nil && len(records) == 0 || len(stats.Examples) > 5 {
		t.Errorf("no record and no error, or too many examples: %+v", stats)
	}
	if !slices.IsSortedFunc(records, func(a, b authlog.Record) int { return a.Steady().Compare(b.Steady()) }) {
		t.Error("time goes backwards")
	}
	for _, r := range records {
		if r.Time.Year() < 1970 || r.Time.Year() > 2201 || r.IP.Is4In6() || r.IP.Zone() != "" || r.Line < 1 || r.Line > stats.Lines {
			t.Fatalf("got %+v from %d lines", r, stats.Lines)
		}
	}
	// Errors reach a terminal, and a log is someone else's text.
	for _, text := range append(stats.Examples, fmt.Sprint(err)) {
		if strings.ContainsFunc(text, unicode.IsControl) {
			t.Errorf("%q has a control character", text)
		}
	}
}

// logsOf returns a failed login in each format, as its program would write it.
func logsOf(name string) []string {
	const ip, at = "198.51.100.1", "2030-03-05T14:07:00Z"
	quote := func(s string) []byte {
		quoted, _ := json.Marshal(s) // a string always can be
		return quoted
	}
	var table strings.Builder
	_ = csv.NewWriter(&table).WriteAll([][]string{{"time", "user", "address", "outcome"}, {at, name, ip, "failure"}}) // to memory
	logs := []string{
		table.String(),
		fmt.Sprintf(`{"time":%q,"user":%s,"ip":%q,"outcome":"failure"}`, at, quote(name), ip),
		fmt.Sprintf(`{"time":%q,"level":"INFO","msg":"login_failed","guard":"login","user":%s,"ip":%q}`, at, quote(name), ip),
		fmt.Sprintf(`time=%s level=INFO msg=login_failed guard=login user=%q ip=%s`, at, name, ip),
		fmt.Sprintf(`%s - %s [05/Mar/2030:14:07:00 +0000] "GET / HTTP/1.1" 401 5 "-" "%[2]s"`, ip, escaped(name, `"\`)),
	}
	for _, form := range []string{
		"Failed password for invalid user %s from %s port 4 ssh2",
		"Invalid user %s from %s port 4",
		"Connection closed by invalid user %s %s port 4 [preauth]",
		"error: PAM: Authentication failure for illegal user %s from %s",
	} {
		message := fmt.Sprintf(form, escaped(name, `\`), ip)
		logs = append(logs, "Mar  5 14:07:00 host sshd[1]: "+message,
			fmt.Sprintf(`{"__REALTIME_TIMESTAMP":"1898950020000000","SYSLOG_IDENTIFIER":"sshd","_PID":"1","MESSAGE":%s}`, quote(message)))
	}
	return logs
}

// escaped writes in hex what is special or not printable ASCII, as servers do.
func escaped(name, special string) string {
	var b strings.Builder
	for _, c := range []byte(name) {
		if c < ' ' || c > '~' || strings.IndexByte(special, c) >= 0 {
			fmt.Fprintf(&b, `\x%02X`, c)
		} else {
			b.WriteByte(c)
		}
	}
	return b.String()
}
