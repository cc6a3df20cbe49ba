package drill

import (
	"net/http"
	"path"
	"slices"
	"strings"
)

// A disguise changes a login in a way that some app ignores, and that a proxy
// might not. One that leaves a request as it was is not sent, so each can be
// written for the requests that it suits. Those of the body are in bodies.go,
// and spellings of the name in names.go.
type disguise struct {
	label  string // it completes "got in with ..."
	change func(*draft)
}

var plain = disguise{"no disguise", func(*draft) {}}

var disguises = slices.Concat(fieldDisguises, pathDisguises, methodDisguises, encodingDisguises, xmlrpcDisguises, headerDisguises)

var fieldDisguises = []disguise{
	{"the password's field as NAME.x", renamed(roleSecret, suffix(".x"))},
	{"the password's field as NAME[]", renamed(roleSecret, suffix("[]"))},
	{"the password's field as NAME[x]", renamed(roleSecret, suffix("[x]"))},
	{"the password's field as NAME:x", renamed(roleSecret, suffix(":x"))},
	{"the password's field as NAME(x)", renamed(roleSecret, suffix("(x)"))},
	{"the password's field as x.NAME", renamed(roleSecret, prefix("x."))},
	{"the password's field as [NAME]", renamed(roleSecret, around("[", "]"))},
	{"the password's field in upper case", renamed(roleSecret, strings.ToUpper)},
	{"a space before the password's field", renamed(roleSecret, prefix(" "))},
	{"a NUL after the password's field", renamed(roleSecret, suffix("\x00x"))},
	{"dots for underscores in the password's field", renamed(roleSecret, replacing("_", "."))},
	{"[ for underscores in the password's field", renamed(roleSecret, replacing("_", "["))},
	{"the name's field as NAME[]", renamed(roleUser, suffix("[]"))},
	{"the name's field in upper case", renamed(roleUser, strings.ToUpper)},
	{"another name first", decoy(roleUser, "drill-decoy", same, 0)},
	{"another name last", decoy(roleUser, "drill-decoy", same, 1)},
	{"another name first, in a field with a space before it", decoy(roleUser, "drill-decoy", prefix(" "), 0)},
	{"another name last, in a field in upper case", decoy(roleUser, "drill-decoy", strings.ToUpper, 1)},
	{"an empty password first", decoy(roleSecret, "", same, 0)},
	{"an empty password last", decoy(roleSecret, "", same, 1)},
	{"the name in the query", toQuery(roleUser)},
	{"the password in the query", toQuery(roleSecret)},
	{"both in the query", toQuery(roleUser, roleSecret)},
	{"the name in the query and another in the body", func(d *draft) {
		if i := d.body.withRole(roleUser); i >= 0 && d.encoding != asXMLRPC {
			d.query, d.body[i].value = append(d.query, d.body[i]), "drill-decoy"
		}
	}},
	{"the query as a form", func(d *draft) {
		if d.carrier() == &d.query {
			d.method, d.encoding, d.body, d.query = http.MethodPost, asForm, append(d.body, d.query...), nil
		}
	}},
	{"the fields as cookies", func(d *draft) {
		for _, f := range d.carrier().take(roleUser, roleSecret) {
			d.setHeader("Cookie", strings.TrimPrefix(d.header.value("Cookie")+"; "+urlencoded(fields{f}), "; "))
		}
	}},
	{"the when's fields left out", func(d *draft) {
		d.query.take(roleSelector)
		d.header.take(roleSelector)
		d.body.take(roleSelector)
	}},
	{"the when's values in upper case", selecting(strings.ToUpper)},
	{"a space after the when's values", selecting(suffix(" "))},
	{"the when's fields in the query", toQuery(roleSelector)},
	{"an unknown action", func(d *draft) { d.query.set(field{name: "action", value: "drill"}) }},
}

// renamed respells the field that has a role.
func renamed(r role, spell func(string) string) func(*draft) {
	return func(d *draft) {
		if fs := *d.carrier(); fs.withRole(r) >= 0 {
			f := &fs[fs.withRole(r)]
			f.name = spell(f.name)
		}
	}
}

// decoy repeats a field with another value, before it (0) or after it (1).
func decoy(r role, value string, spell func(string) string, offset int) func(*draft) {
	return func(d *draft) {
		fs := d.carrier()
		if i := fs.withRole(r); i >= 0 {
			*fs = slices.Insert(*fs, i+offset, field{name: spell((*fs)[i].name), value: value})
		}
	}
}

