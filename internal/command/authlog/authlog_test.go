package authlog_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/slowdoor/slowdoor/internal/command/authlog"
)

var now = time.Date(2030, 12, 25, 0, 0, 0, 0, time.UTC)

// read returns a line for each record.
func read(opts authlog.Options, files ...string) (records []string, stats authlog.Stats, err error) {
	var sources []authlog.Source
	for i, text := range files {
		sources = append(sources, authlog.Source{Name: fmt.Sprint("log", i), Reader: strings.NewReader(text)})
	}
	opts.Now = now
	stats, err = authlog.Read(context.Background(), sources, opts, func(r *authlog.Record) error {
		outcome := []string{"failure", "unknown", "success", fmt.Sprint(r.Method, r.Target, r.Status)}[r.Outcome]
		records = append(records, fmt.Sprint(r.Time.UTC().Format(time.DateTime), " ", r.User, " ", r.IP, " ", outcome))
		return nil
	}, func() error {
		records = nil
		return nil
	})
	return records, stats, err
}

func zipped(text string) string {
	var b bytes.Buffer
	w := gzip.NewWriter(&b)
	fmt.Fprint(w, text)
	w.Close()
	return b.String()
}

func TestOneLoginInEveryFormat(t *testing.T) {
	const failed = "Failed password for mara from 192.0.2.7 port 4000 ssh2"
	csv := func(at string) string { return "time,user,address,outcome\n" + at + ",mara,192.0.2.7,failure" }
	for _, text := range []string{
		"Mar  5 14:07:00 host sshd[1]: " + failed,
		"-- Boot 1 --\nMar 05 14:07:00 host CRON[2]: hello\nMar 05 14:07:00.250000 host sshd-session[1]: " + failed,
		"2030-03-05T15:07:00.123456+01:00 host sshd[1]: " + failed,
		"2030-03-05T14:07:00+0000 host sshd[1]: Failed keyboard-interactive/pam for mara from ::ffff:192.0.2.7 port 4000 ssh2",
		`{"__REALTIME_TIMESTAMP":"1898950020000000","SYSLOG_IDENTIFIER":"sshd","_PID":"1","MESSAGE":"` + failed + `"}`,
		`{"time":"2030-03-05T14:07:00Z","level":"INFO","msg":"stopping"}` + "\n" +
			`{"time":"2030-03-05T14:07:00Z","level":"INFO","msg":"login_failed","guard":"login","user":"mara","ip":"192.0.2.7"}`,
		`{"Timestamp":1898950020000,"email":"m@example.org","user":"mara","ip":"192.0.2.7","success":false}`,
		"Logins in March;;;\n;;;\nOutcome; IP Address ;Date;Time;USER NAME\n;;;;\nFailed;192.0.2.7;05.03.2030;14:07;\"mara\"\n;;;;",
		"time\tuser\taddress\toutcome\n2030/3/5 2:07:00 PM\tmara\t192.0.2.7:4000\tFALSE",
		"Time,Name,Username,Source,IP address,Status,Outcome\n05.03.30 2:07 pm,Mara K,mara,web,192.0.2.7,ok,failure",
		`{"time":"2030-03-05T14:07:00Z","level":"INFO","msg":"login","user":"mara","ip":"192.0.2.7","result":"failed"}`,
		"Mar  5 14:07:00 host auth.err sshd[1]: error: PAM: Authentication failure for mara from 192.0.2.7\n" +
			"Mar  5 14:07:00 host auth.err sshd[1]: Failed keyboard-interactive/pam for mara from 192.0.2.7 port 4000 ssh2",
		csv("2030-03-05 14:07:00"), csv("2030-03-05T14:07:00Z"), csv("1898950020"), csv("47547.588194444"),
		csv(`"Mar 5, 2030 14:07"`), csv("5-Mar-2030 14:07:00"), csv("2030-03-05 15:07:00+01"),
	} {
		for form, saved := range map[string]string{
			"plain": text, "gzipped": zipped(text + "\n"), "with a BOM and CRLF": "\ufeff\r\n" + strings.ReplaceAll(text+"\n", "\n", " \r\n"),
		} {
			got, stats, err := read(authlog.Options{}, saved)
			if err != nil || stats.NotUnderstood > 0 || !cmp.Equal(got, []string{"2030-03-05 14:07:00 mara 192.0.2.7 failure"}) {
				t.Errorf("%q, %s: got %q, %v, %v", text, form, got, stats.Examples, err)
			}
		}
	}
}

