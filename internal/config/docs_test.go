package config_test

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/slowdoor/slowdoor/internal/config"
)

func TestTheDocsYAMLLoads(t *testing.T) {
	pages, _ := filepath.Glob("../../docs/*.md")
	blocks := 0
	for _, page := range append(pages, "../../README.md") {
		text, err := os.ReadFile(page)
		if err != nil {
			t.Fatal(err)
		}
		for _, m := range regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllSubmatch(text, -1) {
			blocks++
			if _, err := config.Load(config.Input{File: page, YAML: m[1]}); err != nil {
				t.Error(err)
			}
		}
	}
	if blocks == 0 {
		t.Error("found no YAML in the docs")
	}
}
