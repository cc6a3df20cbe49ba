package learn_test

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"fmt"
	"io"
	"maps"
	"mime/multipart"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"time"

	"github.com/slowdoor/slowdoor/internal/testkit/webtest"
)

// oddForm has fields whose names say nothing.
const oddForm = `<form method=post action="/enter"><input name=a><input type=password name=b></form>`

// formSite shows oddForm, and answers it with one of two handlers.
func formSite(wrong, right http.HandlerFunc) site {
	return site{logIn: browse("/enter", "a", "b"), app: func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.Method == http.MethodGet || r.URL.Path != "/enter":
			page(w, oddForm)
		case isRight(r.FormValue("a"), r.FormValue("b")):
			right(w, r)
		default:
			wrong(w, r)
		}
	}}
}

func says(html string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { page(w, html) }
}

func leadsTo(target string, cookies ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		for _, name := range cookies {
			setCookie(w, name)
		}
		redirect(w, target)
	}
}

func plainSite() site { return formSite(says(oddForm), leadsTo("/home", "k")) }

// formless answers a POST that a test accepts with a session, and has no pages.
func formless(accepts func(*http.Request) bool, logIn func(webtest.Client, string, string) webtest.Response) site {
	return site{logIn: logIn, paths: `^/(enter|flow/\w+)$`, app: func(w http.ResponseWriter, r *http.Request) {
		if accepts(r) {
			leadsTo("/home", "k")(w, r)
		} else {
			w.WriteHeader(http.StatusUnauthorized)
		}
	}}
}

func hasFields(user, password string) func(*http.Request) bool {
	return func(r *http.Request) bool { return isRight(r.FormValue(user), r.FormValue(password)) }
}

func multipartSite() site {
	return formless(hasFields("a", "b"), func(c webtest.Client, name, password string) webtest.Response {
		var body bytes.Buffer
		parts := multipart.NewWriter(&body)
		_, _, _ = parts.WriteField("a", name), parts.WriteField("b", password), parts.Close()
		return c.Do("POST /enter", body.String(), "Content-Type: "+parts.FormDataContentType())
	})
}

// A sessionSite keeps sessions under the cookie sid, and gives each visitor one.
type sessionSite struct {
	csrf       bool // the form has a token that lives in the session
	trusting   bool // it says "logged in" to anyone who is
	alwaysSets bool // and then renews the cookie too

	mu       sync.Mutex
	tokens   map[string]string
	signedIn map[string]bool
}

func (s *sessionSite) site() site {
	s.tokens, s.signedIn = map[string]string{}, map[string]bool{}
	return site{app: s.serve, paths: `^/enter$`, logIn: browse("/enter", "a", "b")}
}

func (s *sessionSite) serve(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	id := cookie(r, "sid")
	begin := func() {
		id = setCookie(w, "sid")
		s.tokens[id] = token()
	}
	if s.tokens[id] == "" {
		begin()
	}
	form := oddForm
	if s.csrf {
		// The token's field has the name that a user's would usually have.
		form = strings.Replace(form, "</form>", `<input type=hidden name=login value="`+s.tokens[id]+`"></form>`, 1)
	}
	switch borrowed := s.trusting && s.signedIn[id]; {
	case r.Method == http.MethodGet:
		page(w, form)
	case s.csrf && r.FormValue("login") != s.tokens[id]:
		w.WriteHeader(http.StatusForbidden)
	case borrowed && !s.alwaysSets:
		redirect(w, "/home")
	case borrowed || isRight(r.FormValue("a"), r.FormValue("b")):
		begin()
		s.signedIn[id] = true
		redirect(w, "/home")
	default:
		page(w, form)
	}
}

// apiSite takes JSON with a timestamp and a nonce, and sets no cookie.
func apiSite(wrongStatus int, wrong, right string) site {
	return site{
		paths: `^/api/enter$`,
		app: func(w http.ResponseWriter, r *http.Request) {
			if who, _ := decode(r)["who"].(map[string]any); isRight(fmt.Sprint(who["x"]), fmt.Sprint(who["y"])) {
				reply(w, http.StatusOK, strings.ReplaceAll(right, "TOKEN", token()))
			} else {
				reply(w, wrongStatus, wrong)
			}
		},
		logIn: func(c webtest.Client, name, password string) webtest.Response {
			return c.Do("POST /api/enter", fmt.Sprintf(`{"at":%d,"n":%q,"who":{"x":%q,"y":%q},"keep":true}`, time.Now().UnixMicro(), token(), name, password), jsonType)
		},
	}
}