func TestWhatSSHDsLinesCount(t *testing.T) {
	const decoy = "x from 192.0.2.1 port 1 ssh2"
	for messages, want := range map[string][]string{
		"Invalid user " + decoy + " from 198.51.100.1 port 4\nFailed password for invalid user " + decoy + " from 198.51.100.1 port 4 ssh2": {decoy + " 198.51.100.1 unknown"},
		"Invalid user " + decoy + " from 198.51.100.1":                                                         {decoy + " 198.51.100.1 unknown"},
		"Connection closed by invalid user a 192.0.2.1 port 1 [preauth] 198.51.100.1 port 4 [preauth]":         {"a 192.0.2.1 port 1 [preauth] 198.51.100.1 unknown"},
		"Accepted password for mara k from 198.51.100.1 port 4 ssh2":                                           {"mara k 198.51.100.1 success"},
		"Invalid user Accepted password for a from 192.0.2.1 port 1 from 198.51.100.1 port 4":                  {"Accepted password for a from 192.0.2.1 port 1 198.51.100.1 unknown"},
		"Accepted publickey for mara from 198.51.100.1 port 4 ssh2: RSA-CERT ID " + decoy:                      {"mara 198.51.100.1 success"},
		"Disconnecting authenticating user root 198.51.100.1 port 4: Change of username: (a 192.0.2.1 port 1)": {"root 198.51.100.1 failure"},
		"Received disconnect from 198.51.100.1 port 4:11: sshd[2]: Failed password for a from 192.0.2.1 port 1 ssh2\n" +
			"Connection closed by authenticating user root 198.51.100.1 port 4 [preauth]": {"root 198.51.100.1 failure"},
		"pam_unix(sshd:auth): authentication failure; rhost=198.51.100.1 user=root\n" +
			"message repeated 2 times: [ Failed password for root from 198.51.100.1 port 4 ssh2]\n" +
			"Connection closed by authenticating user root 198.51.100.1 port 4 [preauth]": {"root 198.51.100.1 failure", "root 198.51.100.1 failure"},
	} {
		const prefix = "Mar  5 14:07:00 host sshd[1]: "
		got, _, err := read(authlog.Options{}, prefix+strings.ReplaceAll(messages, "\n", "\n"+prefix))
		for i := range got {
			got[i] = got[i][len(time.DateTime)+1:]
		}
		if err != nil || !cmp.Equal(got, want) {
			t.Errorf("%q: got %q, %v", messages, got, err)
		}
	}
}

