package credential

import (
	"slices"
	"strings"

	"github.com/slowdoor/slowdoor/internal/ident"
)

// maxFieldName is how much of a field's name is compared, once its padding is gone.
const maxFieldName = 256

// unpadded removes from a field's name what PHP and Rack ignore: leading spaces
// and brackets, and everything from a NUL on.
func unpadded(name string) string {
	name, _, _ = strings.Cut(name, "\x00")
	return strings.TrimLeft(name, " []")
}

// fieldKey is equal for two field names that some app takes for the same. Many
// ignore case, PHP rewrites dots and brackets, and Rack reads [name] as name.
func fieldKey(name string) string {
	name = ident.Clip(unpadded(name), maxFieldName)
	if !strings.ContainsFunc(name, partsWords) {
		return ident.Fold(name)
	}
	lead := ""
	if strings.HasPrefix(name, "_") || strings.HasPrefix(name, ".") {
		lead = "_" // _method is not method
	}
	return lead + ident.Fold(strings.Join(strings.FieldsFunc(name, partsWords), "_"))
}

func partsWords(r rune) bool {
	return r == ' ' || r == '.' || r == '[' || r == ']' || r == '_' || r == '-'
}

// fieldKeys returns the keys of all the fields that a framework might fill from a
// name that a client has sent. Besides its own, they are password for password.x,
// password[x], password(x) and password:x, and for model.password.
func fieldKeys(sent string) []string {
	const separators, most = ".[(:", 8
	sent = ident.Clip(unpadded(sent), maxFieldName)
	keys := []string{fieldKey(sent)}
	for i := 1; i < len(sent) && len(keys) < most; i++ {
		if strings.IndexByte(separators, sent[i]) >= 0 && strings.IndexByte(separators, sent[i-1]) < 0 {
			keys = append(keys, fieldKey(sent[:i]))
		}
	}
	if model, field, found := strings.Cut(sent, "."); found && model != "" {
		keys = append(keys, fieldKey(field))
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}

// pathSteps splits a JSON path. It also reads a form's a[b] as a path, as apps that take both do.
func pathSteps(path string) []string {
	return strings.FieldsFunc(path, func(r rune) bool { return strings.ContainsRune(".[]", r) })
}
