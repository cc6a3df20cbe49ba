package credential_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/slowdoor/slowdoor/internal/credential"
)

const (
	formType      = "Content-Type: application/x-www-form-urlencoded"
	jsonType      = "Content-Type: application/json"
	multipartType = "Content-Type: multipart/form-data; boundary=----WebKitFormBoundaryX"
	delimiter     = "------WebKitFormBoundaryX"
	goodForm      = "username=mara&password=x"
)

func fields(sources ...string) (f credential.Fields) {
	for i, s := range sources {
		src, err := credential.ParseSource(s)
		if err != nil {
			panic(err)
		}
		if i == 0 {
			f.User = src
		} else {
			f.Secrets = append(f.Secrets, src)
		}
	}
	return f
}

var (
	form   = fields("form:username", "form:password")
	inJSON = fields("json:username", "json:password")
	nested = fields("json:user.name", "json:user.code")
	basic  = fields("basic", "basic")
	header = fields("header:x-user", "header:X-Key")
)

// request takes a method and a target, a body, and header lines.
func request(line, body string, headers ...string) *http.Request {
	method, target, _ := strings.Cut(line, " ")
	r := httptest.NewRequest(method, target, strings.NewReader(body))
	for _, h := range headers {
		name, value, _ := strings.Cut(h, ": ")
		r.Header.Add(name, value)
	}
	return r
}

func post(body string, headers ...string) *http.Request { return request("POST /", body, headers...) }

// multipart takes each part's headers after the disposition's type, and its value.
func multipart(parts ...string) *http.Request {
	var body strings.Builder
	for part := range slices.Chunk(append(parts, `name="password"`, "x"), 2) {
		fmt.Fprintf(&body, "%s\r\nContent-Disposition: form-data; %s\r\n\r\n%s\r\n", delimiter, part[0], part[1])
	}
	return post(body.String()+delimiter+"--\r\n", multipartType)
}

func TestReadsTheUser(t *testing.T) {
	tests := map[string]struct {
		fields  credential.Fields
		request *http.Request
		want    string
	}{
		"form":              {form, post("a=1&a=2&user%6eame=m%C3%A1+ra&password=", formType+"; charset=UTF-8"), "má ra"},
		"odd bytes":         {form, post("username=%00%ff%0a&password=x", formType), "\x00\xff\n"},
		"harmless query":    {form, request("POST /?next=/a;b&method=x", goodForm, formType), "mara"},
		"harmless _method":  {form, post(goodForm+"&_method=post", formType), "mara"},
		"multipart":         {form, multipart(`name="username"`, "mara", `name="photo"; filename="a.png"`, "\x89PNG"), "mara"},
		"multipart of .NET": {form, multipart("name=username\r\nContent-Type: text/plain; charset=utf-8", "mara"), "mara"},
		"boundary of stars": {form, post("--***\r\nContent-Disposition: form-data; name=username\r\n\r\nmara\r\n--***\r\n"+
			"Content-Disposition: form-data; name=password\r\n\r\nx\r\n--***--", `Content-Type: multipart/form-data; boundary="***"`), "mara"},
		"json":               {inJSON, post(`{"a":{"username":1},"user\u006eame":"mara","password":"x"}`, jsonType), "mara"},
		"json in other case": {inJSON, post(`{"Username":"mara","PASSWORD":"x"}`, "Content-Type: application/vnd.api+json"), "mara"},
		"nested json":        {nested, post(`{"user":{"name":"mara","code":123456}}`, jsonType), "mara"},
		"basic":              {basic, post("", "Authorization: basic bWFyYTp4"), "mara"},
		"header":             {header, post("", "X-User: mara", "X-Key: x"), "mara"},
	}
	for name, tt := range tests {
		length := tt.request.ContentLength
		user, secret, err := credential.NewRequest(tt.request).Read(tt.fields)
		if err != nil || user != tt.want || secret == "" {
			t.Errorf("%s: got %q, %v; want %q", name, user, err, tt.want)
		}
		if rest, _ := io.ReadAll(tt.request.Body); int64(len(rest)) != length {
			t.Errorf("%s: %d of %d bytes are left to forward", name, len(rest), length)
		}
	}
}

