package admin

import (
	"context"
	"fmt"
	"net/http"
	"strings"

	"github.com/slowdoor/slowdoor/internal/server/api"
)

// Bans returns the list for a firewall.
func (c *Client) Bans(ctx context.Context) (api.Bans, error) {
	list, err := call[api.Bans](ctx, c, http.MethodGet, "bans", nil, nil)
	if err == nil && list.Bans == nil { // taking it for an empty list would lift every ban
		err = c.notSlowdoor(&http.Response{StatusCode: http.StatusOK})
	}
	return list, err
}

// BansText is a line for each ban, with its address or network and its seconds, and nothing else.
func BansText(list api.Bans) string {
	var out strings.Builder
	for _, b := range list.Bans {
		fmt.Fprintln(&out, printable(b.IP), b.ExpiresIn)
	}
	return out.String()
}