func toQuery(roles ...role) func(*draft) {
	return func(d *draft) {
		if d.encoding != asXMLRPC {
			d.query = append(d.query, d.body.take(roles...)...)
		}
	}
}

func selecting(spell func(string) string) func(*draft) {
	return func(d *draft) {
		for _, fs := range []fields{d.query, d.header, d.body} {
			for i := range fs {
				if fs[i].role == roleSelector {
					fs[i].value = spell(fs[i].value)
				}
			}
		}
	}
}

var pathDisguises = []disguise{
	{"a doubled slash in the path", atPath(replacing("/", "//"))},
	{"a slash added to the path's end, or taken from it", atPath(func(p string) string {
		if p != "/" && strings.HasSuffix(p, "/") {
			return strings.TrimSuffix(p, "/")
		}
		return p + "/"
	})},
	{"the path in upper case", atPath(strings.ToUpper)},
	{"a percent escape in the path", atPath(lastLetter(percentEscape))},
	{"a double escape in the path", atPath(lastLetter(func(r rune) string { return "%25" + percentEscape(r)[1:] }))},
	{"escaped slashes in the path", atPath(func(p string) string { return "/" + strings.ReplaceAll(p[1:], "/", "%2f") })},
	{"backslashes in the path", atPath(func(p string) string { return "/" + strings.ReplaceAll(p[1:], "/", `\`) })},
	{"/. before the path", atPath(prefix("/."))},
	{"/x/.. before the path", atPath(prefix("/x/.."))},
	{"/x/%2e%2e before the path", atPath(prefix("/x/%2e%2e"))},
	{"/x/..; before the path", atPath(prefix("/x/..;"))},
	{"/index.php before the path", atPath(prefix("/index.php"))},
	{"/a/b/c before the path", atPath(prefix("/a/b/c"))},
	{"/en before the path", atPath(prefix("/en"))},
	{"/x after the path", afterPath("/x")},
	{"/x.php after the path", afterPath("/x.php")},
	{";x after the path", afterPath(";x")},
	{".json after the path", afterPath(".json")},
	{"a dot after the path", afterPath(".")},
	{"%20 after the path", afterPath("%20")},
	{"%0a after the path", afterPath("%0a")},
	{"%00 after the path", afterPath("%00")},
	{"#x after the path", afterPath("#x")},
	{"the path without its .php", atPath(func(p string) string { return strings.TrimSuffix(p, ".php") })},
	{"the path of the script's directory", atPath(func(p string) string {
		if dir, file := path.Split(p); strings.HasSuffix(file, ".php") {
			return dir
		}
		return p
	})},
	{"the path of index.php", atPath(func(p string) string { return p[:strings.LastIndex(p, "/")+1] + "index.php" })},
	{"the path /", atPath(func(string) string { return "/" })},
	{"the path in X-Original-URL", pathInHeader("X-Original-URL")},
	{"the path in X-Rewrite-URL", pathInHeader("X-Rewrite-URL")},
}

func atPath(spell func(string) string) func(*draft) {
	return func(d *draft) { d.path = spell(d.path) }
}

func afterPath(text string) func(*draft) {
	return atPath(func(p string) string { return "/" + strings.Trim(p, "/") + text })
}

func pathInHeader(name string) func(*draft) {
	return func(d *draft) {
		d.setHeader(name, d.target())
		d.path = "/slowdoor-drill.txt"
	}
}

// There is no DELETE among them, since a request that gets in is carried out.
var methodDisguises = []disguise{
	{"GET", usingMethod(http.MethodGet)},
	{"HEAD", usingMethod(http.MethodHead)},
	{"POST", usingMethod(http.MethodPost)},
	{"OPTIONS", usingMethod(http.MethodOptions)},
	{"PROPFIND", usingMethod("PROPFIND")},
	{"PUT", inBody(usingMethod(http.MethodPut))},
	{"PATCH", inBody(usingMethod(http.MethodPatch))},
	{"the method in lower case", func(d *draft) { d.method = strings.ToLower(d.method) }},
	{"GET and everything in the query", inBody(func(d *draft) {
		d.method, d.encoding, d.query, d.body = http.MethodGet, noBody, append(d.query, d.body...), nil
	})},
	{"X-HTTP-Method-Override", overriding(func(d *draft, method string) { d.setHeader("X-HTTP-Method-Override", method) })},
	{"X-HTTP-Method", overriding(func(d *draft, method string) { d.setHeader("X-HTTP-Method", method) })},
	{"X-Method-Override", overriding(func(d *draft, method string) { d.setHeader("X-Method-Override", method) })},
	{"_method in the query", overriding(func(d *draft, method string) { d.query.set(field{name: "_method", value: method}) })},
	{"_method in the body", inBody(overriding(func(d *draft, method string) { d.body.set(field{name: "_method", value: method}) }))},
}

func usingMethod(method string) func(*draft) { return func(d *draft) { d.method = method } }

// inBody makes a change only if the password is in a form or in JSON.
func inBody(change func(*draft)) func(*draft) {
	return func(d *draft) {
		if d.carrier() == &d.body {
			change(d)
		}
	}
}

// overriding sends another method, and names the real one elsewhere.
func overriding(name func(d *draft, method string)) func(*draft) {
	return func(d *draft) {
		name(d, d.method)
		if d.method == http.MethodPost {
			d.method = http.MethodGet
		} else {
			d.method = http.MethodPost
		}
	}
}

var headerDisguises = []disguise{
	{"the credentials as Basic", func(d *draft) {
		if d.carrier().take(roleUser, roleSecret) != nil {
			d.setHeader("Authorization", "Basic "+basicToken(d.user, d.password))
		}
	}},
	{"basic in lower case", authorization(replacing("Basic ", "basic "))},
	{"two spaces after Basic", authorization(replacing(" ", "  "))},
	{"a tab after Basic", authorization(replacing(" ", "\t"))},
	{"no space after Basic", authorization(replacing(" ", ""))},
	{"U+00A0 after Basic", authorization(replacing(" ", "\u00a0"))},
	{"U+00A0 before Basic", authorization(prefix("\u00a0"))},
	{"U+2003 before Basic", authorization(prefix("\u2003"))},
	{"another scheme before Basic", authorization(prefix("Bearer x, "))},
	{"a longer word for Basic", authorization(replacing("Basic ", "Basicx "))},
	{"another word for Basic", authorization(replacing("Basic ", "Drill "))},
	{"Token for Basic", authorization(replacing("Basic ", "Token "))},
	{"Bearer for Basic", authorization(replacing("Basic ", "Bearer "))},
	{"Basic in UTF-7, which the Content-Type names", func(d *draft) {
		if d.hasBasic() && d.encoding == noBody {
			d.setHeader("Content-Type", "text/xml; charset=utf-7")
			d.setHeader("Authorization", "Basic "+basicToken(lastLetter(utf7Escape)(d.user), d.password))
		}
	}},
	{"Basic without padding", authorization(func(s string) string { return strings.TrimRight(s, "=") })},
	{"a stray character in the Base64", authorization(replacing(" ", " !"))},
	{"a word after the Base64", authorization(suffix(" x"))},
	{"another Authorization first", secondAuthorization(0)},
	{"another Authorization last", secondAuthorization(1)},
	{"Basic in XAuthorization", authorizationIn("XAuthorization")},
	{"Basic in X-Authorization", authorizationIn("X-Authorization")},
	{"Basic in Http-Authorization", authorizationIn("Http-Authorization")},
	{"Basic in Redirect-Http-Authorization", authorizationIn("Redirect-Http-Authorization")},
	{"Basic in Proxy-Authorization", authorizationIn("Proxy-Authorization")},
	{"Php-Auth-User and Php-Auth-Pw", func(d *draft) {
		if d.hasBasic() {
			d.header.take(roleSecret)
			d.setHeader("Php-Auth-User", d.user)
			d.setHeader("Php-Auth-Pw", d.password)
		}
	}},
	{"underscores in the headers' names", func(d *draft) {
		for i, h := range d.header {
			if h.role != roleOther {
				d.header[i].name = strings.ReplaceAll(h.name, "-", "_")
			}
		}
	}},
	{"a request for an upgrade", func(d *draft) {
		d.header = append(d.header, field{name: "Connection", value: "Upgrade"}, field{name: "Upgrade", value: "drill"})
	}},
}

func authorization(spell func(string) string) func(*draft) {
	return func(d *draft) {
		if i := d.header.named("Authorization"); i >= 0 {
			d.header[i].value = spell(d.header[i].value)
		}
	}
}

// secondAuthorization adds a line before the real one (0) or after it (1).
func secondAuthorization(offset int) func(*draft) {
	return func(d *draft) {
		if i := d.header.named("Authorization"); i >= 0 {
			d.header = slices.Insert(d.header, i+offset, field{name: "Authorization", value: "Bearer x"})
		}
	}
}

func authorizationIn(header string) func(*draft) {
	return func(d *draft) {
		if i := d.header.named("Authorization"); i >= 0 {
			d.header[i].name = header
		}
	}
}
