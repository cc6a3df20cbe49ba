package server_test

import (
	"fmt"
	"io"
	"net/http/httptest"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"
	"github.com/getkin/kin-openapi/routers/legacy"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/breach"
	"github.com/slowdoor/slowdoor/internal/testkit/webtest"
)

// A contract holds each exchange with a server to the server's own description.
type contract struct {
	*fixture
	router routers.Router
	unseen map[string]bool // described answers, as "operation status"
}

func readContract(f *fixture) contract {
	doc, err := openapi3.NewLoader().LoadFromData([]byte(f.api.Do("GET /openapi.json", "").Body))
	if err != nil {
		f.t.Fatal(err)
	}
	c := contract{fixture: f, unseen: map[string]bool{}}
	if c.router, err = legacy.NewRouter(doc); err != nil { // it validates the document
		f.t.Fatal(err)
	}
	// Clients must allow for new fields, but today's answers may have none.
	for _, schema := range doc.Components.Schemas {
		schema.Value.WithoutAdditionalProperties()
	}
	for _, item := range doc.Paths.Map() {
		for _, op := range item.Operations() {
			for status := range op.Responses.Map() {
				c.unseen[op.OperationID+" "+status] = status != "default"
			}
		}
	}
	return c
}

func (c contract) call(want int, line, body string, headers ...string) webtest.Response {
	c.t.Helper()
	headers = append(headers, asAdmin, "Content-Type: application/json")
	got := c.api.Do(line, body, headers...)

	method, target, _ := strings.Cut(line, " ")
	req := httptest.NewRequestWithContext(c.t.Context(), method, target, strings.NewReader(body))
	for _, h := range headers {
		name, value, _ := strings.Cut(h, ": ")
		req.Header.Add(name, value)
	}
	route, params, err := c.router.FindRoute(req)
	if err != nil || got.Status != want {
		c.t.Fatalf("%s: got %d %s, want %d (%v)", line, got.Status, got.Body, want, err)
	}
	opts := &openapi3filter.Options{IncludeResponseStatus: true, AuthenticationFunc: openapi3filter.NoopAuthenticationFunc}
	sent := &openapi3filter.RequestValidationInput{Request: req, PathParams: params, Route: route, Options: opts}
	if err := openapi3filter.ValidateRequest(c.t.Context(), sent); (err != nil) != (want == 400) {
		c.t.Errorf("%s got %d, and by the description its fault is %v", line, want, err)
	}
	if err := openapi3filter.ValidateResponse(c.t.Context(), &openapi3filter.ResponseValidationInput{
		RequestValidationInput: sent, Status: got.Status, Header: got.Header, Body: io.NopCloser(strings.NewReader(got.Body)), Options: opts,
	}); err != nil {
		c.t.Errorf("%s: %v", line, err)
	}
	delete(c.unseen, route.Operation.OperationID+" "+strconv.Itoa(got.Status))
	return got
}

