"""A JupyterHub that needs none of the machine's own users."""
import hmac
import os

from jupyterhub.auth import Authenticator

c = get_config()  # noqa: F821


class TwoAccounts(Authenticator):
    """Stands where PAM would. Like a directory server, it ignores case in names."""

    async def authenticate(self, handler, data):
        name = data["username"]
        right = hmac.compare_digest(data["password"].encode(), os.environ["PASSWORD"].encode())
        self.log.info("Checked a password for %r", name.lower())
        return name if right and self.normalize_username(name) in self.allowed_users else None


c.JupyterHub.authenticator_class = TwoAccounts
c.Authenticator.allowed_users = {"mara", "eve", "józef"}
c.Authenticator.username_map = {"evelyn": "eve"}

c.JupyterHub.bind_url = "http://" + os.environ["PUBLIC_ADDRESS"] + os.environ["APP_PATH"]
c.JupyterHub.hub_bind_url = "http://" + os.environ["HUB_ADDRESS"]
c.ConfigurableHTTPProxy.api_url = "http://" + os.environ["PROXY_API_ADDRESS"]

# A user's server runs as whoever runs the tests, and only once it is asked for.
c.JupyterHub.spawner_class = "simple"
c.JupyterHub.redirect_to_server = False
c.SimpleLocalProcessSpawner.home_dir_template = os.path.join(os.environ["HOME"], "{username}")
c.Spawner.args = ["--allow-root"]
c.Spawner.http_timeout = 120
