package learn

import (
	"fmt"
	"net/http"
	"strings"

	"github.com/slowdoor/slowdoor/internal/config"
	"github.com/slowdoor/slowdoor/internal/route"
)

// A siteTransport sends requests to an app that may be under a path. The rest of this
// package sees paths as the browser does, and settings may be written that way too.
type siteTransport struct {
	http.RoundTripper
	site *config.Site
}

func (t siteTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	path := t.site.Path
	out := r.Clone(r.Context())
	switch isUnder := route.IsUnder(r.URL.Path, path); {
	case path == "":
	case t.site.StripPath:
		out.Header["X-Forwarded-Prefix"], out.Header["X-Script-Name"] = []string{path}, []string{path}
		if isUnder {
			out.URL = route.Below(r.URL, path)
		}
	case !isUnder: // it is a guess at the app's front page, or a path from a preset
		out.URL.Path, out.URL.RawPath = path+r.URL.Path, ""
	}
	resp, err := t.RoundTripper.RoundTrip(out)
	if err == nil {
		resp.Request = r
	}
	return resp, err
}

// settingsFor returns a whole file, given the lines that say which logins the app has.
func (l *lesson) settingsFor(logins string) string {
	site := l.Site
	lines := fmt.Sprintf("upstream: %q\n", site.Upstream)
	if site.Name == "" {
		return lines + logins
	}
	hosts := site.Hosts
	if host, _ := route.HostName(l.right.host); hosts == nil && site.Path == "" {
		hosts = []string{host}
	}
	if site.Path != "" {
		lines = fmt.Sprintf("path: %s\nstrip_path: %t\n", site.Path, site.StripPath) + lines
	}
	if hosts != nil {
		lines = fmt.Sprintf("hosts: [\"%s\"]\n", strings.Join(hosts, `", "`)) + lines
	}
	var b strings.Builder
	fmt.Fprintf(&b, "sites:\n  %s:\n", site.Name)
	for line := range strings.Lines(lines + logins) {
		if line != "\n" {
			b.WriteString("    ")
		}
		b.WriteString(line)
	}
	return b.String()
}
