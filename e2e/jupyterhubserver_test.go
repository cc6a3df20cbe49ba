//go:build unix

package e2e_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/slowdoor/slowdoor/internal/testkit/proctest"
	"github.com/slowdoor/slowdoor/internal/testkit/webtest"
)

func startJupyterHub(t *testing.T) *realApp {
	app, _ := launchJupyterHub(t)
	return app
}

// launchJupyterHub also returns the process, whose log has a line for each
// password that it checks. Besides mara and eve it has the account józef.
func launchJupyterHub(t *testing.T) (*realApp, *proctest.Process) {
	program := must(filepath.EvalSymlinks(proctest.Need(t, "jupyterhub")))
	home, address := t.TempDir(), proctest.FreeAddress()
	cmd := exec.Command(program, "--config", must(filepath.Abs("testdata/jupyterhub/jupyterhub_config.py")))
	cmd.Dir, cmd.Env = home, []string{
		// Its proxy and the users' servers are programs beside it.
		"PATH=" + filepath.Dir(program) + ":" + os.Getenv("PATH"), "HOME=" + home, "LANG=C.UTF-8", "PASSWORD=" + appPassword,
		appPathVariable + "=" + os.Getenv(appPathVariable),
		"PUBLIC_ADDRESS=" + address, "HUB_ADDRESS=" + proctest.FreeAddress(), "PROXY_API_ADDRESS=" + proctest.FreeAddress(),
	}
	hub := proctest.Launch(t, cmd)
	hub.Await("JupyterHub is now running")
	return &realApp{name: "jupyterhub", direct: webtest.Client{T: t, Base: "http://" + address}, loginPage: "/hub/login"}, hub
}