func TestRejectsWhatAnAppMightReadDifferently(t *testing.T) {
	chunked := post(goodForm+"&a="+strings.Repeat("a", credential.MaxBody), formType)
	chunked.ContentLength = -1
	tests := map[string]struct {
		fields  credential.Fields
		request *http.Request
		status  int
	}{
		"no user":           {form, post("password=x", formType), 400},
		"no secret":         {form, post("username=mara", formType), 400},
		"only another case": {form, post("USERNAME=mara&password=x", formType), 400},
		"two users":         {form, post("username=decoy&"+goodForm, formType), 400},
		"two secrets":       {form, post(goodForm+"&Password=y", formType), 400},
		"PHP's spelling":    {form, post(goodForm+"&+username%00x=odo", formType), 400},
		"PHP's dots":        {fields("form:user_name"), post("user_name=a&user.name=b", formType), 400},
		"Rack's spelling":   {form, post(goodForm+"&[username]=odo", formType), 400},
		"an array":          {form, post(goodForm+"&password[]=y", formType), 400},
		"a semicolon":       {form, post(goodForm+";username=odo", formType), 400},
		"a bad escape":      {form, post(goodForm+"&a=%zz", formType), 400},
		"also in the query": {form, request("POST /?a=%zz;User%4eame=odo", goodForm, formType), 400},
		"too large":         {form, post(goodForm+"&a="+strings.Repeat("a", credential.MaxBody), formType), 413},
		"too large, chunks": {form, chunked, 413},

		"no type":          {form, post(goodForm), 415},
		"two types":        {form, post(goodForm, formType, jsonType), 415},
		"json for a form":  {form, post(`{"username":"mara","password":"x"}`, jsonType), 415},
		"both at once":     {form, post(`{"a":"&username=decoy&password=x&","username":"mara"}`, formType), 415},
		"a form for json":  {inJSON, post(goodForm, formType), 415},
		"utf-7":            {form, post(goodForm, formType+"; charset=utf-7"), 415},
		"a hidden charset": {form, post(goodForm, formType+`; a="; charset=utf-7"`), 415},
		"_charset_":        {form, post(goodForm+"&_charset_=utf-7", formType), 415},
		"compressed":       {form, post(goodForm, formType, "Content-Encoding: gzip"), 415},
		"_method":          {form, post(goodForm+"&_method=delete", formType), 400},
		"override header":  {form, post(goodForm, formType, "X-HTTP-Method-Override: DELETE"), 400},

		"two parts":          {form, multipart(`name="username"`, "a", `name="USERNAME"`, "b"), 400},
		"a file":             {form, multipart(`name="username"; filename="a"`, "mara"), 400},
		"an extended name":   {form, multipart(`name="username"`, "a", `name="x"; name*=utf-8''username`, "b"), 400},
		"an escaped name":    {form, multipart(`name="username"`, "a", `name="user\name"`, "b"), 400},
		"a smuggled part":    {form, multipart(`name="username"`, "a"+delimiter+"\r\nContent-Disposition: form-data; name=username\r\n\r\nb"), 400},
		"a part's charset":   {form, multipart("name=username\r\nContent-Type: text/plain; charset=utf-16", "a"), 415},
		"quoted-printable":   {form, multipart("name=username\r\nContent-Transfer-Encoding: quoted-printable", "=6dara"), 415},
		"multipart, no ends": {form, post(goodForm, multipartType), 400},

		"json twice":        {inJSON, post(`{"username":"decoy","USERNAME":"mara","password":"x"}`, jsonType), 400},
		"json, long s":      {inJSON, post(`{"username":"decoy","uſername":"mara","password":"x"}`, jsonType), 400},
		"json parent twice": {nested, post(`{"user":{"name":"a","code":1},"user":{"name":"b"}}`, jsonType), 400},
		"json list":         {inJSON, post(`{"username":"mara","password":["a","b"]}`, jsonType), 400},
		"json null":         {inJSON, post(`{"username":null,"password":"x"}`, jsonType), 400},
		"json float":        {inJSON, post(`{"username":1e0,"password":"x"}`, jsonType), 400},
		"two documents":     {inJSON, post(`{"username":"a","password":"x"}{"username":"b"}`, jsonType), 400},
		"json in Latin-1":   {inJSON, post("{\"username\":\"m\xe1ra\",\"password\":\"x\"}", jsonType), 415},
		"json and query":    {nested, request("POST /?user[name]=b", `{"user":{"name":"a","code":1}}`, jsonType), 400},

		"basic twice":     {basic, post("", "Authorization: Basic YTp4", "Authorization: Basic Yjp4"), 400},
		"basic, no pad":   {basic, post("", "Authorization: Basic bWFyYTp4eA"), 400},
		"header twice":    {header, post("", "X-User: a", "X_User: b", "X-Key: x"), 400},
		"header left out": {header, post("", "X-User: a"), 400},
	}
	for name, tt := range tests {
		if _, _, err := credential.NewRequest(tt.request).Read(tt.fields); err == nil || err.Status != tt.status {
			t.Errorf("%s: got %+v, want status %d", name, err, tt.status)
		}
	}
}

