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
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/slowdoor/slowdoor/internal/testkit/proctest"
)

func startForPAM(t *testing.T) (*proctest.Process, string) {
	server := slowdoor(t, []string{"SLOWDOOR_API_TOKEN=" + apiToken}, "serve")
	return server, server.Await(`api_listening address=(\S+)`)
}

func TestSSHD(t *testing.T) {
	proctest.Need(t, "sshd")
	for name, method := range sshMethods {
		t.Run(name, func(t *testing.T) {
			server, api := startForPAM(t)
			s := startSSHD(t, api)
			home, office, hotel := loopback(200), loopback(201), loopback(202)
			if !s.logIn(home, "mara", method(appPassword)) || s.logIn(home, "mara", method("typo")) {
				t.Fatal("the right password does not get in, or a wrong one does")
			}

			// A name with no account has to fare exactly as a real one, also when one password is repeated.
			before := s.checked("mara")
			for i := range 40 {
				s.logIn(loopback(i), "mara", method("guess"))
				s.logIn(loopback(40+i), "invented", method("guess"))
			}
			if existing, invented := s.checked("mara")-before, s.checked("invented"); existing != 10 || invented != 10 {
				t.Errorf("40 addresses got %d guesses at a real name and %d at an invented one, want 10 each", existing, invented)
			}

			if s.logIn(hotel, "mara", method(appPassword)) {
				t.Error("a stranger gets in while the name is locked")
			}
			if !s.logIn(home, "mara", method(appPassword)) {
				t.Error("the owner is refused at a known address")
			}
			if !s.logIn(office, "mara", ssh.PublicKeys(s.key)) || !s.logIn(office, "mara", method(appPassword)) {
				t.Error("the key is refused, or has not made its address known")
			}

			if s.guessTogether(50, "root", method); s.checked("root") != 10 {
				t.Errorf("50 parallel connections got %d guesses, want 10", s.checked("root"))
			}
			server.Await(`msg=locked guard=login site=pam user=root ip=127\.18\.\d+\.1 lane=stranger rule=user`)
			if strings.Contains(server.Output.String(), appPassword) {
				t.Error("the password is in the log")
			}

			server.Stop()
			if !s.logIn(hotel, "mara", method(appPassword)) || s.logIn(hotel, "mara", method("wrong")) {
				t.Error("with slowdoor stopped, the right password does not get in, or a wrong one does")
			}
			check(t, os.Remove(filepath.Join(s.dir, "slowdoor")))
			if !s.logIn(hotel, "mara", method(appPassword)) || s.logIn(hotel, "mara", method("wrong")) {
				t.Error("with slowdoor removed, the right password does not get in, or a wrong one does")
			}
		})
	}
}

// pamStep runs the command as pam_exec would, and returns its status.
func pamStep(t *testing.T, env []string, args ...string) (status int, output string) {
	cmd := exec.Command(binary, append([]string{"pam"}, args...)...)
	cmd.Env = append([]string{"HOME=" + t.TempDir()}, env...)
	out, _ := cmd.CombinedOutput() // the status tells
	return cmd.ProcessState.ExitCode(), string(out)
}

