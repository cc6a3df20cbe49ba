package wording

import (
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"golang.org/x/text/language"
)

func dirOf(pairs ...string) fs.FS {
	dir := fstest.MapFS{}
	for file := range slices.Chunk(pairs, 2) {
		dir[file[0]] = &fstest.MapFile{Data: []byte(file[1])}
	}
	return dir
}

func TestTheBuiltInLanguagesAreComplete(t *testing.T) {
	placeholders := func(text string) []string { return slices.Sorted(slices.Values(placeholder.FindAllString(text, -1))) }
	for tag, texts := range builtInFiles() {
		if !maps.EqualFunc(texts, builtInFiles()[language.English], func(a, b string) bool { return slices.Equal(placeholders(a), placeholders(b)) }) {
			t.Errorf("%v.json does not have the keys and placeholders of en.json", tag)
		}
	}
}

// A key that is misspelled in the code would be an empty text on some rare page.
func TestTheCodeUsesOnlyKeysThatExist(t *testing.T) {
	english, used := builtInFiles()[language.English], 0
	call := regexp.MustCompile(`(?:say\.Text|Message)\((?:r, |x\.Request, )?"([a-z_.]+)"(?:, "([a-z_]+\.[a-z_.]+)")?`)
	err := filepath.WalkDir("../..", func(name string, _ fs.DirEntry, err error) error {
		if err != nil || filepath.Ext(name) != ".go" || strings.HasSuffix(name, "_test.go") {
			return err
		}
		source, err := os.ReadFile(name)
		for _, m := range call.FindAllStringSubmatch(string(source), -1) {
			for _, key := range m[1:] {
				if used++; key != "" && english[key] == "" {
					t.Errorf("%s uses %q", name, key)
				}
			}
		}
		return err
	})
	if err != nil || used == 0 {
		t.Errorf("found %d keys, %v", used, err)
	}
}

func TestChoosingAText(t *testing.T) {
	c, err := Load(dirOf(
		"en.json", "\ufeff{\r\n\"link.site\": \"Home\"\r\n}\r\n",
		"de-CH.json", `{"link.again": "Nochmals"}`,
		"pl.json", `{"wait.minutes.one": "minutę", "wait.minutes.few": "{count} minuty", "wait.minutes.other": "{count} minut"}`,
		"README.md", "not read",
	))
	if err != nil {
		t.Fatal(err)
	}
	for _, row := range [][3]string{
		{"", "link.site", "Home"},
		{"en-GB", "link.again", "Try again"},
		{"ja, de;q=0.8, en;q=0.5", "link.site", "Zur Website"},
		{"de;q=0.1, en", "link.site", "Home"},
		{"de-AT", "link.again", "Erneut versuchen"},
		{"de-CH", "link.again", "Nochmals"},
		{"de-CH", "link.site", "Zur Website"},
		{"pl", "link.site", "Home"},
		{"ja", "link.site", "Home"},
		{";;=,\x00", "link.site", "Home"},
		{strings.Repeat("de,", 10_000), "link.site", "Home"},
	} {
		if got := c.Match(row[0]).Text(row[1]); got != row[2] {
			t.Errorf("%.40q: got %q", row, got)
		}
	}
	for _, row := range []struct {
		language string
		wait     time.Duration
		want     string
	}{
		{"en", time.Second, "1 second"}, {"en", 61 * time.Second, "2 minutes"}, {"de", time.Minute, "1 Minute"}, {"de", 5 * time.Hour, "5 Stunden"},
		{"pl", time.Minute, "minutę"}, {"pl", 22 * time.Minute, "22 minuty"}, {"pl", 5 * time.Minute, "5 minut"}, {"pl", time.Second, "1 second"},
	} {
		if got := c.Match(row.language).Wait(row.wait); got != row.want {
			t.Errorf("%+v: got %q", row, got)
		}
	}

	german, _ := c.WithDefault("de")
	if _, err := c.WithDefault("fr"); err == nil || german.Default().Tag() != "de" || german.Match("ja").Tag() != "de" || german.Match("en-US").Tag() != "en" {
		t.Errorf("another default is not applied, or French gets %v", err)
	}
	if got := c.Default().Text("mail.when_and_where", "time", "{ip}", "ip", "here"); got != "{ip} UTC, from here" {
		t.Errorf("a value is taken for a placeholder: %q", got)
	}
}

func TestBadFiles(t *testing.T) {
	for _, row := range [][3]string{
		{"en.json", `{"link.sight": "x"}`, `en.json: "link.sight" is not the key`},
		{"en.json", `{"refusal.wait": "In {time}"}`, `"refusal.wait" cannot have {time}`},
		{"en.json", `{"mail.link.text": "Hello"}`, "must have {link}"},
		{"en.json", `{"link.site": null}`, "is empty"},
		{"en.json", "{\n\"link.site\": \"x\",\n}", "en.json: line 3"},
		{"en.json", `{"link": {"site": "x"}}`, "not one object"},
		{"en.json", "", "line 1"},
		{"de.json", "{\"link.site\": \"Zur\xfcck\"}", "not in UTF-8"},
		{"deutsche texte.json", "{}", "not named after a language"},
		{"en.yaml", "", "no file such as en.json"},
	} {
		if _, err := Load(dirOf(row[0], row[1])); err == nil || !strings.Contains(err.Error(), row[2]) {
			t.Errorf("%q: got %v", row, err)
		}
	}
}
