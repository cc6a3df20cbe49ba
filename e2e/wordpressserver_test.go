//go:build unix

package e2e_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/slowdoor/slowdoor/internal/testkit/proctest"
)

// The site's address is whatever Host says, so that any proxy can stand in front.
const wordPressSettings = `<?php
define('DB_HOST', 'localhost:SOCKET');
define('DB_NAME', 'wordpress');
define('DB_USER', 'root');
define('DB_PASSWORD', '');
define('DB_CHARSET', 'utf8mb4');
define('DB_COLLATE', '');
$table_prefix = 'wp_';
define('WP_HOME', 'http://' . ($_SERVER['HTTP_HOST'] ?? '127.0.0.1') . getenv('APP_PATH'));
define('WP_SITEURL', WP_HOME);
define('WP_ENVIRONMENT_TYPE', 'local'); // application passwords without HTTPS
define('WP_DEFAULT_THEME', 'twentytwentyone');
define('WP_HTTP_BLOCK_EXTERNAL', true);
define('DISABLE_WP_CRON', true);
require_once ABSPATH . 'wp-settings.php';
`

// This plugin changes nothing about logins. It notes the account of each
// password that WordPress compares, and gives mail a sender that is valid.
const wordPressWitness = `<?php
add_filter('check_password', function ($right, $password, $hash, $id) {
	file_put_contents(ABSPATH . '../checked', ($id ? get_userdata($id)->user_login : '-') . "\n", FILE_APPEND);
	return $right;
}, 10, 4);
add_filter('wp_mail_from', fn() => 'wordpress@example.com');
add_filter('pre_http_request', fn() => new WP_Error('offline', 'This site makes no requests.'));
`

const wordPressInstaller = `
define('WP_INSTALLING', true);
(new mysqli('localhost', 'root', '', '', 0, $argv[1]))->query('CREATE DATABASE wordpress');
require 'wp-load.php';
require 'wp-admin/includes/upgrade.php';
wp_install('Test', 'mara', 'mara@example.com', false, '', $argv[2]);
wp_insert_user(['user_login' => 'eve', 'user_email' => 'eve@example.com', 'user_pass' => $argv[2], 'role' => 'author']);
update_option('show_avatars', 0);
`

// startMariaDB starts an empty server that asks for no password, and returns its socket.
func startMariaDB(t *testing.T) string {
	program := proctest.Need(t, "mariadbd")
	dir := sharedDir(t)
	socket := filepath.Join(dir, "socket")
	check(t, os.Mkdir(filepath.Join(dir, "data"), 0o700))
	cmd := exec.Command(program, "--no-defaults", "--datadir="+filepath.Join(dir, "data"), "--tmpdir="+dir, "--socket="+socket,
		"--skip-networking", "--skip-grant-tables", "--innodb-log-file-size=8M", "--innodb-flush-log-at-trx-commit=0")
	cmd.SysProcAttr = unprivileged(t, dir)
	proctest.Launch(t, cmd).Await("ready for connections")
	return socket
}

// startWordPress makes mara an administrator and eve an author.
func startWordPress(t *testing.T) *realApp {
	app, _ := startWordPressSite(t)
	return app
}

func startWordPressSite(t *testing.T) (*realApp, *phpSite) {
	site := copyPHPApp(t, "wordpress")
	socket := startMariaDB(t)
	site.put("wp-config.php", strings.Replace(wordPressSettings, "SOCKET", socket, 1))
	site.put("wp-content/mu-plugins/witness.php", wordPressWitness)
	run(t, site.php("-r", wordPressInstaller, socket, appPassword))
	return &realApp{name: "wordpress", direct: site.serve(), loginPage: "/wp-login.php"}, site
}
