package api

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/clientip"
	"github.com/slowdoor/slowdoor/internal/app"
	"github.com/slowdoor/slowdoor/internal/ident"
	"github.com/slowdoor/slowdoor/internal/share"
)

const maxBody = 64 << 10

var errTooLarge = &problem{http.StatusRequestEntityTooLarge, "The body is larger than 64 KiB."}

func readBody(w http.ResponseWriter, r *http.Request) ([]byte, error) {
	if r.ContentLength > maxBody {
		return nil, errTooLarge
	}
	body, err := share.ReadAll(r.Context(), http.MaxBytesReader(w, r.Body, maxBody))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return nil, errTooLarge
	}
	if err != nil {
		return nil, badRequest("The body did not arrive whole.")
	}
	return body, nil
}

// readJSON decodes a request's body. It rejects unknown fields, since a
// misspelled "user" would silently turn the ceiling off. Its errors quote no value.
func readJSON[T any](w http.ResponseWriter, r *http.Request) (T, error) {
	var v T
	body, err := readBody(w, r)
	if err != nil {
		return v, err
	}
	if body = bytes.TrimSpace(body); !bytes.HasPrefix(body, []byte("{")) {
		return v, badRequest("The body must be a JSON object, in UTF-8 with no byte order mark.")
	}
	dec := json.NewDecoder(bytes.NewReader(body))
	dec.DisallowUnknownFields()
	err = dec.Decode(&v)
	if err == nil && dec.InputOffset() == int64(len(body)) {
		return v, nil
	}
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return v, badRequest(fmt.Sprintf("The field %s must be %s.", jsonPath(wrong.Field), jsonType(wrong.Type)))
	}
	if field, ok := strings.CutPrefix(fmt.Sprint(err), "json: unknown field "); ok {
		return v, badRequest("There is no field " + ident.Clip(field, 64) + ". This route takes " + strings.Join(fieldNames(reflect.TypeFor[T]()), ", ") + ".")
	}
	return v, badRequest("The body is not valid JSON.")
}

func fieldNames(body reflect.Type) (names []string) {
	for _, f := range reflect.VisibleFields(body) {
		if name, _, _ := strings.Cut(f.Tag.Get("json"), ","); name != "" {
			if f.Type.Kind() == reflect.Slice && f.Type.Elem().Kind() == reflect.Struct {
				name += " (each with " + strings.Join(fieldNames(f.Type.Elem()), ", ") + ")"
			}
			names = append(names, name)
		}
	}
	return names
}

// jsonPath drops the names of embedded Go types from a field's path. Unlike the API's
// own names, they have capitals.
func jsonPath(field string) string {
	return strings.Join(slices.DeleteFunc(strings.Split(field, "."), func(s string) bool { return s != strings.ToLower(s) }), ".")
}

func jsonType(t reflect.Type) string {
	if t.Kind() == reflect.Struct || t.Kind() == reflect.Slice && t.Elem().Kind() == reflect.Struct {
		return "a list of objects"
	}
	return jsonTypes[t.Kind()]
}

var jsonTypes = map[reflect.Kind]string{
	reflect.String: "a string",
	reflect.Bool:   "true or false",
	reflect.Int:    "a whole number",
	reflect.Int64:  "a whole number",
	reflect.Slice:  "a list of strings",
}

type loginRequest struct {
	Site      string `json:"site"`
	Guard     string `json:"guard"`
	Realm     string `json:"realm"`
	User      string `json:"user"`
	IP        string `json:"ip"`
	Peer      string `json:"peer"`
	Forwarded lines  `json:"forwarded"`
	Secret    string `json:"secret"`
	Device    string `json:"device"`
	Pass      string `json:"challenge_pass"`
	StepUp    bool   `json:"step_up"`
	Email     string `json:"email"`
	MaxWaitMS *int64 `json:"max_wait_ms"`
}

// lines is a list of strings, or one string: most frameworks join a header's
// lines, and give an empty string for a header that is absent.
type lines []string

func (l *lines) UnmarshalJSON(data []byte) error {
	var one string
	if json.Unmarshal(data, &one) != nil {
		return json.Unmarshal(data, (*[]string)(l))
	}
	if one != "" {
		*l = lines{one}
	}
	return nil
}

// A loginHandler answers a request whose body describes a login.
type loginHandler func(http.ResponseWriter, *http.Request, *app.Guard, slowdoor.Login) error

func (a *API) withLogin(handle loginHandler) handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		req, err := readJSON[loginRequest](w, r)
		if err != nil {
			return err
		}
		guard, login, err := a.readLogin(&req)
		if err != nil {
			return err
		}
		return handle(w, r, guard, login)
	}
}

func (a *API) readLogin(req *loginRequest) (guard *app.Guard, login slowdoor.Login, err error) {
	if guard, err = a.app.Current().Guard(req.Site, req.Guard); err != nil {
		return nil, login, err
	}
	client, err := a.client(req)
	if err != nil {
		return nil, login, err
	}
	login = slowdoor.Login{
		Site: guard.Site.Name, Realm: req.Realm, User: req.User, IP: client.IP, Forwarded: client.Forwarded,
		Secret: req.Secret, Device: req.Device, ChallengePass: req.Pass, Email: req.Email,
	}
	if req.StepUp {
		guard.Site.StepUps[guard.Settings.Name].Offer(&login)
	}
	if strings.ContainsRune(req.Secret, utf8.RuneError) {
		login.Secret = "" // decoding has lost bytes, so different guesses would look like repeats
	}
	switch ms := req.MaxWaitMS; {
	case ms == nil:
	case *ms < 0 || *ms > time.Minute.Milliseconds():
		return nil, login, badRequest("The field max_wait_ms must be from 0 to 60000.")
	case *ms == 0:
		login.MaxWait = -1
	default:
		login.MaxWait = time.Duration(*ms) * time.Millisecond
	}
	return guard, login, nil
}

func (a *API) client(req *loginRequest) (clientip.Client, error) {
	switch {
	case req.IP != "" && (req.Peer != "" || len(req.Forwarded) > 0):
		return clientip.Client{}, badRequest("Send either ip, or peer and forwarded.")
	case req.IP != "":
		ip, err := clientip.Parse(req.IP)
		if err != nil {
			return clientip.Client{}, badRequest("The field ip is not an IP address.")
		}
		return clientip.Client{IP: ip}, nil
	case req.Peer != "":
		peer, err := clientip.Parse(req.Peer)
		if err != nil {
			return clientip.Client{}, badRequest("The field peer is not an IP address.")
		}
		return a.app.Current().ClientIP.ResolveLines(peer, req.Forwarded), nil
	case len(req.Forwarded) > 0:
		return clientip.Client{}, badRequest("The field forwarded needs peer, the address of the TCP connection.")
	}
	return clientip.Client{}, nil
}
