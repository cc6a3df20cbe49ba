package authlog_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"

	"github.com/slowdoor/slowdoor/internal/command/authlog"
)

// threeLogins are what each sample has, beside entries that are no logins.
var threeLogins = []string{
	"2030-03-05 14:07:00 mara 192.0.2.7 failure",
	"2030-03-05 14:07:01 nobody 2001:db8::7 unknown",
	"2030-03-05 14:07:02 mara 192.0.2.7 success",
}

// layouts returns JSON entries in the ways that programs save them.
func layouts(entries ...string) []string {
	list := "[" + strings.Join(entries, ",") + "]"
	var indented, separate bytes.Buffer
	_ = json.Indent(&indented, []byte(list), "", "  ") // the samples are valid
	for _, entry := range entries {
		_ = json.Indent(&separate, []byte(entry+"\n"), "", "  ")
	}
	return []string{strings.Join(entries, "\n"), list, indented.String(), separate.String(), `{"context":"x","value":` + indented.String() + `,"next":null}`}
}

// asSaved returns a text as it is, and as Windows saves it.
func asSaved(text string) []string {
	windows := strings.ReplaceAll(text+"\n\n", "\n", "\r\n")
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(windows)
	return []string{text, "\ufeff" + windows, utf16}
}

func checkRecords(t *testing.T, opts authlog.Options, text string, want ...string) (stats authlog.Stats) {
	t.Helper()
	for _, saved := range asSaved(text) {
		var got []string
		var err error
		if got, stats, err = read(opts, saved); err != nil || stats.NotUnderstood > 0 || !slices.Equal(got, want) {
			t.Errorf("%s\ngot %q, %q, %v", text, got, stats.Examples, err)
			break
		}
	}
	return stats
}

func TestExports(t *testing.T) {
	graph := func(second int, user, ip string, code int) string {
		return fmt.Sprintf(`{"id":"1","createdDateTime":"2030-03-05T14:07:0%dZ","userDisplayName":"M K","userPrincipalName":%q,"ipAddress":%q,`+
			`"status":{"errorCode":%d,"failureReason":null},"authenticationDetails":[{"succeeded":true}]}`, second, user, ip, code)
	}
	entra := []string{graph(3, "mara", "192.0.2.7", 50074), graph(2, "mara", "192.0.2.7", 0), graph(1, "nobody", "2001:db8::7", 50034), graph(0, "mara", "192.0.2.7", 50126)}
	auth0 := []string{
		`{"date":"2030-03-05T14:07:03.000Z","type":"sapi","ip":"192.0.2.9"}`,
		`{"date":"2030-03-05T14:07:02.000Z","type":"s","ip":"192.0.2.7","user_id":"auth0|1","user_name":"mara"}`,
		`{"date":"2030-03-05T14:07:01.000Z","type":"fu","ip":"2001:db8::7","user_id":"","user_name":"nobody"}`,
		`{"date":"2030-03-05T14:07:00.000Z","type":"fp","ip":"192.0.2.7","user_id":"auth0|1","user_name":"mara"}`,
	}
	under := func(key string, entries []string) (wrapped []string) {
		for _, entry := range entries {
			wrapped = append(wrapped, fmt.Sprintf(`{"id":"1",%q:%s}`, key, entry))
		}
		return wrapped
	}
	for format, texts := range map[string][]string{
		"entra": slices.Concat(layouts(entra...), layouts(under("properties", entra)...), []string{
			`"Date (UTC)","User ID","User","Username","IP address","Status","Sign-in error code","IP address (seen by resource)"
"2030-03-05T14:07:04Z","u1","M K","mara","192.0.2.7","Failure","53003",""
"2030-03-05T14:07:03Z","u1","M K","mara","192.0.2.7","Interrupted","50140",""
"2030-03-05T14:07:02Z","u1","M K","mara","192.0.2.7","Success","",""
"2030-03-05T14:07:01Z","u2","","nobody","2001:db8::7","Failure","50034",""
"2030-03-05T14:07:00Z","u1","M K","mara","192.0.2.7","Failure","50126",""`,
		}),
		"keycloak": layouts(
			`{"time":1898950023000,"type":"CODE_TO_TOKEN","userId":"u1","ipAddress":"192.0.2.9","details":{"token_id":"t"}}`,
			`{"time":1898950022500,"type":"LOGIN_ERROR","ipAddress":"192.0.2.9","error":"expired_code"}`,
			`{"time":1898950022000,"type":"LOGIN","userId":"u1","ipAddress":"192.0.2.7","details":{"username":"mara"}}`,
			`{"time":1898950021000,"type":"LOGIN_ERROR","ipAddress":"2001:db8:0:0:0:0:0:7","error":"user_not_found","details":{"username":"nobody"}}`,
			`{"time":1898950020000,"type":"LOGIN_ERROR","userId":"u1","ipAddress":"192.0.2.7","error":"invalid_user_credentials","details":{"username":"mara"}}`),
		"auth0": slices.Concat(layouts(auth0...), layouts(under("data", auth0)...)),
	} {
		for _, text := range texts {
			for _, opts := range []authlog.Options{{}, {Format: format}} {
				if stats := checkRecords(t, opts, text, threeLogins...); !slices.Equal(stats.Formats, []string{format}) {
					t.Errorf("%s was taken for %s", format, stats.Formats)
				}
			}
		}
	}

	okta := func(second int, event, result, factor string) string {
		return fmt.Sprintf(`{"published":"2030-03-05T14:07:0%d.000Z","eventType":%q,"outcome":{"result":%q},"actor":{"alternateId":"mara","displayName":"M K"},`+
			`"client":{"ipAddress":"192.0.2.7"},"debugContext":{"debugData":{"factor":%q}},"target":[{"alternateId":"app"}]}`, second, event, result, factor)
	}
	const byFactor = "user.authentication.auth_via_mfa"
	for _, text := range append(
		layouts(okta(0, byFactor, "FAILURE", "PASSWORD_AS_FACTOR"), okta(1, byFactor, "FAILURE", "OKTA_VERIFY_PUSH"),
			okta(2, byFactor, "SUCCESS", "PASSWORD_AS_FACTOR"), okta(2, "user.session.start", "SUCCESS", "")),
		"event_type,timestamp,outcome.result,actor.display_name,actor.alternate_id,client.ip_address\n"+
			"user.session.start,2030-03-05T14:07:00.000Z,FAILURE,M K,mara,192.0.2.7\nuser.session.start,2030-03-05T14:07:02.000Z,SUCCESS,M K,mara,192.0.2.7",
		"Date (UTC),User,Username,IP address,Status\n2030-03-05T14:07:02Z,M K,mara,192.0.2.7,Success\n2030-03-05T14:07:00Z,M K,mara,192.0.2.7,Failure",
	) {
		checkRecords(t, authlog.Options{}, text, threeLogins[0], threeLogins[2])
	}
}

