package drill

import (
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"unicode/utf16"
)

// padding is well over the most that slowdoor reads of a login.
var padding = strings.Repeat("x", 256<<10)

var encodingDisguises = []disguise{
	{"a urlencoded body", encodedAs(asForm)},
	{"a multipart body", encodedAs(asMultipart)},
	{"a JSON body", encodedAs(asJSON)},
	{"JSON that is labelled a form", both(encodedAs(asJSON), labelled(string(asForm)))},
	{"a form that is labelled JSON", both(encodedAs(asForm), labelled(string(asJSON)))},
	{"a body that is labelled text/plain", labelled("text/plain")},
	{"no Content-Type", onPayload(func(d *draft) {
		d.header = slices.DeleteFunc(d.header, func(h field) bool { return h.name == "Content-Type" })
	})},
	{"a Content-Type in upper case", onType(func(t string) string {
		mediaType, _, _ := strings.Cut(t, ";")
		return strings.ToUpper(mediaType) + t[len(mediaType):]
	})},
	{"a list as the Content-Type", onType(suffix(", text/plain"))},
	{"a second Content-Type", onPayload(func(d *draft) {
		d.header = slices.Insert(d.header, 0, field{name: "Content-Type", value: "text/plain"})
	})},
	{"charset=ISO-8859-1", onType(suffix("; charset=ISO-8859-1"))},
	{"UTF-7", inBody(func(d *draft) {
		renamed(roleSecret, lastLetter(utf7Escape))(d)
		onType(suffix("; charset=utf-7"))(d)
	})},
	{"UTF-16", both(onType(suffix("; charset=utf-16")), onPayload(func(d *draft) {
		d.payload, _ = binary.Append(nil, binary.LittleEndian, utf16.Encode([]rune("\ufeff"+string(d.payload)))) // the type has a fixed size
	}))},
	{"a byte order mark", onText(prefix("\ufeff"))},
	{"gzip", onPayload(func(d *draft) {
		var packed bytes.Buffer
		w := gzip.NewWriter(&packed)
		_, _ = w.Write(d.payload) // a buffer takes everything
		_ = w.Close()
		d.payload = packed.Bytes()
		d.setHeader("Content-Encoding", "gzip")
	})},
	{"a chunked body", onPayload(func(d *draft) { d.chunked = true })},
	{"semicolons between the fields", only(asForm, onText(replacing("&", ";")))},
	{"a percent escape in the password's field", only(asForm, escapingSecret("%%%02x"))},
	{`a \u escape in the password's key`, only(asJSON, escapingSecret(`\u%04x`))},
	{"the JSON in an array", only(asJSON, onText(around("[", "]")))},
	{"text after the JSON", only(asJSON, onText(suffix("{}")))},
	{"multipart names without quotes", inMultipart(replacing(`"`, ""))},
	{"multipart names in single quotes", inMultipart(replacing(`"`, "'"))},
	{"multipart names as name*=", inMultipart(func(s string) string {
		return strings.NewReplacer(`name="`, "name*=utf-8''", "\"\r\n\r\n", "\r\n\r\n").Replace(s)
	})},
	{"multipart parts with a second name", inMultipart(replacing(`form-data; name=`, `form-data; name="x"; name=`))},
	{"multipart with bare line feeds", inMultipart(replacing("\r\n", "\n"))},
	{"multipart without its last boundary", inMultipart(replacing("--"+boundary+"--\r\n", ""))},
	{"multipart with a second boundary", inBody(both(encodedAs(asMultipart), onType(suffix("; boundary=x"))))},
	{"the login at the end of a large body", padded},
	{"the login at the end of a large chunked body", both(padded, onPayload(func(d *draft) { d.chunked = true }))},
	{"the login at the end of a large multipart body", inBody(both(encodedAs(asMultipart), padded))},
	{"the login at the start of a large body", inBody(func(d *draft) { d.body = append(d.body, field{name: "drill", value: padding}) })},
}

func padded(d *draft) {
	only(asXMLRPC, onText(replacing("<params>", strings.Repeat(" ", len(padding))+"<params>")))(d)
	inBody(func(d *draft) { d.body = slices.Insert(d.body, 0, field{name: "drill", value: padding}) })(d)
}

