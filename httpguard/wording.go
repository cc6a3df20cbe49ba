package httpguard

import (
	"fmt"
	"io/fs"
	"net/http"

	"github.com/slowdoor/slowdoor/internal/web"
	"github.com/slowdoor/slowdoor/internal/wording"
)

// Wording returns middleware under which this package's pages and messages use your
// own texts. Without it they are in English or German, as Accept-Language asks.
//
//	reword, err := httpguard.Wording(os.DirFS("wording"), "en")
//	handler = reword(handler)
//
// The directory has a JSON file for each language that it changes or adds, such as
// fr.json, and may be nil. docs/pages.md describes the files. A client that asks for
// none of the languages gets the default one.
func Wording(dir fs.FS, defaultLanguage string) (func(http.Handler) http.Handler, error) {
	catalog, err := wording.Load(dir)
	if err == nil {
		catalog, err = catalog.WithDefault(defaultLanguage)
	}
	if err != nil {
		return nil, fmt.Errorf("httpguard: wording: %w", err)
	}
	site := web.Site{Wording: catalog}
	return func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { next.ServeHTTP(w, site.Attach(r)) })
	}, nil
}
