package proxy

import (
	"net/http"
	"net/http/httptest"
	"net/netip"
	"testing"

	"github.com/slowdoor/slowdoor/clientip"
)

func TestDescribingAClientAllocatesOnlyItsValues(t *testing.T) {
	r, client := httptest.NewRequest(http.MethodGet, "/", nil), clientip.Client{IP: netip.MustParseAddr("192.0.2.7")}
	h := http.Header{"Accept": {"*/*"}, "Accept-Language": {"en"}, "Cookie": {"a=b"}, "User-Agent": {"test"}}
	if n := testing.AllocsPerRun(10, func() { describeClient(h, r, client) }); n > 4 {
		t.Errorf("%v allocations", n)
	}
}
