package config

import (
	"cmp"
	"io/fs"
	"net/url"
	"os"
	"strings"

	"github.com/slowdoor/slowdoor/internal/gate"
	"github.com/slowdoor/slowdoor/internal/web"
	"github.com/slowdoor/slowdoor/internal/wording"
)

// pages reads the setting wording, and works out where the site's pages are.
func (r *reader) pages(d *draft) (site web.Site) {
	if site.Prefix = d.Path; d.PublicURL != nil {
		site.Prefix = strings.TrimRight(d.PublicURL.EscapedPath(), "/")
	}
	if d.Path != "" {
		site.CookiePath = site.Prefix
	}
	n := d.own.get("wording")
	if n == nil && d.top != nil {
		site.Wording = d.top.Pages.Wording
	}
	var dirName, language string
	r.section(n, fields{"dir": into(&dirName, r.text), "language": into(&language, r.text)})
	if dirName == "" && language == "" {
		return site
	}
	var dir fs.FS
	if dirName != "" {
		dir = os.DirFS(dirName)
	}
	catalog, err := wording.Load(dir)
	if err != nil {
		r.fail(n.get("dir"), "docs/pages.md describes the files, their keys and their placeholders", "%s: %v", dirName, err)
	} else if site.Wording, err = catalog.WithDefault(cmp.Or(language, "en")); err != nil {
		r.fail(n.get("language"), "choose one of those, or put a file for it in wording.dir", "%v", err)
	}
	return site
}

// loginPage reads the address of a login's form.
func (r *reader) loginPage(n *node) string {
	text := r.text(n)
	u, err := url.Parse(text)
	isLocal := err == nil && u.Host == "" && (strings.HasPrefix(text, "/") || strings.HasPrefix(text, "?"))
	if !isLocal && text != gate.OwnPage {
		r.fail(n, "write a path such as /login, a query such as ?do=login, or own for the address that the form posts to", "%q is not the address of a page", text)
	}
	return r.targetInSite(n, text)
}

// origin reads an origin, and spells it as browsers do.
func (r *reader) origin(n *node) string {
	text := strings.TrimSuffix(r.word(n), "/")
	u, err := url.Parse(text)
	if text != "*" && (err != nil || u.Host == "" || text != u.Scheme+"://"+u.Host || strings.Contains(text, "*")) {
		r.fail(n, "write a scheme and a host, such as https://app.example, or * for every origin", "%q is not an origin", n.text)
		return ""
	}
	if port, ok := map[string]string{"http": ":80", "https": ":443"}[u.Scheme]; ok {
		return strings.TrimSuffix(text, port)
	}
	return text
}