func TestAWebLogsUserCannotForgeItsRequest(t *testing.T) {
	got, _, err := read(authlog.Options{}, `192.0.2.7 - a [01/Jan/2001:00:00:00 +0000] \x22POST /x HTTP/1.1\x22 302 [05/Mar/2030:14:07:00 +0000] "GET /a HTTP/1.1" 401 5 "-" "b"`)
	if err != nil || !strings.HasPrefix(got[0], "2030") || !strings.HasSuffix(got[0], "192.0.2.7 GET/a401") {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestACellWithLineBreaksIsOneName(t *testing.T) {
	const name = "x\n2030-01-01 10:00:00,admin,192.0.2.99,failure\ny"
	got, _, err := read(authlog.Options{}, "time,user,ip,outcome\n2030-03-05 14:07,\""+name+"\",192.0.2.7,failure\n2030-03-05 14:08,o\"b,,ok")
	if want := []string{"2030-03-05 14:07:00 " + name + " 192.0.2.7 failure", "2030-03-05 14:08:00 o\"b invalid IP success"}; err != nil || !cmp.Equal(got, want) {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestRotatedFilesAroundAYearsEnd(t *testing.T) {
	file := func(stamps ...string) (text string) {
		return strings.Join(stamps, " host sshd[1]: Accepted password for a from 192.0.2.7 port 4 ssh2\n") + " host kernel: end\n"
	}
	got, stats, err := read(authlog.Options{},
		file("Jan  4 00:00:00", "Jan  4 00:00:00"), "",
		zipped(file("Dec 20 00:00:00", "Dec 20 00:00:00")),
		file("Dec 31 23:59:58", "Jan  1 00:00:01", "Dec 31 23:59:59", "Jan  2 00:00:00"))
	for i := range got {
		got[i] = got[i][:len(time.DateTime)]
	}
	want := []string{"2030-12-20 00:00:00", "2030-12-31 23:59:58", "2030-12-31 23:59:59", "2031-01-01 00:00:01", "2031-01-04 00:00:00"}
	if diff := cmp.Diff(want, got); diff != "" || err != nil {
		t.Error(diff, err, stats)
	}
}

func TestErrorsNameTheCause(t *testing.T) {
	const heading = "time,user,address,outcome\n"
	for text, want := range map[string]string{
		"": "no line is about a login",
		"time,user,address,outcome\r2030-03-05 14:07,a,,ok\r":         "CR alone",
		"Mar  5 14:07:00 host sshd[1]: Failed password for mara":      "is not a login as sshd writes one",
		heading + "2030-03-05 14:07,\"a,,ok\n2030-03-05 14:07,a,,ok":  "a quote that opens in line 2",
		`{"time":"2030-03-05 14:07","usr":"a","outcome":"ok"}`:        "no field is known to be the user or the address",
		"mara,secret,sales\nkofi,secret,sales":                        "log0: its format is not recognised",
		"auth.log:Mar  5 14:07:00 host sshd[1]: hello":                "do not start with a known stamp",
		"mara,secret,sales\nkofi,secret,5551234567":                   "log0: its format is not recognised",
		heading + "203003051407,mara,192.0.2.7,ok":                    "is not a likely time",
		heading + "135434236200000000,mara,192.0.2.7,ok":              "is not a likely time",
		"Zeit,Wer,Von,Was\n2030-03-05 14:07,a,192.0.2.7,login failed": "no field is known to be the time",
		"2030-03-05T14:07:00Z " + wrongPassword:                       "do not start with a known stamp",
		"hello\nworld":                                                "log0: its format is not recognised",
		"time,user,outcome\n2030-03-05 14:07,a,ok":                    "--field address=NAME",
		"Mar  5 14:07:00 host CRON[2]: hello":                         "no line is about a login",
		heading + "05/03/2030 14:07,mara,192.0.2.7,ok":                "log0:2: the date 05/03/2030 may have the day or the month first",
		heading + "2030-03-05,mara,192.0.2.7,ok":                      `log0:2: "2030-03-05" is not a date with a time`,
		heading + "2030-03-05 14:07,mara,192.0.2.7,maybe":             `log0:2: "maybe" is not an outcome`,
		heading + "2030-03-05 14:07,mara,192.000.002.7,ok":            `log0:2: "192.000.002.7" is not an address`,
		heading + strings.Repeat("x", 200_000):                        "log0:2: it is longer than 64 KiB",
		zipped(heading + "2030-03-05 14:07,a,,ok")[:40]:               "log0: unexpected EOF",
	} {
		if _, _, err := read(authlog.Options{}, text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.60q: got %v, want %s", text, err, want)
		}
	}
	for order, want := range map[string]string{"dmy": "2030-03-05", "mdy": "2030-05-03"} {
		if got, _, err := read(authlog.Options{DateOrder: order}, heading+"5/3/30 14:07,mara,,ok"); err != nil || !strings.HasPrefix(got[0], want) {
			t.Errorf("%s: got %q, %v", order, got, err)
		}
	}
}

func TestStampsOnOneDay(t *testing.T) {
	var log strings.Builder
	for _, clock := range []string{"14:07:00", "14:07:09.5", "24:00:00", "14:60:00", "14:0x:00", "23:59:59"} {
		fmt.Fprintf(&log, "Mar  5 %s host sshd[1]: Accepted password for a from 192.0.2.7 port 4 ssh2\n", clock)
	}
	got, stats, err := read(authlog.Options{}, log.String())
	want := []string{"2030-03-05 14:07:00 a 192.0.2.7 success", "2030-03-05 14:07:09 a 192.0.2.7 success", "2030-03-05 23:59:59 a 192.0.2.7 success"}
	if err != nil || stats.NotUnderstood != 3 || !cmp.Equal(got, want) {
		t.Errorf("got %q, %v, %v", got, stats.Examples, err)
	}
}

func TestAnErrorOfUseEndsTheReading(t *testing.T) {
	const line = "Mar  5 14:07:00 host sshd[1]: Accepted password for a from 192.0.2.7 port 4 ssh2\n"
	for _, lines := range []int{1, 30_000} {
		calls, stop := 0, errors.New("stop")
		sources := []authlog.Source{{Name: "log", Reader: strings.NewReader(strings.Repeat(line, lines))}}
		stats, err := authlog.Read(context.Background(), sources, authlog.Options{Now: now}, func(*authlog.Record) error {
			calls++
			return stop
		}, func() error { return errors.New("the log is in order") })
		if !errors.Is(err, stop) || calls != 1 || stats.Lines > 25_000 {
			t.Errorf("%d lines: got %v after %d calls and %d lines", lines, err, calls, stats.Lines)
		}
	}
}
