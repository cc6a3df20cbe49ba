# DokuWiki 2022-07, on any path: every place where it checks an account's password.
#
# It has no identify. Unless the user asks to be remembered, the login's cookie works only
# with the PHP session that the client has brought, so there is no fresh session to ask
# with. And a user can put anyone's e-mail address in their profile.
#
# Good to know:
# - It is tested with DokuWiki's own list of users, and not with a backend such as LDAP. Nice
#   URLs need no change, and DokuWiki believes X-Forwarded-For from loopback by default.
# - A name may have letters of any script, digits and ._-, and end in one more word or in @ and
#   a domain. Any other gets 400, and so does one with a letter that DokuWiki rewrites. Mary Ann
#   Smith has to type mary_ann_smith.
# - Basic credentials count as wrong where DokuWiki does not check them, as on a stylesheet.
#   They suit scripts and feed readers, but not a browser.
# - Taking slowdoor away logs everyone out once, as putting it in front does, because of
#   sign_cookies.
guards:
  login:
    ignore_case: true
    names_per_account: 2 # john_smith is also John Smith, and john_example.com also john@example.com

# This cookie holds a name and an encrypted password, and DokuWiki checks the two
# against each other. Any user could put another name in theirs, and so guess uncounted.
sign_cookies: ["DW*"]

logins:
  # Every script takes u and p, from the form or from the query.
  - &login
    match: POST /
    when: {"form:p": ., "form:u": .}
    page: "?do=login"
    user: form:u
    # DokuWiki turns most other characters into _, and ä or þ into two letters. An @ or
    # a space can only stand for the last _, so that no account has a third spelling.
    names: &names "\\s*(\
      [\\w.-]|\
      [^\\PLªµºÄÆÐÖØÜÞäæðöøüþĐđĦħŁłŦŧƑƒˇ\\x{640}\\x{2135}\\x{c2a0}\\x{fb1d}-\\x{fb4e}\\x{fe7c}\\x{fe7d}\\x{1d400}-\\x{1d7ff}]|\
      [^\\PM\\x{300}-\\x{6ff}])+\
      (@[a-zA-Z0-9-]+(\\.[a-zA-Z0-9][a-zA-Z0-9-]*)+| [a-zA-Z]+)?\\s*"
    secret: form:p
    success: {cookie: "DW*"}
    session: "DW*"
    drill: {request: [POST /doku.php, POST /feed.php, POST /lib/exe/ajax.php]}

  - <<: *login
    match: "* /"
    when: {"query:p": ., "query:u": .}
    user: query:u
    secret: query:p
    drill: {request: [GET /doku.php, GET /feed.php, GET /lib/exe/fetch.php]}

  - match: POST /{dirs...}/lib/exe/xmlrpc.php
    when: {"xmlrpc:method": '^(dokuwiki|core)\.login$'}
    user: xmlrpc:1
    names: *names
    secret: xmlrpc:2
    success: {cookie: "DW*", body: "<boolean>1</boolean>"}
    session: "DW*"
    drill: {request: POST /lib/exe/xmlrpc.php, fields: {method: dokuwiki.login}}

  # Beside its own cookie DokuWiki ignores Basic, and may renew that cookie.
  - match: "* /"
    user: basic
    names: *names
    drop_cookies: ["DW*"]
    success: {cookie: "DW*"}
    session: "DW*"
    drill: {request: [GET /doku.php, GET /feed.php]}

  # Changing the profile, and deleting the account, ask for the present password.
  # A wrong one leads back to the form. Other actions show a page too, so this earns no trust.
  - match: POST /
    when: {"form:oldpass": .}
    user: session:DW*
    secret: form:oldpass
    pending: {body: '"ACT":"show"'}
    drill: {skip: "it would change the account"}

closed:
  # DokuWiki skips six characters and reads the rest as Basic, whatever the scheme.
  - name: other-authorization
    match: "* /"
    when: {"header:Authorization": {not: "(?i)^(basic |$)"}}
    message: Only Basic is accepted in Authorization, because guesses under another scheme cannot be counted.
    drill: {request: GET /doku.php}

  # Later versions have this, with a login of its own.
  - name: jsonrpc
    match: "* /{dirs...}/lib/exe/jsonrpc.php"
    message: JSON-RPC is closed, because guesses at it are not counted.
    drill: {request: POST /lib/exe/jsonrpc.php}

# For breach, if that is set.
new_passwords:
  - match: POST /
    password: form:passchk # all three forms ask for a new password twice
