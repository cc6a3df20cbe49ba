package gate

import (
	"net/http"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/slowdoor/slowdoor/internal/credential"
	"github.com/slowdoor/slowdoor/internal/route"
)

// A SeenRequest is as much of a request as a limit's when and except can go by. The proxy,
// a front proxy's question and a line of a log each show a different part of it.
type SeenRequest struct {
	method  string
	rawPath string // the whole of it, or empty if it is unclear
	header  http.Header
	values  *credential.Request

	// Many apps take a field from the body in place of the query's, so the query is
	// clear only in a request that has no body.
	isQueryClear bool
	hidesHeader  func(name string) bool
}

func newSeenRequest(method, host string, u *url.URL, header http.Header) *SeenRequest {
	bodiless := &http.Request{Method: method, Host: host, URL: u, Header: header, Body: http.NoBody}
	return &SeenRequest{method: method, header: header, values: credential.NewRequest(bodiless)}
}

// seenInProxy takes a request from which the site's path has been taken off.
func seenInProxy(r *http.Request, sitePath string) *SeenRequest {
	seen := newSeenRequest(r.Method, r.Host, r.URL, r.Header)
	seen.rawPath = sitePath + route.RawPath(r.URL)
	seen.isQueryClear = r.ContentLength == 0 && !strings.Contains(r.URL.RawQuery, "#")
	// A header that Connection names does not reach the app, but Upgrade reaches it only then.
	seen.hidesHeader = func(name string) bool {
		isNamed := httpguts.HeaderValuesContainsToken(r.Header["Connection"], name)
		if name == "Upgrade" {
			return !isNamed && r.Header[name] != nil
		}
		return isNamed
	}
	return seen
}

// seenSecondHand is for a request of which another server has passed on the target.
// Nothing says whether it had a body, so GET and HEAD are taken to have none.
func seenSecondHand(method, host, target string, header http.Header) *SeenRequest {
	u, err := url.ParseRequestURI(target)
	if err != nil || strings.Contains(target, "#") {
		return newSeenRequest(method, host, &url.URL{}, header)
	}
	seen := newSeenRequest(method, host, u, header)
	seen.rawPath, seen.isQueryClear = route.RawPath(u), method == http.MethodGet || method == http.MethodHead
	return seen
}

// questionsOwnHeaders are those that a front proxy drops from its question, or sets itself.
var questionsOwnHeaders = []string{"Connection", "Content-Length", "Expect", "Keep-Alive", "Proxy-Authorization", "Te", "Trailer", "Upgrade"}

// seenByFrontProxy takes a question with the method and the host of the request that it is about.
func seenByFrontProxy(r *http.Request, target string) *SeenRequest {
	seen := seenSecondHand(r.Method, r.Host, target, r.Header)
	seen.hidesHeader = func(name string) bool {
		switch name {
		case "Host":
			return r.Host == ""
		case "Authorization": // it has the front proxy's own token, unless that is elsewhere
			return r.Header.Get("X-Slowdoor-Token") == ""
		}
		return slices.Contains(questionsOwnHeaders, name)
	}
	return seen
}

// SeenInLog returns a request of which no header is known.
func SeenInLog(method, target string) *SeenRequest {
	seen := seenSecondHand(method, "", target, nil)
	seen.hidesHeader = func(string) bool { return true }
	return seen
}

// surelyFails reports whether no app could find that the request meets a condition.
func (r *SeenRequest) surelyFails(c credential.Condition) bool {
	if !r.shows(c.Source) {
		return false
	}
	meets, err := r.values.Meets(credential.Fields{When: []credential.Condition{c}})
	return !meets && err == nil
}

func (r *SeenRequest) shows(source credential.Source) bool {
	switch source.Kind {
	case credential.Query:
		return r.isQueryClear
	case credential.Header:
		return !r.hidesHeader(source.Name)
	case credential.Basic:
		return !r.hidesHeader("Authorization")
	case credential.Session:
		return !r.hidesHeader("Cookie")
	}
	return false
}

// asksForAnotherRoute reports whether the request names a method or a path that some
// frameworks use in place of its own.
func (r *SeenRequest) asksForAnotherRoute() bool {
	for name := range r.header {
		// CGI makes no difference between - and _.
		if name = strings.ReplaceAll(name, "_", "-"); strings.EqualFold(name, "X-Original-URL") || strings.EqualFold(name, "X-Rewrite-URL") {
			return true
		}
	}
	return r.values.OverridesMethod()
}
