# Radicale 3 has one door: Basic, on every method and path.
# It has no identify, since an account has only the name that is typed, and no e-mail address.
#
# Good to know:
# - It is tested with an htpasswd file. Set hosts under [server] to a loopback address.
#   Radicale's own delay under [auth] is no longer needed, and can be 0.
strip_path: true # under a path, which it learns from X-Script-Name

logins:
  - match: "* /"
    user: basic
    # Radicale would also read a name that is not UTF-8 as Latin-1, and newer
    # versions can decode %XX. Either would give one account further names.
    names: '[^\p{Cc}\x{FFFD}%/]+'
    verify: {get: /.web/}

# Radicale decodes Basic in whatever charset Content-Type names. The question that
# verify asks has no such header, so credentials in another charset are wrong. But
# an empty password is never asked about, and in UTF-7 a name can hide a password.
closed:
  - name: radicale-hidden-password
    match: "* /"
    when: {"header:Authorization": '(?i)^basic', basic: '^$', "header:Content-Type": '(?i)charset'}
    message: Basic credentials need a name and a password.
    drill: {skip: it takes only passwords that end in a colon}
