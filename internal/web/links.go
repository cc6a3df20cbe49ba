package web

import (
	"net/http"
	"net/url"
	"strings"
)

// A Link leads away from a page. Following one never sends a form again.
type Link struct{ URL, Text string }

// OnSite returns the address at which users reach one of the site's paths.
func OnSite(r *http.Request, path string) string { return siteOf(r).Prefix + path }

// HomeLink leads to the site's front page.
func HomeLink(r *http.Request) Link {
	say := LanguageOf(r)
	return Link{OnSite(r, "/"), say.Text("link.site")}
}

// LoginLink leads to a login's page, or to the front page if its address is empty.
func LoginLink(r *http.Request, address string) Link {
	if address == "" {
		return HomeLink(r)
	}
	say := LanguageOf(r)
	return Link{address, say.Text("link.login")}
}

// AgainLink leads to where a request can be made again: to its own address if it
// was a GET, and otherwise to the page that it came from.
func AgainLink(r *http.Request) Link {
	address := referrer(r)
	if r.Method == http.MethodGet {
		address = OwnAddress(r)
	}
	if address == nil {
		return HomeLink(r)
	}
	say := LanguageOf(r)
	return Link{address.String(), say.Text("link.again")}
}

// OwnAddress returns a request's address relative to itself, which is right
// whatever path a front proxy has stripped.
func OwnAddress(r *http.Request) *url.URL {
	path := r.URL.EscapedPath()
	escaped := "./" + path[strings.LastIndex(path, "/")+1:]
	plain, _ := url.PathUnescape(escaped) // it has just been escaped
	return &url.URL{Path: plain, RawPath: escaped, RawQuery: r.URL.RawQuery}
}

// FormPage returns the address of the page whose form has sent a request, or "" if
// the browser does not tell. It is also "" for a page at the request's own path. That may
// be the answer to an earlier try, at an address that takes nothing but POST.
func FormPage(r *http.Request) string {
	from := referrer(r)
	if from == nil || strings.HasSuffix(from.Path, r.URL.Path) {
		return ""
	}
	return from.String()
}

// referrer returns the path and query of the page that a request came from. It is nil
// for another site's, and for a bare origin, which is all that some sites let browsers tell.
func referrer(r *http.Request) *url.URL {
	from, err := url.Parse(r.Referer())
	if err != nil || from.Host != r.Host && r.Header.Get("Sec-Fetch-Site") != "same-origin" {
		return nil
	}
	address := &url.URL{Path: from.Path, RawPath: from.RawPath, RawQuery: from.RawQuery}
	if text := address.String(); text == "/" || !strings.HasPrefix(text, "/") || strings.HasPrefix(text, "//") {
		return nil
	}
	return address
}
