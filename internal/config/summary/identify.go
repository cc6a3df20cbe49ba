package summary

import (
	"cmp"
	"io"
	"slices"

	"github.com/slowdoor/slowdoor/internal/gate"
)

// A Question is one of those in the setting identify.
type Question struct {
	Get      string `json:"get,omitempty"` // empty for the answer to verify
	Account  string `json:"account,omitempty"`
	ID       string `json:"id,omitempty"`
	Email    string `json:"email,omitempty"`
	Verified string `json:"verified,omitempty"`
}

func newQuestions(identify gate.Identify) (all []Question) {
	for _, q := range identify {
		out := Question{Account: q.Account.String(), ID: q.ID.String(), Email: q.Email.String()}
		out.Verified = when(q.Email.IsSet(), cmp.Or(q.Verified.String(), "always"))
		if q.Target != nil {
			out.Get = q.Target.String()
		}
		all = append(all, out)
	}
	return all
}

func writeQuestions(w io.Writer, l gate.Login) {
	for _, q := range newQuestions(l.Identify) {
		source := cmp.Or(when(q.Get != "", "GET "+q.Get), "that answer")
		learned := []string{when(q.Account != "", "name"), when(q.ID != "", "id"), when(q.Email != "", "verified e-mail address")}
		learned = slices.DeleteFunc(learned, func(part string) bool { return part == "" })
		row(w, "identifies", "by "+source+when(!l.Fields.NamesUser(), ", after a second factor")+": the account's "+join(learned, ", "))
	}
}
