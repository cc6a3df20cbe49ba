package server_test

import (
	"fmt"
	"testing"
)

func TestSpellingsOfAHeaderShareALimit(t *testing.T) {
	f := start(t, `limits: [{name: api, match: GET /a, rate: 2/minute, key: "header:Authorization"}]`, echo)
	got := []int{
		f.proxy.Do("GET /a", "", "Authorization: Bearer k1").Status,
		f.post("limits/api", `{"key":"BEARER k1"}`).Status,
		f.proxy.Do("GET /a", "", "Authorization: bearer  k1").Status,
		f.proxy.Do("GET /a", "", "Authorization: Bearer k2").Status,
	}
	if fmt.Sprint(got) != "[200 200 429 200]" {
		t.Errorf("got %v", got)
	}
}
