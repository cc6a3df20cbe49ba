package web

// A CAPTCHA is what differs between the providers. All take the same form at siteverify, and have a
// script that turns an element of some class into a widget.
type CAPTCHA struct {
	VerifyURL string
	Script    string
	Class     string
	Sources   string // what the widget loads, for a Content-Security-Policy
}

// CAPTCHAs has them by name.
var CAPTCHAs = map[string]CAPTCHA{
	"turnstile": {
		VerifyURL: "https://challenges.cloudflare.com/turnstile/v0/siteverify",
		Script:    "https://challenges.cloudflare.com/turnstile/v0/api.js", Class: "cf-turnstile",
		Sources: "https://challenges.cloudflare.com",
	},
	"hcaptcha": {
		VerifyURL: "https://api.hcaptcha.com/siteverify",
		Script:    "https://js.hcaptcha.com/1/api.js", Class: "h-captcha",
		Sources: "https://hcaptcha.com https://*.hcaptcha.com",
	},
	"recaptcha": {
		VerifyURL: "https://www.google.com/recaptcha/api/siteverify",
		Script:    "https://www.google.com/recaptcha/api.js", Class: "g-recaptcha",
		Sources: "https://www.google.com/recaptcha/ https://www.gstatic.com/recaptcha/ https://recaptcha.google.com/recaptcha/",
	},
}
