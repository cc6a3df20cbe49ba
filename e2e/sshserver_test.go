//go:build unix

package e2e_test

import (
	"crypto/ed25519"
	"encoding/pem"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/slowdoor/slowdoor/internal/testkit/proctest"
)

const sshdSettings = `ListenAddress ADDRESS
HostKey DIR/host_key
AuthorizedKeysFile DIR/keys
PidFile none
StrictModes no
UsePAM yes
PasswordAuthentication yes
KbdInteractiveAuthentication yes
MaxStartups 200
`

// appPasswordHash is crypt(3) of appPassword, with few rounds.
const appPasswordHash = "$6$rounds=1000$slowdoor$s4XRecC3926rY3hxzbPbREua5I/FVOayn8D9l5O0.k5tZliFK0qBIPBOGvWv/SYtAZ9A3uPOwaoJ4guGHOSz9/"

// An sshd is a real one, without privileges. It has PAM files and users of its own, by
// pam_wrapper and nss_wrapper, so the machine's are not touched. Its one account is mara.
type sshd struct {
	t            *testing.T
	address, dir string
	key          ssh.Signer // mara's
}

// startSSHD runs it with the PAM lines that the package ships, for a server whose API is at
// an address. If that is empty, it has only the check of the password.
func startSSHD(t *testing.T, api string) *sshd {
	program := must(filepath.EvalSymlinks(proctest.Need(t, "sshd")))
	s := &sshd{t: t, address: proctest.FreeAddress(), dir: sharedDir(t)}
	libraries := must(filepath.Glob(filepath.Join(filepath.Dir(program), "../lib/*-linux-*/lib*wrap*.so*")))
	run(t, exec.Command("cp", append(libraries, program, binary, s.dir)...)) // another user may not be able to read the checkout

	_, hostKey, _ := ed25519.GenerateKey(nil)
	_, userKey, _ := ed25519.GenerateKey(nil)
	s.key = must(ssh.NewSignerFromKey(userKey))
	write(t, s.dir, "host_key", string(pem.EncodeToMemory(must(ssh.MarshalPrivateKey(hostKey, "")))))
	write(t, s.dir, "keys", string(ssh.MarshalAuthorizedKey(s.key.PublicKey())))
	write(t, s.dir, "api_token", apiToken)
	settings := write(t, s.dir, "slowdoor.yaml", fmt.Sprintf("state_dir: %s\napi_listen: %s\n", s.dir, api))

	check(t, os.Mkdir(filepath.Join(s.dir, "pam.d"), 0o700))
	write(t, s.dir, "pam.d/slowdoor", s.pamLines(api != "", settings))
	write(t, s.dir, "pam.d/sshd", fmt.Sprintf("@include %s/pam.d/slowdoor\naccount required pam_permit.so\nsession required pam_permit.so\n", s.dir))
	uid, gid := os.Geteuid(), os.Getegid()
	if uid == 0 {
		uid, gid = 65534, 65534
	}
	write(t, s.dir, "passwd", fmt.Sprintf("mara:%s:%d:%d::%s:/bin/sh\n", appPasswordHash, uid, gid, s.dir))
	write(t, s.dir, "group", fmt.Sprintf("mara:x:%d:\n", gid))

	config := write(t, s.dir, "sshd_config", strings.NewReplacer("ADDRESS", s.address, "DIR", s.dir).Replace(sshdSettings))
	cmd := exec.Command(filepath.Join(s.dir, "sshd"), "-D", "-e", "-f", config)
	cmd.Env = []string{
		"LD_LIBRARY_PATH=" + s.dir, "LD_PRELOAD=libpam_wrapper.so libnss_wrapper.so",
		"PAM_WRAPPER=1", "PAM_WRAPPER_SERVICE_DIR=" + filepath.Join(s.dir, "pam.d"),
		"NSS_WRAPPER_PASSWD=" + filepath.Join(s.dir, "passwd"), "NSS_WRAPPER_GROUP=" + filepath.Join(s.dir, "group"),
	}
	cmd.SysProcAttr = unprivileged(t, s.dir)
	proctest.Launch(t, cmd).Await("Server listening")
	return s
}

