//go:build unix

package e2e_test

import (
	"crypto/sha1"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

const dokuWikiSettings = `<?php
$conf['savedir'] = './data';
$conf['useacl'] = 1;
$conf['superuser'] = '@admin';
$conf['passcrypt'] = 'sha1';
$conf['remote'] = 1;
$conf['remoteuser'] = '@user';
$conf['updatecheck'] = 0;
$conf['dnslookups'] = 0;
$conf['mailfrom'] = 'wiki@example.com';
$conf['htmlmail'] = 0;
`

// This is the plain backend, which also notes the account of each password that it compares.
const dokuWikiWitness = `<?php
class auth_plugin_witness extends auth_plugin_authplain {
	public function checkPass($user, $pass) {
		file_put_contents(DOKU_INC . '../checked', "$user\n", FILE_APPEND);
		return parent::checkPass($user, $pass);
	}
}
`

// startDokuWiki starts a wiki that anyone may read, and that users may edit.
func startDokuWiki(t *testing.T) *realApp {
	app, _ := startDokuWikiSite(t)
	return app
}

func startDokuWikiSite(t *testing.T) (*realApp, *phpSite) {
	site := copyPHPApp(t, "dokuwiki")
	// Debian moves the settings and the data out of the web root. They are put back.
	unpacked := filepath.Join(unpackedRoot(t, "dokuwiki"), "../../..")
	run(t, exec.Command("cp", "-RL", unpacked+"/etc/dokuwiki", site.root+"/conf"))
	run(t, exec.Command("cp", "-RL", unpacked+"/var/lib/dokuwiki/data", site.root+"/data"))
	check(t, os.Remove(site.root+"/inc/preload.php"))
	// Chromium fetches the manifest's icon after a page has loaded, which can be in the middle
	// of a quick login. DokuWiki deletes its cookie in answer to any request that lacks it.
	check(t, os.Remove(site.root+"/data/media/wiki/dokuwiki.svg"))

	hash := sha1.Sum([]byte(appPassword))
	site.put("conf/users.auth.php", fmt.Sprintf("mara:%x:Mara:mara@example.com:admin,user\neve:%[1]x:Eve:eve@example.com:user\n", hash))
	site.put("conf/acl.auth.php", "* @ALL 1\n* @user 16\n")
	site.put("conf/local.php", dokuWikiSettings+"$conf['authtype'] = 'witness';\n")
	site.put("lib/plugins/witness/auth.php", dokuWikiWitness)
	return &realApp{name: "dokuwiki", direct: site.serve(), loginPage: "/doku.php?do=login"}, site
}
