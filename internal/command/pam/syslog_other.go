//go:build !unix

package pam

// Complain does nothing where there is no PAM.
func Complain(string, func(string) string) {}
