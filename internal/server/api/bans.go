package api

import (
	"net/http"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/internal/web"
)

// Bans is the list for a firewall. Its networks are in order, and do not overlap.
type Bans struct {
	Bans      []Ban `json:"bans"`
	Truncated bool  `json:"truncated"`
}

// A Ban is an address or a network that is locked or blocked for some seconds more.
type Ban struct {
	IP        string          `json:"ip"`
	ExpiresIn int64           `json:"expires_in"`
	Reason    slowdoor.Reason `json:"reason"`
	Guard     string          `json:"guard,omitempty"`
	Rule      string          `json:"rule,omitempty"`
}

func (a *API) listBans(w http.ResponseWriter, r *http.Request) error {
	bans, isTruncated, err := a.app.Bans(r.Context())
	if err != nil {
		return err
	}
	out := Bans{make([]Ban, 0, len(bans)), isTruncated}
	for _, b := range bans {
		ban := Ban{b.Network.String(), web.Seconds(b.Left), slowdoor.ReasonLocked, b.Guard, b.Rule}
		if b.Network.IsSingleIP() {
			ban.IP = b.Network.Addr().String()
		}
		if b.Rule == "" {
			ban.Reason = slowdoor.ReasonBlocked
		}
		out.Bans = append(out.Bans, ban)
	}
	return ok(w, out)
}