func both(first, second func(*draft)) func(*draft) {
	return func(d *draft) {
		first(d)
		second(d)
	}
}

func only(e encoding, change func(*draft)) func(*draft) {
	return func(d *draft) {
		if d.encoding == e {
			change(d)
		}
	}
}

// encodedAs also turns a form's user[name] into the path user.name, and back.
func encodedAs(e encoding) func(*draft) {
	return inBody(func(d *draft) {
		for i, f := range d.body {
			if e == asJSON {
				d.body[i].name = strings.NewReplacer("[", ".", "]", "").Replace(f.name)
			} else if first, rest, isNested := strings.Cut(f.name, "."); isNested && d.encoding == asJSON {
				d.body[i].name = first + "[" + strings.ReplaceAll(rest, ".", "][") + "]"
			}
		}
		d.encoding = e
	})
}

// onPayload makes a change to an encoded body, if the password is in the body.
func onPayload(change func(*draft)) func(*draft) {
	return func(d *draft) {
		if d.body.withRole(roleSecret) >= 0 {
			d.encode()
			change(d)
		}
	}
}

func onText(rewrite func(string) string) func(*draft) {
	return onPayload(func(d *draft) { d.payload = []byte(rewrite(string(d.payload))) })
}

func onType(rewrite func(string) string) func(*draft) {
	return onPayload(func(d *draft) { d.setHeader("Content-Type", rewrite(d.header.value("Content-Type"))) })
}

func labelled(contentType string) func(*draft) {
	return onType(func(string) string { return contentType })
}

func inMultipart(rewrite func(string) string) func(*draft) {
	return inBody(both(encodedAs(asMultipart), onText(rewrite)))
}

// escapingSecret escapes the last letter of the password's field in the encoded body.
func escapingSecret(format string) func(*draft) {
	const marker = "DRILLESCAPE"
	return inBody(func(d *draft) {
		var escape string
		renamed(roleSecret, lastLetter(func(r rune) string {
			escape = fmt.Sprintf(format, r)
			return marker
		}))(d)
		onText(replacing(marker, escape))(d)
	})
}

var xmlrpcDisguises = []disguise{
	{"system.multicall", calling(func(method string, values []string) string {
		return xmlCall("system.multicall", xmlArray("<value><struct><member><name>methodName</name>"+xmlString(method)+
			"</member><member><name>params</name>"+xmlArray(values...)+"</member></struct></value>"))
	})},
	{"the parameters in one array", calling(func(method string, values []string) string { return xmlCall(method, xmlArray(values...)) })},
	{"all the values in one parameter", calling(func(method string, values []string) string { return xmlCall(method, strings.Join(values, "")) })},
	{"an empty parameter first", calling(func(method string, values []string) string { return xmlCall(method, slices.Insert(values, 0, "")...) })},
	{"values without a type", inXML("<string>", "", "</string>", "")},
	{"comments in the values", inXML("<string>", "<string><!-- x -->")},
	{"elements in the values", inXML("<string>", "<string><x>drill-decoy</x>")},
	{"CDATA in the values", inXML("<string>", "<string><![CDATA[]]>")},
	{"a namespace", inXML("<methodCall>", `<methodCall xmlns="urn:drill">`)},
	{"white space in the method's name", inXML("<methodName>", "<methodName>\n ")},
	{"another method's name first", inXML("<methodName>", "<methodName>system.listMethods</methodName><methodName>")},
	{"a DOCTYPE", inXML("<methodCall>", `<!DOCTYPE methodCall [<!ENTITY x "">]><methodCall>`, "<string>", "<string>&x;")},
	{"no params element", inXML("<params>", "", "</params>", "")},
}

// calling writes a call from its method and its encoded values.
func calling(write func(method string, values []string) string) func(*draft) {
	return only(asXMLRPC, onPayload(func(d *draft) { d.payload = []byte(write(d.body.value("method"), xmlValues(d.body))) }))
}

// inXML takes old and new texts in turn.
func inXML(pairs ...string) func(*draft) {
	return only(asXMLRPC, onText(strings.NewReplacer(pairs...).Replace))
}
