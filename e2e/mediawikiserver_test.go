//go:build unix

package e2e_test

import (
	"os"
	"path/filepath"
	"testing"
)

const (
	wikiLoginPage   = "/index.php?title=Special:UserLogin"
	wikiBotPassword = "0123456789abcdefghijklmnopqrstuv" // of Mara@my_bot
	wikiCodeSecret  = "JBSWY3DPEHPK3PXP"                 // of Ida's second factor
)

func startMediaWiki(t *testing.T) *realApp {
	app, _ := launchMediaWiki(t)
	return app
}

// launchMediaWiki also returns the site, whose file "checked" has the account's
// name for each password that it checks. Besides Mara and Eve it has the accounts
// Józef Nowak, Kofi, and Ida with a second factor.
func launchMediaWiki(t *testing.T) (*realApp, *phpSite) {
	site := copyPHPApp(t, "mediawiki")
	run(t, site.php("maintenance/install.php", "--dbtype", "sqlite", "--dbpath", site.dir, "--dbname", "wiki", "--scriptpath", "",
		"--confpath", site.root, "--skins", "Vector", "--extensions", "OATHAuth", "--pass", "a-password-that-no-test-uses", "Wiki", "Admin"))
	installed := string(must(os.ReadFile(filepath.Join(site.root, "LocalSettings.php"))))
	site.put("LocalSettings.php", installed+"\nrequire '"+must(filepath.Abs("testdata/mediawiki/settings.php"))+"';\n")
	run(t, site.php(must(filepath.Abs("testdata/mediawiki/accounts.php")), appPassword, wikiBotPassword, wikiCodeSecret))
	return &realApp{name: "mediawiki", direct: site.serve(), loginPage: wikiLoginPage}, site
}