// singlePageSite hands out a token in JSON, and wants it back in a header.
func singlePageSite() site {
	var tokens sync.Map
	return site{
		paths: `^/api/(start|enter)$`,
		app: func(w http.ResponseWriter, r *http.Request) {
			_, known := tokens.LoadAndDelete(r.Header.Get("X-Guard"))
			switch body := decode(r); {
			case r.URL.Path == "/api/start":
				fresh := token()
				tokens.Store(fresh, true)
				reply(w, http.StatusOK, `{"guard":"`+fresh+`"}`)
			case !known:
				reply(w, http.StatusForbidden, `{}`)
			case isRight(fmt.Sprint(body["x"]), fmt.Sprint(body["y"])):
				reply(w, http.StatusOK, `{"jwt": "`+token()+`"}`)
			default:
				reply(w, http.StatusUnauthorized, `{}`)
			}
		},
		logIn: func(c webtest.Client, name, password string) webtest.Response {
			start := webtest.Decode[map[string]string](c.T, c.Do("GET /api/start", ""))
			return c.Do("POST /api/enter", fmt.Sprintf(`{"x":%q,"y":%q}`, name, password), jsonType, "X-Guard: "+start["guard"])
		},
	}
}

// twoStepSite asks for the name first. It keeps that in a hidden input, or else in a session.
func twoStepSite(hidden bool) site {
	var names sync.Map
	return site{
		paths: `^/(first|second)$`,
		app: func(w http.ResponseWriter, r *http.Request) {
			user, form := r.FormValue("a"), `<form method=post action="/second"><input type=password name=b>`
			if kept, found := names.Load(cookie(r, "flow")); found && r.URL.Path == "/second" {
				user = kept.(string)
			}
			if hidden {
				form += `<input type=hidden name=a value="` + user + `">`
			}
			switch {
			case r.Method == http.MethodGet:
				page(w, `<form method=post action="/first"><input name=a></form>`)
			case r.URL.Path == "/first" && !hidden:
				names.Store(setCookie(w, "flow"), user)
				page(w, form)
			case isRight(user, r.FormValue("b")):
				leadsTo("/home", "k")(w, r)
			default:
				page(w, form)
			}
		},
		logIn: func(c webtest.Client, name, password string) webtest.Response {
			first := submit(c, c.Do("GET /first", "").Body, "a", name)
			if first.Status != http.StatusOK {
				return first
			}
			return submit(c, first.Body, "b", password)
		},
	}
}

func onePasswordSite() site {
	const form = `<form method=post action="/unlock"><input type=password name=b><input type=hidden name=view value="gallery"></form>`
	return site{
		paths: `^/unlock$`,
		app: func(w http.ResponseWriter, r *http.Request) {
			if r.FormValue("b") == rightPassword {
				leadsTo("/home", "k")(w, r)
			} else {
				page(w, form)
			}
		},
		logIn: func(c webtest.Client, _, password string) webtest.Response {
			return submit(c, c.Do("GET /unlock", "").Body, "b", password)
		},
	}
}

// scriptSite has one PHP script for everything, with the action in the query.
func scriptSite() site {
	const form = `<form method=post action="/index.php?do=login">Username or e-mail <input name=a><input type=password name=b></form>`
	return site{logIn: browse("/index.php?do=login&from=t0kpage", "a", "b"), app: func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Query().Get("do") != "login":
			_, _ = io.Copy(io.Discard, r.Body)
			page(w, "done")
		case isRight(r.FormValue("a"), r.FormValue("b")):
			leadsTo("/", "user_0a1b2c3d4e5f60718293a4b5c6d7e8f9")(w, r)
		default:
			page(w, form)
		}
	}}
}

// packed sends each answer in gzip, whether or not that was asked for, and in chunks.
func packed(s site) site {
	inner := s.app
	s.app = func(w http.ResponseWriter, r *http.Request) {
		plain := httptest.NewRecorder()
		inner(plain, r)
		maps.Copy(w.Header(), plain.Header())
		w.Header().Set("Content-Encoding", "gzip")
		w.WriteHeader(plain.Code)
		w.(http.Flusher).Flush()
		packer := gzip.NewWriter(w)
		_, _ = packer.Write(plain.Body.Bytes())
		packer.Close()
	}
	s.logIn = func(c webtest.Client, name, password string) webtest.Response {
		c.Do("GET /enter", "")
		return post("/enter", "a", "b")(c, name, password)
	}
	return s
}

// basicSite answers a right password with the status that a function gives.
func basicSite(request string, status func(http.ResponseWriter, *http.Request) int) site {
	return site{
		app: func(w http.ResponseWriter, r *http.Request) {
			if user, password, _ := r.BasicAuth(); isRight(user, password) || r.URL.Path == "/public" {
				w.WriteHeader(status(w, r))
			} else {
				w.WriteHeader(http.StatusUnauthorized)
			}
		},
		logIn: func(c webtest.Client, name, password string) webtest.Response {
			return c.Do(strings.ReplaceAll(request, "NAME", name), "", "Authorization: Basic "+base64.StdEncoding.EncodeToString([]byte(name+":"+password)))
		},
	}
}