// pamLines returns the shipped file with the test's paths. The check of the password gets a
// line before it that counts its runs, and loses its pause after a wrong one.
func (s *sshd) pamLines(guarded bool, settings string) string {
	const passwordCheck = "pam_unix.so nullok"
	var lines []string
	for line := range strings.Lines(string(must(os.ReadFile("../packaging/pam")))) {
		switch {
		case strings.Contains(line, passwordCheck):
			lines = append(lines, fmt.Sprintf("auth optional pam_exec.so quiet /bin/sh -c [echo $PAM_USER >>%s/checked]\n", s.dir), strings.Replace(line, "nullok", "nullok nodelay", 1))
		case !guarded && strings.Contains(line, "slowdoor pam"):
			lines = append(lines, strings.Fields(line)[0]+" optional pam_permit.so\n")
		default:
			lines = append(lines, line)
		}
	}
	return strings.NewReplacer("/usr/bin/slowdoor", filepath.Join(s.dir, "slowdoor"), "/etc/slowdoor/slowdoor.yaml", settings).Replace(strings.Join(lines, ""))
}

// checked counts the passwords that PAM has compared for a name.
func (s *sshd) checked(user string) int {
	text, _ := os.ReadFile(filepath.Join(s.dir, "checked")) // there is none before the first
	return strings.Count("\n"+strings.ReplaceAll(string(text), "\n", "\n\n"), "\n"+user+"\n")
}

// sshMethods are the two ways to give sshd a password.
var sshMethods = map[string]func(password string) ssh.AuthMethod{
	"password": ssh.Password,
	"keyboard-interactive": func(password string) ssh.AuthMethod {
		return ssh.KeyboardInteractive(func(_, _ string, questions []string, _ []bool) ([]string, error) {
			return []string{password}[:len(questions)], nil
		})
	},
}

// loopback returns the nth address on loopback, each in a subnet of its own.
func loopback(n int) string { return fmt.Sprintf("127.18.%d.1", n) }

// sshdStarting is held while sshd starts the process for a connection. pam_wrapper then
// looks for a free directory in /tmp and makes it, and two that start together can pick
// the same one. It has only 62 names, which also bounds the connections that can be open.
var sshdStarting sync.Mutex

// logIn reports whether a command could be run.
func (s *sshd) logIn(from, user string, method ssh.AuthMethod) bool {
	return s.logInAfter(func() {}, from, user, method)
}

// guessTogether opens a connection from each of n addresses, and then sends a wrong
// password on all of them at once.
func (s *sshd) guessTogether(n int, user string, method func(password string) ssh.AuthMethod) {
	var connected, guessers sync.WaitGroup
	connected.Add(n)
	for i := range n {
		guessers.Go(func() {
			arrive := sync.OnceFunc(connected.Done)
			defer arrive() // a connection that fails must not hold the others up
			s.logInAfter(func() { arrive(); connected.Wait() }, loopback(100+i), user, method(strconv.Itoa(i)))
		})
	}
	guessers.Wait()
}

// logInAfter is logIn with a pause between connecting and authenticating.
func (s *sshd) logInAfter(pause func(), from, user string, method ssh.AuthMethod) bool {
	sshdStarting.Lock()
	started := sync.OnceFunc(sshdStarting.Unlock)
	defer started()
	dialer := net.Dialer{LocalAddr: &net.TCPAddr{IP: net.ParseIP(from)}}
	conn, err := dialer.Dial("tcp", s.address)
	if err != nil {
		s.t.Error(err)
		return false
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(2 * time.Minute)) // it is open
	c, channels, requests, err := ssh.NewClientConn(conn, s.address, &ssh.ClientConfig{
		User: user, Auth: []ssh.AuthMethod{method},
		HostKeyCallback: func(string, net.Addr, ssh.PublicKey) error { // the test has just made the key
			started()
			pause()
			return nil
		},
	})
	if err != nil {
		if !strings.Contains(err.Error(), "unable to authenticate") && !strings.Contains(err.Error(), "unexpected message type 51") {
			s.t.Errorf("sshd has not answered: %v", err)
		}
		return false
	}
	session, err := ssh.NewClient(c, channels, requests).NewSession()
	if err == nil {
		err = session.Run("true")
	}
	if err != nil {
		s.t.Errorf("the session has failed: %v", err)
	}
	return err == nil
}
