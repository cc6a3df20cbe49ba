package config_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/slowdoor/slowdoor/internal/config"
)

func TestTheDocsYAMLLoads(t *testing.T) {
	pages, _ := filepath.Glob("../../docs/*.md")
	secrets := environment("SLOWDOOR_CHALLENGE_SECRET=a", "SLOWDOOR_SMTP_PASSWORD=a", "SLOWDOOR_WEBHOOK_SECRET=whsec_"+strings.Repeat("A", 32))
	blocks := 0
	for _, page := range append(pages, "../../README.md") {
		text, err := os.ReadFile(page)
		if err != nil {
			t.Fatal(err)
		}
		for _, m := range regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllSubmatch(text, -1) {
			blocks++
			if _, err := config.Load(config.Input{File: page, YAML: m[1], Getenv: secrets}); err != nil {
				t.Error(err)
			}
		}
	}
	if blocks == 0 {
		t.Error("found no YAML in the docs")
	}
}
