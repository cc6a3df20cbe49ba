package wording

import (
	"bytes"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"golang.org/x/text/language"

	"github.com/slowdoor/slowdoor/internal/textfile"
)

//go:embed *.json
var embedded embed.FS

// files are the texts in a directory, by the language that each file is named after.
type files map[language.Tag]map[string]string

var builtInFiles = sync.OnceValue(func() files {
	own, err := readDir(embedded, func(string, string) error { return nil })
	if err != nil {
		panic(err) // a test reads them
	}
	return own
})

var builtIn = sync.OnceValue(func() *Catalog { return newCatalog(nil) })

// Load returns the built-in languages, changed and added to by the JSON files at the top
// of dir, which may be nil. An error names the file and the key.
func Load(dir fs.FS) (*Catalog, error) {
	if dir == nil {
		return builtIn(), nil
	}
	given, err := readDir(dir, checkText)
	if err != nil {
		return nil, err
	}
	return newCatalog(given), nil
}

// WithDefault returns a catalog with another default, which must be one of its languages.
func (c *Catalog) WithDefault(name string) (*Catalog, error) {
	tag, _ := language.Parse(name) // a malformed one is not found
	var names []string
	for i, l := range c.languages {
		if l.tag == tag {
			return matching(slices.Concat(c.languages[i:i+1], c.languages[:i], c.languages[i+1:])), nil
		}
		names = append(names, l.Tag())
	}
	return nil, fmt.Errorf("%q is not one of the languages, which are %s", name, strings.Join(names, ", "))
}

func newCatalog(given files) *Catalog {
	tags := slices.AppendSeq(slices.Collect(maps.Keys(builtInFiles())), maps.Keys(given))
	slices.SortFunc(tags, func(a, b language.Tag) int { return strings.Compare(a.String(), b.String()) })
	english := &Language{tag: language.English, texts: inherit(language.English, given)}
	languages := []*Language{english}
	for _, tag := range slices.Compact(tags) {
		if tag != language.English {
			languages = append(languages, &Language{tag, inherit(tag, given), english})
		}
	}
	return matching(languages)
}

func matching(languages []*Language) *Catalog {
	var tags []language.Tag
	for _, l := range languages {
		tags = append(tags, l.tag)
	}
	return &Catalog{languages, language.NewMatcher(tags)}
}

// inherit returns a language's texts on top of its parent's, as de-CH is on top of de.
func inherit(tag language.Tag, given files) map[string]string {
	if tag.IsRoot() {
		return map[string]string{}
	}
	texts := inherit(tag.Parent(), given)
	maps.Copy(texts, builtInFiles()[tag])
	maps.Copy(texts, given[tag])
	return texts
}

func readDir(dir fs.FS, check func(key, text string) error) (files, error) {
	entries, err := fs.ReadDir(dir, ".")
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, pathErr.Err // its path is only "."
	} else if err != nil {
		return nil, err
	}
	found := files{}
	for _, entry := range entries {
		name := entry.Name()
		if !strings.EqualFold(path.Ext(name), ".json") || strings.HasPrefix(name, ".") {
			continue
		}
		tag, err := language.Parse(strings.TrimSuffix(name, path.Ext(name)))
		switch {
		case err != nil || tag.IsRoot():
			return nil, fmt.Errorf("%s is not named after a language, as de.json and pt-BR.json are", name)
		case found[tag] != nil:
			return nil, fmt.Errorf("%s is a second file for the language %s", name, tag)
		}
		if found[tag], err = readFile(dir, name, check); err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
	}
	if len(found) == 0 {
		return nil, errors.New("there is no file such as en.json in it")
	}
	return found, nil
}

func readFile(dir fs.FS, name string, check func(key, text string) error) (map[string]string, error) {
	file, err := dir.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(textfile.Decode(io.LimitReader(file, textfile.MaxSmall+1)))
	switch {
	case err != nil:
		return nil, err
	case len(data) > textfile.MaxSmall:
		return nil, errors.New("the file is larger than 1 MiB")
	case !utf8.Valid(data):
		return nil, errors.New("the file is not in UTF-8")
	}

	var texts map[string]string
	err = json.Unmarshal(data, &texts)
	if bad, ok := errors.AsType[*json.SyntaxError](err); ok {
		return nil, fmt.Errorf("line %d: %w", 1+bytes.Count(data[:bad.Offset], []byte("\n")), err)
	} else if err != nil || texts == nil {
		return nil, errors.New(`the file is not one object of keys and texts, such as {"link.site": "Home"}`)
	}
	for _, key := range slices.Sorted(maps.Keys(texts)) {
		if err := check(key, texts[key]); err != nil {
			return nil, fmt.Errorf("%q %w", key, err)
		}
	}
	return texts, nil
}

var (
	placeholder = regexp.MustCompile(`\{[^{}]*\}`)
	pluralKey   = regexp.MustCompile(`^(wait\.\w+)\.(?:zero|one|two|few|many)$`)
)

// essential are the placeholders without which a text would leave its reader no way in.
var essential = []string{"{link}", "{code}"}

// checkText compares an operator's text with the built-in English one.
func checkText(key, text string) error {
	reference, ok := builtInFiles()[language.English][pluralKey.ReplaceAllString(key, "$1.other")]
	if !ok {
		return errors.New("is not the key of any text")
	}
	if strings.TrimSpace(text) == "" {
		return errors.New("is empty; leave the key out to keep the built-in text")
	}
	known := placeholder.FindAllString(reference, -1)
	for _, used := range placeholder.FindAllString(text, -1) {
		if !slices.Contains(known, used) {
			return fmt.Errorf("cannot have %s; the built-in text is %q", used, reference)
		}
	}
	for _, needed := range essential {
		if slices.Contains(known, needed) && !strings.Contains(text, needed) {
			return fmt.Errorf("must have %s", needed)
		}
	}
	return nil
}