func TestPAMNeverLocksAnAdministratorOut(t *testing.T) {
	server, api := startForPAM(t)
	found := []string{"SLOWDOOR_API_TOKEN=" + apiToken, "SLOWDOOR_API_LISTEN=" + api, "PAM_USER=root"}
	for i := range 10 {
		for _, step := range []string{"begin", "failure"} {
			if status, out := pamStep(t, append(found, "PAM_RHOST="+loopback(i)), step); status != 0 || out != "" {
				t.Fatalf("%s gives %d: %s", step, status, out)
			}
		}
	}
	stranger := slices.Clip(append(found, "PAM_RHOST=192.0.2.7"))
	broken := write(t, t.TempDir(), "slowdoor.yaml", "api_listen: [")
	for name, c := range map[string]struct {
		env, flags []string
		status     int
		says       string
	}{
		"a stranger":                {env: stranger, status: 3, says: "too many attempts"},
		"a host's name":             {env: append(found, "PAM_RHOST=bot.example"), status: 3},
		"a name of over 1 KiB":      {env: append(stranger, "PAM_USER="+strings.Repeat("a", 1025)), status: 3},
		"the console":               {env: found},
		"localhost by name":         {env: append(found, "PAM_RHOST=localhost")},
		"a wrong token":             {env: append(stranger, "SLOWDOOR_API_TOKEN=not-the-token-0123456789"), says: "goes on unguarded"},
		"users that no site has":    {env: stranger, flags: []string{"--users", "staf"}, says: `no site named "staf"`},
		"settings that are damaged": {env: stranger, flags: []string{"--config", broken}, says: "slowdoor.yaml:"},
	} {
		if status, out := pamStep(t, c.env, append([]string{"begin"}, c.flags...)...); status != c.status || !strings.Contains(out, c.says) {
			t.Errorf("%s gives %d and %q, want %d and %q", name, status, out, c.status, c.says)
		}
	}

	// Under UseDNS the address is only in SSH_CONNECTION.
	named := slices.Concat(found, []string{"PAM_RHOST=office.example", "SSH_CONNECTION=192.0.2.7 50000 192.0.2.1 22"})
	pamStep(t, append(named, "PAM_TYPE=close_session"), "session")
	if status, _ := pamStep(t, stranger, "begin"); status != 3 {
		t.Errorf("after the end of a session, the address gets %d", status)
	}
	pamStep(t, append(named, "PAM_TYPE=open_session"), "session")
	if status, out := pamStep(t, stranger, "begin"); status != 0 {
		t.Errorf("after a session, its address gets %d: %s", status, out)
	}

	server.Signal(syscall.SIGSTOP)
	if status, out := pamStep(t, stranger, "session"); status != 0 || !strings.Contains(out, "deadline exceeded") {
		t.Errorf("with a frozen server, a login with a key gets %d: %s", status, out)
	}
}

// A user can set the variables of their session, and the command runs as root.
func TestPAMIgnoresVariablesBesideAFileOfSettings(t *testing.T) {
	server, api := startForPAM(t)
	dir := t.TempDir()
	settings := write(t, dir, "slowdoor.yaml", "api_listen: "+api+"\nstate_dir: "+dir)
	env := []string{"PAM_USER=mara", "PAM_RHOST=192.0.2.7", "SLOWDOOR_API_LISTEN=" + proctest.FreeAddress(), "SLOWDOOR_API_TOKEN=another-token-0123456789"}
	if status, out := pamStep(t, env, "session", "--config", settings, "--token-file", write(t, dir, "token", apiToken+"\r\n")); status != 0 || out != "" {
		t.Fatalf("it gives %d: %s", status, out)
	}
	server.Await("msg=trusted guard=login site=pam user=mara ip=192.0.2.7")
}

// This is a measurement, and asserts only that the logins work.
func TestTheTimeThatPAMAdds(t *testing.T) {
	if os.Getenv("SLOWDOOR_MEASURE") == "" {
		t.Skip("set SLOWDOOR_MEASURE to run it")
	}
	_, api := startForPAM(t)
	servers := []*sshd{startSSHD(t, ""), startSSHD(t, api)}
	for name, method := range map[string]func(*sshd) ssh.AuthMethod{
		"password": func(*sshd) ssh.AuthMethod { return ssh.Password(appPassword) },
		"key":      func(s *sshd) ssh.AuthMethod { return ssh.PublicKeys(s.key) },
	} {
		var times [2][]time.Duration
		for range 100 {
			for i, s := range servers {
				start := time.Now()
				if !s.logIn(loopback(1), "mara", method(s)) {
					t.Fatal("the login has failed")
				}
				times[i] = append(times[i], time.Since(start))
			}
		}
		slices.Sort(times[0])
		slices.Sort(times[1])
		t.Logf("the median login by %s takes %v without slowdoor and %v with it", name, times[0][50], times[1][50])
	}
}
