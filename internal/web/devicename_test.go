package web_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/slowdoor/slowdoor/internal/web"
)

func TestDeviceName(t *testing.T) {
	for agent, want := range map[string]string{
		"Mozilla/5.0 (Windows NT 10.0; Win64; x64; rv:140.0) Gecko/20100101 Firefox/140.0":                                                        "Firefox on Windows",
		"Mozilla/5.0 (Macintosh; Intel Mac OS X 10_15_7) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/138.0.0.0 Safari/537.36 Edg/138.0.0.0":     "Edge on macOS",
		"Mozilla/5.0 (Linux; Android 10; K) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/138.0.0.0 Mobile Safari/537.36":                         "Chrome on Android",
		"Mozilla/5.0 (iPhone; CPU iPhone OS 18_5 like Mac OS X) AppleWebKit/605.1.15 (KHTML, like Gecko) Version/18.5 Mobile/15E148 Safari/604.1": "Safari on iPhone",
		"Mozilla/5.0 (X11; Linux x86_64)": "Linux",
		"curl/8.5.0":                      "curl",
		"<script>":                        "",
		strings.Repeat("a", 9000):         strings.Repeat("a", 24),
	} {
		if got := web.DeviceName(&http.Request{Header: http.Header{"User-Agent": {agent}}}); got != want {
			t.Errorf("%.80s is %q, want %q", agent, got, want)
		}
	}
}
