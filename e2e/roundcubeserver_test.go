//go:build unix

package e2e_test

import (
	"fmt"
	"strings"
	"testing"
)

// With a default domain, mara and mara@example.com are one account.
const roundcubeSettings = `<?php
$config['db_dsnw'] = 'sqlite:///DIR/roundcube.db';
$config['imap_host'] = 'IMAP';
$config['username_domain'] = 'example.com';
$config['des_key'] = 'a-key-for-tests-24-bytes';
$config['login_rate_limit'] = 0;
$config['create_default_folders'] = true;
$config['max_message_size'] = '300M';
$config['enable_spellcheck'] = false;
$config['plugins'] = ['witness', 'password'];
$config['password_driver'] = 'dovecot_passwdfile';
$config['password_dovecot_passwdfile_path'] = 'USERS';
$config['password_confirm_current'] = true;
$config['password_algorithm'] = 'clear';
`

// This plugin changes nothing. It notes the account of each password that
// Roundcube takes to the IMAP server for a login.
const roundcubeWitness = `<?php
class witness extends rcube_plugin {
	function init() {
		$this->add_hook('storage_connect', function ($args) {
			if (rcmail::get_instance()->action == 'login') {
				file_put_contents(INSTALL_PATH . '../checked', strtolower(strtok($args['user'], '@')) . "\n", FILE_APPEND);
			}
			return $args;
		});
	}
}
`

// startRoundcube starts it with a Dovecot that slowdoor does not guard.
func startRoundcube(t *testing.T) *realApp {
	app, _ := startRoundcubeSite(t)
	return app
}

func startRoundcubeSite(t *testing.T) (*realApp, *phpSite) {
	app, site, _ := startRoundcubeAndDovecot(t, "")
	return app, site
}

// startRoundcubeAndDovecot takes further settings for Dovecot.
func startRoundcubeAndDovecot(t *testing.T, further string) (*realApp, *phpSite, *dovecot) {
	site := copyPHPApp(t, "roundcube")
	dir := sharedDir(t)
	users := write(t, dir, "users", fmt.Sprintf("mara@example.com:%s::\neve@example.com:%[1]s::\n", appPassword))
	unprivileged(t, dir)
	imap := launchDovecot(t, "passdb {\n  driver = passwd-file\n  args = scheme=PLAIN "+users+"\n}\n"+further)

	site.put("config/config.inc.php", strings.NewReplacer("DIR", site.dir, "IMAP", imap.address, "USERS", users).Replace(roundcubeSettings))
	site.put("plugins/witness/witness.php", roundcubeWitness)
	// Debian's build would look for itself in /var/lib. The second that Roundcube
	// sleeps after a wrong password would only make the tests slow.
	place := write(t, site.dir, "place.php", "<?php define('INSTALL_PATH', __DIR__ . '/www/'); function sleep($seconds) {}")
	app := &realApp{name: "roundcube", direct: site.serve("-d", "disable_functions=sleep", "-d", "auto_prepend_file="+place), loginPage: "/"}
	// The first request makes the database.
	if got := app.direct.Do("GET /", ""); !strings.Contains(got.Body, `name="_pass"`) {
		t.Fatalf("Roundcube answers %d: %s", got.Status, got.Body)
	}
	return app, site, imap
}
