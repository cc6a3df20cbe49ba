package config_test

import (
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/slowdoor/slowdoor/internal/config"
)

func TestPastABoundComesAShortError(t *testing.T) {
	large := filepath.Join(t.TempDir(), "large")
	if err := os.WriteFile(large, []byte(strings.Repeat("a", 1<<20+1)), 0o600); err != nil {
		t.Fatal(err)
	}
	numbered := func(n int, format string) string {
		var lines strings.Builder
		for i := range n {
			fmt.Fprintf(&lines, format, i)
		}
		return lines.String()
	}
	const mail = "notices:\n  mail:\n    server: smtp://host\n    from: a@example.org\n    users_file: "
	for text, want := range map[string]string{
		"guards:\n" + numbered(1001, "  g%d:\n"):                                              "more than 1000 guards",
		"limits:\n" + numbered(1001, "- name: l%d\n"):                                         "more than 1000 limits",
		"deny:\n" + numbered(50_000, "- %d\n"):                                                "too many values",
		"deny: [&a " + strings.Repeat("10.0.0.1 ", 10_000) + strings.Repeat(", *a", 30) + "]": "too many values",
		"log_level: " + strings.Repeat("a", 10_000):                                           "is not a known value",
		"refusal:\n  file: " + large:                                                          "larger than 1 MiB",
		"store: valkeys://host?ca_file=" + url.QueryEscape(large):                             "larger than 1 MiB",
		"store: valkeys://host?cert_file=" + url.QueryEscape(large):                           "larger than 1 MiB",
		"store: postgres://host/app?sslrootcert=" + url.QueryEscape(large):                    "larger than 1 MiB",
		"deny:\n  file: " + large:                                                             "longer than 64 KiB",
		mail + large:                                                                          "longer than 64 KiB",
	} {
		if _, err := config.Load(input(text)); err == nil || !strings.Contains(err.Error(), want) || len(err.Error()) > 1000 {
			t.Errorf("%.40q: got %.1000v, want %s", text, err, want)
		}
	}
}