func TestALogThatHasAnExportsFieldsByChance(t *testing.T) {
	checkRecords(t, authlog.Options{}, `{"time":1898950020,"type":"login","username":"mara","ip_address":"192.0.2.7","success":false}`, threeLogins[0])
	checkRecords(t, authlog.Options{}, "date,type,user_name,ip,result\n2030-03-05 14:07,s,mara,192.0.2.7,failed", threeLogins[0])
}

func TestAnAuditLogsOtherEventsAreNoLogins(t *testing.T) {
	for _, login := range []string{"login", "user.sign_in", "Logon", "UserLoggedIn", "authentication", "login_failed"} {
		others := []string{"logout", "sign_out", "password_change", "page.view", "oauth", "authorize"}
		log := "time,user,ip,success,event\n2030-03-05 14:07:00,mara,192.0.2.7,false," + strings.Join(append([]string{login}, others...), "\n2030-03-05 14:07:01,mara,192.0.2.7,true,")
		if stats := checkRecords(t, authlog.Options{}, log, threeLogins[0]); len(stats.Outcomes) != 7 {
			t.Errorf("the report accounts for %d kinds of entry, want 7", len(stats.Outcomes))
		}
	}
}

func TestSpellingsOfAnOutcome(t *testing.T) {
	const log = "time,user,ip,outcome\n2030-03-05 14:07:00,mara,192.0.2.7,0.0\n2030-03-05 14:07:01,nobody,2001:db8::7,Unknown user.\n2030-03-05 14:07:02,mara,192.0.2.7,OK"
	checkRecords(t, authlog.Options{}, log, threeLogins...)
}

func TestPostgresWritesFalseAsOneLetter(t *testing.T) {
	checkRecords(t, authlog.Options{}, "time,user,ip,success\n2030-03-05 14:07:00+00,mara,192.0.2.7,f", threeLogins[0])
}

func TestARowWithTooManyCellsGetsARemark(t *testing.T) {
	stats := checkRecords(t, authlog.Options{}, "time,ip,outcome,user\n2030-03-05 14:07,192.0.2.7,failure,mara, k", threeLogins[0])
	if !strings.Contains(fmt.Sprint(stats.Remarks), "more cells") {
		t.Errorf("got %v", stats.Remarks)
	}
}

func TestAnAddressInANestedField(t *testing.T) {
	for _, text := range layouts(`{"@timestamp":"2030-03-05T14:07:00Z","user":{"name":"mara"},"client":{"ip":"192.0.2.7"},"event":{"outcome":"failure"}}`) {
		stats := checkRecords(t, authlog.Options{}, text, threeLogins[0])
		want := map[string][]string{"time": {"@timestamp"}, "user": {"user.name"}, "address": {"client.ip"}, "outcome": {"event.outcome"}}
		if diff := cmp.Diff(want, stats.Fields); diff != "" {
			t.Error(diff)
		}
	}
}

