# JupyterHub 5, with an authenticator that takes a name and a password.
#
# Good to know:
# - The tests' authenticator stands in for PAM. The hub has no forms for changing or resetting a
#   password, and API tokens pass uncounted, since they are too long to guess.
# - With a base_url, make the hub a site with that path, or add the prefix to each match.
# - If the directory also takes mara@example.org or EXAMPLE\mara for mara, each has a budget of
#   its own. Set names_per_account to the number of such forms.
# - A login form that has expired counts as a wrong password, since the hub answers both with
#   403.
guards:
  login:
    ignore_case: true

# This joins the names that username_map or PAM take for one. The hub has neither an
# id nor an e-mail address to tell.
identify: {get: /hub/api/user, account: json:name}

logins:
  - match: POST /hub/login
    page: /hub/login
    user: form:username
    # PAM would end a name at a NUL, and a directory server may skip other characters.
    names: &names '[\pL\pM\pN ._+@''\\-]+'
    secret: [form:password, "form:otp?"]
    # The hub checks the password of someone who is signed in, too. It then sets
    # no new cookie, but it redirects only if the password is right. The first test
    # is there for learn, which recognises an app by its cookie.
    success: [{status: [302], cookie: jupyterhub-hub-login}, {status: [302]}]

  # Asking for an API token with a password. The hub skips the password if a
  # cookie or a token says who is asking, so only a request with neither earns trust.
  - match: "POST /hub/api/users/{name}/tokens"
    when: {"json:auth.password": &any '(?s).', "header:Authorization": '^$'}
    user: json:auth.username
    names: *names
    secret: [json:auth.password, "json:auth.otp?"]
    drop_cookies: ["*"]
    success: {status: [201]}
    identify: off # it begins no session
  - match: "POST /hub/api/users/{name}/tokens"
    when: {"json:auth.password": *any}
    user: json:auth.username
    names: *names
    secret: [json:auth.password, "json:auth.otp?"]
    pending: {status: [201]}
    drill: {headers: {Authorization: token unknown}}
