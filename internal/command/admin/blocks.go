package admin

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/slowdoor/slowdoor/internal/server/api"
)

// Blocks returns the blocks that refuse s, or all if it names nobody.
func (c *Client) Blocks(ctx context.Context, s Subject) (api.Blocks, error) {
	return call[api.Blocks](ctx, c, http.MethodGet, "blocks", s.query(), nil)
}

// Block has every guard refuse a target for a length of time.
func (c *Client) Block(ctx context.Context, t api.Target, length time.Duration) (api.Blocked, error) {
	return call[api.Blocked](ctx, c, http.MethodPost, "blocks", nil, api.Block{Target: t, ExpiresIn: int64(length / time.Second)})
}

// Unblock lifts the block on a target.
func (c *Client) Unblock(ctx context.Context, t api.Target) (api.Unblocked, error) {
	return call[api.Unblocked](ctx, c, http.MethodDelete, "blocks", atSite(t.Site, url.Values{"realm": {t.Realm}, "user": {t.User}, "ip": {t.IP}}), nil)
}

// TargetText names a target.
func TargetText(t api.Target) string {
	if t.User == "" {
		return printable(t.IP)
	}
	text := "the user " + printable(t.User)
	if t.Realm != "" {
		text += " of " + printable(t.Realm)
	}
	if t.Site != "" {
		text += " at " + printable(t.Site)
	}
	return text
}

// AllNamesText says which names a change has covered, if there are several.
func AllNamesText(names []string) string {
	return when(len(names) > 1, "That covers the account's names: "+NamesText(names)+".\n")
}

// BlocksText is a list of blocks as a table.
func BlocksText(list api.Blocks) string {
	if len(list.Blocks) == 0 {
		return "Nothing is blocked.\n"
	}
	var out strings.Builder
	fmt.Fprintf(&out, "%-13s%s\n", "ENDS IN", "WHO")
	for _, b := range list.Blocks {
		fmt.Fprintf(&out, "%-13v%s\n", Span(b.ExpiresIn), TargetText(b.Target))
	}
	return out.String() + DryRunText(list)
}

// DryRunText warns if the blocks have no effect.
func DryRunText(list api.Blocks) string {
	if !list.DryRun {
		return ""
	}
	return "The guard is in a dry run, so it only reports what is blocked.\n"
}
