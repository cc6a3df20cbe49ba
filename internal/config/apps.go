package config

import (
	"embed"
	"fmt"
	"io/fs"
	"path"
	"strings"
)

// An app preset is a config file with guards, logins and limits.
//
//go:embed apps/*.yaml
var apps embed.FS

// Apps returns the names of the app presets.
func Apps() []string {
	names, _ := fs.Glob(apps, "apps/*.yaml") // the pattern is valid
	for i, file := range names {
		names[i] = strings.TrimSuffix(path.Base(file), ".yaml")
	}
	return names
}

func appFile(name string) string { return "apps/" + strings.ToLower(name) + ".yaml" }

// AppText returns a preset as it is written. Its error is an *[Error].
func AppText(name string) ([]byte, error) {
	text, err := apps.ReadFile(appFile(name))
	if err != nil {
		return nil, &Error{Problem: fmt.Sprintf("there is no preset for %q", name), Hint: suggest(name, Apps())}
	}
	return text, nil
}

// app returns the name and the settings of the preset that n names, if n is not nil.
// All sites with one preset get the same nodes, so those must not be changed.
func (r *reader) app(n *node) (name string, preset *node) {
	if n == nil {
		return "", nil
	}
	name = r.oneOf(Apps()...)(n)
	text, err := AppText(name)
	if err != nil || r.presets[name] != nil {
		return name, r.presets[name] // oneOf has reported any error
	}
	preset, parseErr := parse(appFile(name), text)
	if parseErr != nil {
		r.err = parseErr
	}
	r.presets[name] = preset
	return name, preset
}

// isPresets reports whether a setting comes from a preset, and not from the operator.
func (r *reader) isPresets(n *node) bool {
	file, _, _ := strings.Cut(n.where, ":")
	name := strings.TrimSuffix(path.Base(file), ".yaml")
	return r.presets[name] != nil && file == appFile(name)
}