func TestSecretsDoNotRunTogether(t *testing.T) {
	read := func(body string) string {
		_, secret, _ := credential.NewRequest(post(body, formType)).Read(fields("form:u", "form:a", "form:b"))
		return secret
	}
	if read("u=&a=12&b=3") == read("u=&a=1&b=23") {
		t.Error("two different pairs give one secret")
	}
}

func TestScreen(t *testing.T) {
	put := multipart()
	put.Method = http.MethodPut
	for r, passes := range map[*http.Request]bool{
		request("GET /", ""):                                        true,
		request("GET /?username=mara", ""):                          true,
		request("DELETE /", "csrf=1", formType):                     true,
		request("PUT /", `{"theme":"dark"}`, jsonType):              true,
		request("GET /?username=mara&password=x", ""):               false,
		request("GET /", goodForm, formType):                        false,
		request("PUT /", goodForm):                                  false,
		request("PUT /", `{"Password":"x"}`):                        false,
		request("PUT /", "_method=POST", formType):                  false,
		request("GET /?_method=POST", ""):                           false,
		request("GET /", "", "X-Method-Override: POST"):             false,
		request("PUT /", "a=b", formType, "Content-Encoding: gzip"): false,
		put: false,
	} {
		if err := credential.NewRequest(r).Screen(form, nil); (err == nil) != passes {
			t.Errorf("%s %s %v: got %v", r.Method, r.URL, r.Header, err)
		}
	}
}

func TestAFormsFieldsAreBounded(t *testing.T) {
	withParts := func(n int) *http.Request {
		const part = "--b\r\nContent-Disposition: form-data; name=%s\r\n\r\nx\r\n"
		body := fmt.Sprintf(part+part, "username", "password") + strings.Repeat(fmt.Sprintf(part, "a"), n-2) + "--b--"
		return post(body, "Content-Type: multipart/form-data; boundary=b")
	}
	for r, refused := range map[*http.Request]bool{
		post(goodForm+strings.Repeat("&a", 9998), formType): false,
		post(goodForm+strings.Repeat("&a", 9999), formType): true,
		withParts(1000): false,
		withParts(1001): true,
	} {
		_, _, err := credential.NewRequest(r).Read(form)
		if refused != (err != nil) || refused && !strings.Contains(err.Detail, "more than") {
			t.Errorf("%d bytes: got %v", r.ContentLength, err)
		}
	}
}
