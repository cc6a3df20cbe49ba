package credential

import (
	"cmp"
	"encoding/json"
	"slices"
)

// A Value is a field of a request.
type Value struct {
	Source Source
	Text   string
}

// List returns the text fields of a form or a JSON body, by name. It is empty
// for a body that could not be a login's.
func (r *Request) List() (values []Value) {
	if body, err := r.parseBody(Form); err == nil {
		for _, fl := range body.(form) {
			if !fl.isFile {
				values = append(values, Value{Source{Kind: Form, Name: fl.name}, fl.value})
			}
		}
	} else if body, err := r.parseBody(JSON); err == nil {
		values = ListJSON(body.(*node).text)
	}
	slices.SortFunc(values, func(a, b Value) int { return cmp.Compare(a.Source.Name, b.Source.Name) })
	return values
}

// ListQuery returns the fields of the query.
func (r *Request) ListQuery() (values []Value) {
	for _, fl := range looseForm(r.http.URL.RawQuery) {
		values = append(values, Value{Source{Kind: Query, Name: fl.name}, fl.value})
	}
	return values
}

// ListJSON returns the strings in a JSON object and in the objects inside it.
func ListJSON(body []byte) []Value { return listMembers("", body) }

func listMembers(prefix string, value []byte) (values []Value) {
	const maxPath = 200
	var members map[string]json.RawMessage
	if len(prefix) > maxPath || json.Unmarshal(value, &members) != nil {
		return nil
	}
	for name, member := range members {
		var text string
		if json.Unmarshal(member, &text) == nil {
			values = append(values, Value{Source{Kind: JSON, Name: prefix + name}, text})
		}
		values = append(values, listMembers(prefix+name+".", member)...)
	}
	return values
}
