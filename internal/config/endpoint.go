package config

import (
	"cmp"
	"errors"
	"io/fs"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"
)

// This file reads where notices are posted to. The URL and the headers' values are secrets,
// and a slip can put one in the place of a name, so errors here give the line and quote nothing.

var (
	settingName  = regexp.MustCompile(`^[A-Za-z_]{1,12}$`)
	variableName = regexp.MustCompile(`^[A-Za-z_]\w*$`)
)

// endpoint reads a URL alone, or a section with url, headers and any further settings.
func (r *reader) endpoint(n *node, further fields) (u *url.URL, header http.Header) {
	if n.kind != mapping || cmp.Or(n.get("env"), n.get("file")) != nil && len(n.items) == 1 {
		return r.secretURL(n), nil
	}
	const hint = "write the URL alone, or under url, as in {url: {env: NAME}, headers: {...}}"
	if slices.ContainsFunc(n.items, func(c *node) bool { return !settingName.MatchString(c.key) }) {
		r.fail(n, hint, "has something that is not a setting")
	} else if n.get("url") == nil {
		r.fail(n, hint, "has no url")
	}
	u = &url.URL{}
	r.section(n, further, fields{"url": into(&u, r.secretURL), "headers": into(&header, r.customHeaders)})
	return u, header
}

func (r *reader) secretURL(n *node) *url.URL {
	text := r.secretValue(n, "https://example.org/offline")
	return r.webURL(&node{where: n.where, path: n.path, kind: scalar, text: text})
}

// secretValue reads a value, {env: NAME} or {file: PATH}. For settings that will not
// serve it looks nothing up, and returns the stand-in.
func (r *reader) secretValue(n *node, standIn string) string {
	if n.kind != mapping {
		return r.text(n)
	}
	variable, file := n.get("env"), n.get("file")
	switch {
	case len(n.items) != 1 || cmp.Or(variable, file) == nil:
		r.fail(n, "write the value itself, {env: NAME} or {file: PATH}", "must have either env or file")
	case variable != nil && !variableName.MatchString(r.text(variable)):
		r.fail(variable, "write the name alone, such as SLACK_URL", "is not the name of a variable")
	case r.offline:
	case variable != nil:
		value := strings.TrimSpace(r.getenv(r.text(variable)))
		if value == "" {
			r.fail(variable, "set it in the server's environment, or use {file: PATH}", "names a variable that is not set")
		}
		return value
	default:
		value, err := readSecret(r.text(file))
		if withPath, ok := errors.AsType[*fs.PathError](err); ok {
			err = withPath.Err
		}
		if err != nil {
			r.fail(file, "name a file that this user can read, and that holds only the secret", "%v", err)
		}
		return value
	}
	return standIn
}

// ownHeaders are those that HTTP or a notice's format depends on.
var ownHeaders = []string{
	"Host", "Connection", "Content-Length", "Content-Type", "Content-Encoding", "Transfer-Encoding", "Upgrade",
	"Webhook-Id", "Webhook-Timestamp", "Webhook-Signature",
}

func (r *reader) customHeaders(n *node) http.Header {
	header := http.Header{}
	for _, item := range r.entries(n) {
		if !httpguts.ValidHeaderFieldName(item.key) || item.kind == empty {
			r.fail(&node{where: item.where, path: n.path}, "write each as Name: value, with a space after the colon", "has something that is not a header with a value")
			continue
		}
		name, value := http.CanonicalHeaderKey(item.key), r.secretValue(item, "offline")
		switch {
		case slices.Contains(ownHeaders, name):
			r.fail(item, "remove it", "is a header that slowdoor decides on")
		case header[name] != nil:
			r.fail(item, "keep one", "is set twice")
		case !httpguts.ValidHeaderFieldValue(value):
			r.fail(item, "write it on one line", "has a line break or a control character")
		}
		header.Set(name, value)
	}
	return header
}
