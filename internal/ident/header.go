package ident

import (
	"encoding/base64"
	"net"
	"strings"
)

// HeaderKey returns a limit's key for the values of a header's lines. Spellings that an app
// may take for one value have one key, or a client would get a budget for each.
//
// The key is "" if there is no value. So it is if the lines differ, since nobody can tell
// which of them the app will read.
func HeaderKey(name string, lines ...string) string {
	var value string
	for i, line := range lines {
		if line = plainHeader(name, line); i > 0 && line != value {
			return ""
		}
		value = line
	}
	if value == "" {
		return ""
	}
	return SecretKey(value)
}

func plainHeader(name, value string) string {
	if strings.EqualFold(name, "Host") {
		if host, _, err := net.SplitHostPort(value); err == nil {
			value = host
		}
		return strings.TrimRight(LowerASCII(strings.Trim(value, "[]")), ".")
	}
	words := strings.Fields(value)
	hasScheme := strings.EqualFold(name, "Authorization") || strings.EqualFold(name, "Proxy-Authorization")
	switch {
	case len(words) == 0:
		return ""
	case len(words) > 1 && strings.EqualFold(words[0], "Basic"):
		return "Basic " + plainBase64(words[1])
	case len(words) > 1 && strings.EqualFold(words[0], "Bearer"):
		words = words[1:2] // many apps split at spaces, and never see what follows the token
	case len(words) > 1 && (hasScheme || strings.EqualFold(words[0], "Token")):
		words = words[1:]
	case !hasScheme:
		return plainToken(words)
	}
	// Apps take one token under several schemes, such as Bearer and Token, or under none.
	return "Bearer " + plainToken(words)
}

// plainToken keeps a token's case, unless it is a UUID or a long number in hex.
func plainToken(words []string) string {
	const shortestHex = 32
	token := strings.Trim(strings.Join(words, " "), `"`)
	if len(token) >= shortestHex && strings.Trim(token, "0123456789abcdefABCDEF-") == "" {
		return LowerASCII(token)
	}
	return token
}

// plainBase64 undoes what decoders overlook: the padding, and the last character's spare bits.
func plainBase64(text string) string {
	raw, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(text, "="))
	if err != nil {
		return text
	}
	return base64.StdEncoding.EncodeToString(raw)
}
