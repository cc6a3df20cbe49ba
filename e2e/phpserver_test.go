//go:build unix

package e2e_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/slowdoor/slowdoor/internal/testkit/proctest"
	"github.com/slowdoor/slowdoor/internal/testkit/webtest"
)

// A phpSite is a copy of a PHP app that a test may set up and serve.
type phpSite struct {
	t    *testing.T
	root string // the web root
	dir  string // for files that are not served
}

// unpackedRoot returns the web root of an app that scripts/install-tools has unpacked.
func unpackedRoot(t *testing.T, name string) string {
	return strings.TrimSpace(string(must(exec.Command(proctest.Need(t, name)).Output())))
}

// copyPHPApp copies an unpacked app, with files in place of its links.
func copyPHPApp(t *testing.T, name string) *phpSite {
	proctest.Need(t, "php")
	dir := t.TempDir()
	s := &phpSite{t: t, root: filepath.Join(dir, "www"), dir: dir}
	run(t, exec.Command("cp", "-RL", unpackedRoot(t, name), s.root))
	if path := os.Getenv(appPathVariable); path != "" {
		check(t, os.Symlink(".", s.root+path))
	}
	// So that a test which knows only the site's address can follow a mailed link.
	check(t, os.Symlink("../mail", filepath.Join(s.root, "sent-mail.txt")))
	return s
}

// php returns a command that runs PHP in the web root. Mail goes to a file.
func (s *phpSite) php(args ...string) *exec.Cmd {
	var options []string
	for _, setting := range []string{
		"upload_max_filesize=256M", "post_max_size=256M", "memory_limit=512M",
		"session.save_path=" + s.dir, "sys_temp_dir=" + s.dir,
		`sendmail_path="cat >>` + filepath.Join(s.dir, "mail") + ` #"`, // the # drops any arguments for sendmail
		"opcache.enable_cli=1",
	} {
		options = append(options, "-d", setting)
	}
	cmd := exec.Command(proctest.Need(s.t, "php"), append(options, args...)...)
	cmd.Dir = s.root
	return cmd
}

// serve starts PHP's own web server, and returns a client for it.
func (s *phpSite) serve(options ...string) webtest.Client {
	address := proctest.FreeAddress()
	cmd := s.php(append(options, "-S", address)...)
	cmd.Env = append(os.Environ(), "PHP_CLI_SERVER_WORKERS=4")
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	proctest.Launch(s.t, cmd)
	// The server does not pass a signal on to its workers.
	s.t.Cleanup(func() { _ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) })
	proctest.AwaitListener(s.t, address)
	return webtest.Client{T: s.t, Base: "http://" + address}
}

// put writes a file under the web root.
func (s *phpSite) put(path, content string) {
	check(s.t, os.MkdirAll(filepath.Dir(filepath.Join(s.root, path)), 0o755))
	write(s.t, s.root, path, content)
}

// read returns a file in dir, which is empty until the app has written to it.
// The file "mail" has all the mail that the app has sent.
func (s *phpSite) read(name string) string {
	content, err := os.ReadFile(filepath.Join(s.dir, name))
	if !os.IsNotExist(err) {
		check(s.t, err)
	}
	return string(content)
}

// lines returns the lines of a file in dir.
func (s *phpSite) lines(name string) []string {
	return strings.FieldsFunc(s.read(name), func(r rune) bool { return r == '\n' })
}

// checked returns a function that counts the passwords compared for an account,
// by the lines that the site's witness has written to the file "checked".
func (s *phpSite) checked(account string) func() int {
	return func() int {
		return len(slices.DeleteFunc(s.lines("checked"), func(line string) bool { return line != account }))
	}
}
