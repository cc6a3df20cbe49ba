package api

import (
	_ "embed"
	"net/http"
	"sync"

	"go.yaml.in/yaml/v4"
)

//go:embed openapi.yaml
var openAPIText []byte

var openAPIDocument = sync.OnceValues(func() (doc map[string]any, err error) {
	err = yaml.Unmarshal(openAPIText, &doc)
	return doc, err
})

func openAPI(w http.ResponseWriter, _ *http.Request) error {
	doc, err := openAPIDocument()
	if err != nil {
		return err
	}
	return ok(w, doc)
}