func TestTheServerKeepsToItsOpenAPI(t *testing.T) {
	leaked := filepath.Join(t.TempDir(), "leaked.txt")
	writeFile(t, leaked, fmt.Sprintf("%X:7\n", breach.HashOf("right")))
	c := readContract(start(t, easyChallenge+"public_url: https://app.example\nbreach: {file: "+leaked+"}\nstate_dir: "+t.TempDir()+"\n"+
		"limits: [{name: pdf, match: GET /pdf, rate: 1/hour}]", nil))
	type ids struct {
		Attempt, Token string
		Entries        []struct{ ID string }
	}
	idsOf := func(r webtest.Response) ids { return webtest.Decode[ids](t, r) }

	for _, path := range []string{"/healthz", "/readyz", "/metrics", "/openapi.json"} {
		c.call(200, "GET "+path, "")
	}

	const mara = `{"user":"mara","ip":"192.0.2.7"}`
	attempt := idsOf(c.call(200, "POST /api/v0/attempts", `{"user":"odo","peer":"192.0.2.9","forwarded":["198.51.100.1"],"max_wait_ms":0}`)).Attempt
	c.call(400, "POST /api/v0/attempts/"+attempt, `{"outcome":"maybe"}`)
	c.call(200, "POST /api/v0/attempts/"+attempt, `{"outcome":"success"}`)
	c.call(400, "POST /api/v0/attempts", `{"name":"mara"}`)
	c.call(404, "POST /api/v0/attempts", `{"guard":"none"}`)
	c.call(200, "POST /api/v0/check", mara)
	for i := range 10 {
		c.call(200, "POST /api/v0/record", fmt.Sprintf(`{"user":"mara","ip":"198.18.%d.1"}`, i))
	}
	if refused := c.call(429, "POST /api/v0/attempts", mara); !strings.Contains(refused.Body, `"difficulty"`) {
		t.Errorf("no challenge is in %s", refused.Body)
	}
	c.call(200, "POST /api/v0/check", mara)
	c.call(200, "POST /api/v0/trust", `{"user":"mara","ip":"192.0.2.7","account":"mara","email":"mara@example.org"}`)
	c.call(200, "GET /api/v0/account?user=mara&ip=192.0.2.99", "")
	c.call(200, "POST /api/v0/revoke", mara)
	c.call(200, "POST /api/v0/forget", mara)
	c.call(200, "POST /api/v0/unlock", `{"token":"`+idsOf(c.call(200, "POST /api/v0/unlock-links", mara)).Token+`"}`)
	stranger, err := c.guard().Begin(t.Context(), slowdoor.Login{User: "ida"})
	if err != nil {
		t.Fatal(err)
	}
	held, err := stranger.Hold(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	c.call(200, "POST /api/v0/claim", `{"waiting":"`+held.Waiting+`","code":"1"}`)
	c.call(200, "POST /api/v0/confirm", `{"token":"`+held.Token+`"}`)
	c.call(200, "POST /api/v0/claim", `{"waiting":"`+held.Waiting+`","ip":"192.0.2.7"}`)
	c.call(404, "POST /api/v0/claim", `{"waiting":"`+held.Waiting+`"}`)
	c.call(200, "POST /api/v0/breached", `{"password":"right"}`)
	c.call(200, "POST /api/v0/dovecot?command=allow", `{"login":"odo","remote":"192.0.2.9"}`)
	c.call(200, "POST /api/v0/pam", `{"step":"begin","user":"odo","ip":"192.0.2.9"}`)

	c.call(200, "POST /api/v0/limits/pdf", `{"key":"192.0.2.7","cost":1}`)
	c.call(429, "POST /api/v0/limits/pdf", `{"key":"192.0.2.7"}`)
	const charges = `{"charges":[{"limit":"pdf","key":"192.0.2.7","rate":"2/hour"}]}`
	c.call(200, "POST /api/v0/limits", charges)
	c.call(429, "POST /api/v0/limits", charges)
	c.call(400, "POST /api/v0/limits", `{"charges":[]}`)
	c.call(200, "POST /api/v0/limits/pdf/refund", `{"key":"192.0.2.7"}`)
	c.call(200, "PUT /api/v0/limits/pdf/rate", `{"rate":"9/hour"}`)
	c.call(200, "GET /api/v0/rates", "")
	c.call(200, "DELETE /api/v0/limits/pdf/rate", "")
	forwarded := []string{"X-Forwarded-Method: GET", "X-Forwarded-Uri: /pdf", "X-Forwarded-For: 192.0.2.7"}
	for path, refusal := range map[string]int{"/api/v0/forward-auth": 429, "/api/v0/forward-auth/nginx": 403} {
		c.call(200, "POST /api/v0/limits/pdf/reset", `{"key":"192.0.2.7"}`)
		c.call(200, "GET "+path, "", forwarded...)
		c.call(refusal, "GET "+path, "", forwarded...)
	}

	c.call(400, "POST /api/v0/blocks", `{"user":"odo"}`)
	c.call(200, "POST /api/v0/blocks", `{"user":"odo","realm":"shop","expires_in":60}`)
	c.call(200, "POST /api/v0/blocks", `{"ip":"203.0.113.0/24","expires_in":60}`)
	c.call(200, "GET /api/v0/blocks", "")
	for i := range 30 {
		c.api.Do("POST /api/v0/record", fmt.Sprintf(`{"user":"user%d","ip":"198.51.100.9"}`, i), asApp)
	}
	if bans := c.call(200, "GET /api/v0/bans", "").Body; !strings.Contains(bans, `"locked"`) || !strings.Contains(bans, `"blocked"`) {
		t.Errorf("the bans are %s", bans)
	}
	c.call(200, "DELETE /api/v0/blocks?ip=203.0.113.0/24", "")

	const entries = "/api/v0/meta/login-rate-limit"
	c.call(200, "GET "+entries+"?include=all&limit=2", "")
	c.call(400, "GET "+entries+"?include=some", "")
	c.call(200, "DELETE "+entries+"/"+idsOf(c.call(200, "GET "+entries+"?scope=user&q=mar", "")).Entries[0].ID, "")
	c.call(200, "GET /api/v0/guards", "")
	c.call(200, "GET /api/v0/sites", "")
	c.call(200, "GET /api/v0/backup", "")
	c.call(200, "POST /api/v0/release", mara)
	c.call(200, "DELETE "+entries+"?guard=login", "")
	c.call(200, "GET /api/v0/report?since=12h&limit=100", "")
	c.call(400, "GET /api/v0/report?limit=0", "")

	for answer, missed := range c.unseen {
		if missed {
			t.Errorf("the answer %q is described, and was never given", answer)
		}
	}
}
