package gate

import (
	"net/http"
	"slices"
	"strings"

	"github.com/slowdoor/slowdoor/internal/credential"
	"github.com/slowdoor/slowdoor/internal/web"
)

// OwnPage is the [Login.Page] of a form that posts to its own address.
const OwnPage = "own"

// noteLoginPage learns whether a login's path has a page of its own. Many have their
// form elsewhere, and answer a GET with 404 or 405.
func (x *Exchange) noteLoginPage(answer *Answer) {
	if x.Request.Method != http.MethodGet || answer.Status != http.StatusOK {
		return
	}
	for _, d := range x.matches.otherMethods {
		d.hasOwnPage.CompareAndSwap(false, true)
	}
	for _, c := range x.matches.candidates {
		c.hasOwnPage.CompareAndSwap(false, true)
	}
}

// loginPage returns the address at which a user can try a door again, or "" if that is not known.
func (x *Exchange) loginPage(d *door) string {
	r := x.Request
	own := web.OwnAddress(r)
	if d.Fields.Uses(credential.Query) {
		own.RawQuery = "" // it may have the password
	}
	switch from := web.FormPage(r); {
	case strings.HasPrefix(d.Page, "?"):
		own.RawQuery = d.Page[1:]
		return own.String()
	case d.Page == OwnPage:
		return own.String()
	case d.Page != "":
		return web.OnSite(r, d.Page)
	case from != "" && d.Fields.InBody():
		return from
	case r.Method == http.MethodGet || d.hasOwnPage.Load():
		return own.String()
	}
	return ""
}

// backLink leads to where the user can make the request again.
func (x *Exchange) backLink() web.Link {
	r := x.Request
	if x.login != nil && x.login.Fields.InBody() {
		return web.LoginLink(r, x.loginPage(x.login.door))
	}
	i := slices.IndexFunc(x.matches.candidates, func(c claim) bool { return c.Fields.InBody() })
	if i < 0 || r.Method == http.MethodGet {
		return web.AgainLink(r)
	}
	return web.LoginLink(r, x.loginPage(x.matches.candidates[i].door))
}
