package proxy

import (
	"net/http"
	"net/http/httptest"
	"testing"
)

func TestDescribingAClientAllocatesOnlyItsValues(t *testing.T) {
	p, r := &Proxy{}, httptest.NewRequest(http.MethodGet, "/", nil)
	h := http.Header{"Accept": {"*/*"}, "Accept-Language": {"en"}, "Cookie": {"a=b"}, "User-Agent": {"test"}}
	if n := testing.AllocsPerRun(10, func() { p.describeClient(h, r) }); n > 4 {
		t.Errorf("%v allocations", n)
	}
}
