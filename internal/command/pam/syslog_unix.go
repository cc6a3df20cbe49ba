//go:build unix

package pam

import "log/syslog"

// Complain writes to the system's log if pam_exec has run the command, since that discards its output.
func Complain(text string, getenv func(string) string) {
	if getenv("PAM_TYPE") == "" {
		return
	}
	if log, err := syslog.New(syslog.LOG_AUTHPRIV, "slowdoor"); err == nil {
		_ = log.Warning(text) // there is nowhere else to say it
		log.Close()
	}
}
