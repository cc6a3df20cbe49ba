# Roundcube 1.6, on any path: every place where it checks an account's password.
#
# It has no identify. For a login name without an @, its pages show the address of the default
# identity in its place, which a user can set to anyone's. And a mail to confirm a login
# would go to the mailbox that the same password opens.
#
# Good to know:
# - It is tested with the password plugin, in front of Dovecot. A change of password that
#   Roundcube turns down for any reason counts as one wrong password.
# - Messages and attachments go to the login's path, and stream through at any size.
# - Each alias that can log in has a budget of its own. So has mara@anything, if the domain is
#   ignored; allow only your own in names then.
# - If the web server asks for a password of its own, open basic, which is safe without the
#   plugin http_authentication.
webmail: true # Dovecot may ask slowdoor about the same logins

guards:
  login:
    ignore_case: true
    names_per_account: 2 # with and without the default domain

logins:
  # Every action is a POST to the same script, and only the login has _pass.
  - match: POST /
    when: {"form:_pass": ., "form:_action": ^login$}
    page: own
    user: form:_user
    # A name or an e-mail address. Roundcube strips <tags> from it, and Dovecot reads a
    # master user after a *. A domain has no --, so xn--bcher-kva must be typed as bücher.
    names: &names '\s*[\p{Lu}\p{Ll}\p{Lo}\pM\p{Nd} ._+=&''-]+(@[\pL\pM\p{Nd}]+([._-][\pL\pM\p{Nd}]+)*)?\s*'
    secret: form:_pass
    # Any action renews the cookie of someone who is signed in, and the cookies _task
    # and _action override the form's fields.
    drop_cookies: ["*sessauth*", _task, _action]
    success: {status: [302], cookie: "*sessauth*"}
    session: "*sessid"
    drill: {page: /, request: "POST /?_task=login"}

  # The action is not in the form, or is another one. That may be a login by OAuth,
  # which says nothing about _user, so it earns no trust.
  - match: POST /
    when: {"form:_pass": .}
    page: own
    user: form:_user
    names: *names
    secret: form:_pass
    pending: {status: [302], cookie: "*sessauth*"}
    drill: {page: /, request: "POST /?_task=login"}

  # The password plugin asks for the present one. Other actions confirm in the same
  # words, so this earns no trust.
  - match: POST /
    when: {"form:_curpasswd": .}
    user: session:*sessid
    secret: form:_curpasswd
    pending: {body: ',"confirmation");'}
    drill: {skip: "it would change the password"}

closed:
  # The plugin http_authentication takes Basic on every path, and gives no verdict to count by.
  - name: basic
    match: "* /"
    when: {"header:Authorization": "(?i)^basic"}
    message: Basic credentials are not accepted, because guesses in them cannot be counted.
    drill: {request: GET /}

  # Its page of tests tries any password against the mail servers.
  - name: installer
    match: "* /{dirs...}/installer/{rest...}"
    message: The installer is closed, because it checks passwords uncounted.
    drill: {request: GET /installer/index.php}

# For breach, if that is set.
new_passwords:
  - match: POST /
    password: form:_newpasswd
