package server_test

import (
	"fmt"
	"strings"
	"testing"
)

// These are the orders and the fields that the real Dovecot of the other tests
// cannot be made to send.
func TestDovecotsCalls(t *testing.T) {
	const wrong, right = `report "success":false`, `report "success":true`
	for name, c := range map[string]struct {
		calls   []string
		counted int
	}{
		"two alike at once":             {[]string{"allow", "allow", "allow", right, "allow", right}, 0},
		"a late report":                 {[]string{"allow", "allow", wrong, wrong}, 1},
		"no second question":            {[]string{"allow", wrong, "allow", right}, 1},
		"no question at all":            {[]string{wrong}, 1},
		"an internal failure":           {[]string{"allow", `report "fail_type":"internal"`}, 0},
		"a refusal's report":            {[]string{`report "policy_reject":true`}, 0},
		"a refusal's report in 2.4":     {[]string{`report "fail_type":"policy"`}, 0},
		"a mechanism with no password":  {[]string{`allow "mech":"CRAM-MD5"`, `report "mech":"CRAM-MD5"`, `allow "mech":"CRAM-MD5"`, `report "mech":"CRAM-MD5"`}, 2},
		"fields that an operator added": {[]string{`allow "attrs":{"cos":"gold"}`, wrong}, 1},
	} {
		t.Run(name, func(t *testing.T) {
			f := start(t, "", nil)
			for _, call := range c.calls {
				command, fields, _ := strings.Cut(call+` "tls":false`, " ")
				body := fmt.Sprintf(`{"login":"mara","remote":"192.0.2.7","pwhash":"0694","session_id":"",%s}`, strings.ReplaceAll(fields, " ", ","))
				if got := f.api.Do("POST /api/v0/dovecot?guard=login&command="+command, body, asApp); got.Status != 200 || !strings.Contains(got.Body, `"status":0`) {
					t.Errorf("%s: got %d %s", call, got.Status, got.Body)
				}
			}
			f.wantCounted(c.counted)
			if name == "an internal failure" {
				f.wantAgainstMara(1)
			}
		})
	}

	f := start(t, "", nil)
	for _, c := range []struct {
		query, body, token string
		want               int
	}{
		{"command=allow", `{"login":"mara"}`, "A: b", 401},
		{"command=reset", `{"login":"mara"}`, asApp, 400},
		{"command=allow", `[]`, asApp, 400},
		{"command=allow&guard=mail", `{"login":"mara"}`, asApp, 404},
	} {
		if got := f.api.Do("POST /api/v0/dovecot?"+c.query, c.body, c.token).Status; got != c.want {
			t.Errorf("%+v: got %d", c, got)
		}
	}
}
