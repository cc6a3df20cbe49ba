package server_test

import (
	"testing"

	"github.com/slowdoor/slowdoor/internal/testkit/webtest"
)

// The proxy has seen no login page, and the browser sends no referrer.
func TestEveryPresetLinksBackToItsLoginPage(t *testing.T) {
	for name, c := range map[string]struct{ target, form, want string }{
		"django":     {"/de/admin/login/?next=/a", "username=mara&password=x", "./?next=/a"},
		"dokuwiki":   {"/doku.php?id=start", "u=mara&p=x", "./doku.php?do=login"},
		"gitea":      {"/user/login", "user_name=mara&password=x", "/user/login"},
		"jupyterhub": {"/hub/login?next=", "username=mara&password=x", "/hub/login"},
		"mediawiki":  {"/w/index.php?title=Spezial:Anmelden", "wpName=mara&wpPassword=x", "./index.php?title=Special:UserLogin"},
		"roundcube":  {"/mail/?_task=login", "_action=login&_user=mara&_pass=x", "./?_task=login"},
		"wordpress":  {"/blog/wp-login.php", "log=mara&pwd=x", "./wp-login.php"},
	} {
		f := start(t, behindProxy+"app: "+name, &app{})
		f.failAs("mara", "198.18.0.1", 5)
		got := linksOf(f.proxy.Do("POST "+c.target, c.form, webtest.FormType, asBrowser, fromBot(0)))
		if want := "Back to the login " + c.want + ", Go to the site /"; got != want {
			t.Errorf("%s: the links are %q, want %q", name, got, want)
		}
	}
}