func TestFieldsThatTheUserNames(t *testing.T) {
	texts := append(layouts(
		`{"at":"2030-03-05 14:07:00","who":{"key":"mara"},"peer":"192.0.2.7","code":1}`,
		`{"at":"2030-03-05 14:07:01","who":{"key":"nobody"},"peer":"2001:db8::7","code":2}`,
		`{"at":"2030-03-05 14:07:02","who":{"key":"mara"},"peer":"192.0.2.7","code":0}`),
		"At;Who key;Peer;Code\n2030-03-05 14:07:00;mara;192.0.2.7;1\n2030-03-05 14:07:01;nobody;2001:db8::7;2\n2030-03-05 14:07:02;mara;192.0.2.7;0")
	for _, text := range texts {
		fields := authlog.Fields{"time": "at", "user": "who.key", "address": "peer", "outcome": "code", "success": "0", "unknown_user": "2"}
		checkRecords(t, authlog.Options{Fields: fields}, text, threeLogins...)

		fields["failure"] = "7"
		stats := checkRecords(t, authlog.Options{Fields: fields}, text, threeLogins[1:]...)
		if first := *stats.Outcomes[0]; first != (authlog.Reading{Value: "1", As: "other", Count: 1}) {
			t.Errorf("got %+v", first)
		}

		fields["address"] = "pear"
		if _, _, err := read(authlog.Options{Fields: fields}, text); err == nil || !strings.Contains(err.Error(), `no field "pear"`) {
			t.Errorf("%s\nwith a mistyped field: got %v", text, err)
		}
		delete(fields, "address")
		if _, _, err := read(authlog.Options{Fields: fields}, text); err == nil || !strings.Contains(err.Error(), "--field address=NAME") {
			t.Errorf("%s\nwith no address: got %v", text, err)
		}
	}
}

func TestALogThatHasNoAddresses(t *testing.T) {
	const log = "time,user,outcome\n2030-03-05 14:07,mara,failure"
	checkRecords(t, authlog.Options{Fields: authlog.Fields{"address": ""}}, log, "2030-03-05 14:07:00 mara invalid IP failure")
}

func TestAFieldReplacesAnExportsOwn(t *testing.T) {
	const event = `{"time":1898950020000,"type":"LOGIN_ERROR","userId":"u1","ipAddress":"192.0.2.7","details":{"username":"mara"}}`
	checkRecords(t, authlog.Options{Fields: authlog.Fields{"user": "userId"}}, event, "2030-03-05 14:07:00 u1 192.0.2.7 failure")
	if _, _, err := read(authlog.Options{Fields: authlog.Fields{"user": "who"}}, event); err == nil || !strings.Contains(err.Error(), `no field "who"`) {
		t.Errorf("got %v", err)
	}
}

func TestEntriesThatLackSomethingAreCounted(t *testing.T) {
	got, stats, err := read(authlog.Options{}, `{"time":"2030-03-05 14:07:00","user":"mara","ip":"192.0.2.7","outcome":"failure"}
{"time":"2030-03-05 14:07:01","user":"mara","peer":"192.0.2.7","outcome":"failure"}
{"time":"2030-03-05 14:07:02","user":"mara","ip":"192.0.2.7"}
{"time":"2030-03-05 14:07:03","us`)
	if err != nil || len(got) != 2 || stats.NotUnderstood != 2 || !strings.Contains(fmt.Sprint(stats.Remarks), "Logins with no address") {
		t.Errorf("got %q, %+v, %v", got, stats, err)
	}
}

func TestSpellingsOfATime(t *testing.T) {
	for _, at := range []string{
		"2030-03-05T14:07", "2030-03-05t14:07:00z", "2030-03-05 14:07:00,250", "2030-03-05 14:07:00 UTC", "2030-03-05 15:07:00 +0100 CET", "2030-03-05 08:37:00-05:30",
		"2030/03/05 14:07", "5.3.2030 14:07", "05.03.30, 14:07", "5 March 2030 2:07 PM", "05-Mar-30 14:07", "March 5, 2030 2:07:00\u202fpm",
		"Tue, 05 Mar 2030 14:07:00 GMT", "Tue Mar  5 14:07:00 2030", "05/Mar/2030:15:07:00 +0100",
		"2030-03-05 2:07:00 p.m.", "2030/3/5 2:07 p. m.", "2030年3月5日 14:07",
		"1898950020.25", "1898950020000", "1898950020000000000", "/Date(1898950020000)/", "47547,588194444",
	} {
		checkRecords(t, authlog.Options{}, "time;user;ip;outcome\n"+at+";mara;192.0.2.7;failure", threeLogins[0])
	}
	for _, at := range []string{"25/03/2030 14:07", "3/25/2030 2:07 PM"} {
		checkRecords(t, authlog.Options{}, "time;user;ip;outcome\n"+at+";mara;192.0.2.7;failure", "2030-03-25 14:07:00 mara 192.0.2.7 failure")
	}
	// A zone's name can mean several offsets, and a spreadsheet has rounded the number.
	for _, at := range []string{"2030-03-05 14:07 CST", "1.89895E+12", "2030-02-30 14:07"} {
		if _, _, err := read(authlog.Options{}, "time;user;ip;outcome\n"+at+";mara;192.0.2.7;failure"); err == nil || !strings.Contains(err.Error(), "is not a date") {
			t.Errorf("%s: got %v", at, err)
		}
	}
}
