package admin

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strings"

	"github.com/slowdoor/slowdoor/internal/config"
	"github.com/slowdoor/slowdoor/internal/server/api"
)

// Sites are a server's, the top level's first.
type Sites []api.Site

// Sites returns them.
func (c *Client) Sites(ctx context.Context) (Sites, error) {
	list, err := call[api.Sites](ctx, c, http.MethodGet, "sites", nil, nil)
	return list.Sites, err
}

// NeedChoice reports whether a command has to be told which site it is about. That is so if
// the apps are under sites, since what it did at the top level would then concern none of them.
func (sites Sites) NeedChoice() bool {
	return len(sites) > 0 && !sites[0].Proxied && slices.ContainsFunc(sites, func(s api.Site) bool { return s.Proxied })
}

// WithGuard returns the first site of each set of users that has a guard. The top level's is named default.
func (sites Sites) WithGuard(guard string) (names []string) {
	seen := map[string]bool{}
	for _, s := range slices.Concat(sites[1:], sites[:1]) {
		if !seen[s.Users] && slices.Contains(s.Guards, guard) {
			seen[s.Users], names = true, append(names, cmp.Or(s.Name, config.DefaultUsers))
		}
	}
	return names
}

// BySite puts each site's text under a heading, and texts that are the same under one.
func BySite(sites, texts []string) string {
	var out strings.Builder
	for i, text := range texts {
		if slices.Index(texts, text) < i {
			continue
		}
		var alike []string
		for j := range texts {
			if texts[j] == text {
				alike = append(alike, printable(sites[j]))
			}
		}
		out.WriteString("== " + strings.Join(alike, ", ") + "\n" + text + "\n")
	}
	return strings.TrimSuffix(out.String(), "\n")
}
