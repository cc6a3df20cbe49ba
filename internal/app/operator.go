package app

import (
	"context"
	"net/http"

	"github.com/slowdoor/slowdoor/history"
)

// An Operator is whoever an embedding program has let into the admin API or the dashboard.
// The server knows only a token, so its requests have the zero value.
type Operator struct {
	Name     string
	ReadOnly bool
}

type operatorKey struct{}

// WithOperator returns the context for an operator's request.
func WithOperator(ctx context.Context, o Operator) context.Context {
	return context.WithValue(ctx, operatorKey{}, o)
}

// OperatorOf returns who is making a request.
func OperatorOf(r *http.Request) Operator {
	o, _ := r.Context().Value(operatorKey{}).(Operator)
	return o
}

// WithOrigin returns a request whose changes the journal puts down to its operator and to a
// face, such as "Ana in the dashboard at 192.0.2.7".
func (a *App) WithOrigin(r *http.Request, face string) *http.Request {
	if name := OperatorOf(r).Name; name != "" {
		face = name + " in " + face
	}
	if ip := a.Current().ClientIP.IP(r); ip.IsValid() {
		face += " at " + ip.String()
	}
	return r.WithContext(history.WithOrigin(r.Context(), face))
}
