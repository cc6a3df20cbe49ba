//go:build unix

package e2e_test

import "github.com/slowdoor/slowdoor/internal/testkit/webtest"

// appPassword is the password of every account in a realApp.
const appPassword = "correct-horse-battery"

// appPathVariable has the path, such as /app, under which the apps that a test starts take themselves to be.
const appPathVariable = "APP_PATH"

// A realApp is an unmodified app that runs on loopback until the test ends. It
// has the accounts mara (mara@example.com) and eve.
type realApp struct {
	name      string         // of its preset
	direct    webtest.Client // straight to the app
	loginPage string         // the path of the page that has its main login form; empty if it has none
}
