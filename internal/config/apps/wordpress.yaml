# WordPress 6.1, in any directory: every place where it checks an account's password.
#
# Good to know:
# - It is tested against a single site with no plugins, where it is safe to open
#   xmlrpc-blogger-sites. Plugins' XML-RPC methods are closed because they may check a password
#   in any parameter.
# - In a directory that is not its site's path, identify needs that directory, as in identify:
#   {get: /blog/wp-admin/profile.php}. Until then each login logs identify_failed.
# - An e-mail address becomes one of an account's names once it has logged in.
# - WordPress stores names in ASCII, so Jörg types Jorg, or Joerg on a German site, or his
#   e-mail address. If a plugin allows other names, widen names.
# - All Basic credentials are taken to be WordPress's. Programs keep no cookies, so they are
#   known by the address from which they last logged in.
guards:
  login:
    ignore_case: true
    names_per_account: 2 # the name and the e-mail address
  # By address alone, and forgiving, so that one revoked key locks no office.
  keys:
    preset: layered
    signals: off # a program cannot solve a challenge, and a key has no name
    forgive_repeats: true
    ip_prefix_v6: 64
    subnet_prefix_v6: 48
    rules: {user_ip: off}

# The REST API takes a session only with a nonce, so the profile page says who has signed in.
# It has the address too, but that is not read: the REST API lets any user set an
# unused one, and WordPress sends no mail to check it.
identify:
  get: /wp-admin/profile.php
  account: "html:#your-profile input#user_login @value"
  id: "html:#your-profile input[name=checkuser_id] @value"

logins:
  # The other forms on this path have no pwd.
  - match: POST /{dirs...}/wp-login.php
    when: {"form:pwd": .}
    page: own
    user: form:log
    # What names and e-mail addresses can have, and the letters from which WordPress
    # only removes the accent. It also strips <tags>, %41 and &amp; from a name, turns
    # æ into ae, and in some languages ä, å, ö and ü into two letters.
    names: &names '[\w\s.@!#$&''*+/=?^`{|}~\-À-ÃÇ-ÏÑ-ÕÙ-ÛÝà-ãç-ïñ-õù-ûýÿ-ďĒ-ĥĨ-ķĹ-ľŃ-ňŌ-őŔ-ťŨ-žƠơƯưȘ-țẠ-ỹ]+'
    secret: form:pwd
    # A path such as /index.php/wp-login.php leads to other code, which gives a fresh
    # cookie to whoever changes their own password. That takes a session, which is
    # dropped, or the REST API, whose answer is not HTML.
    drop_cookies: ["wordpress_*", "!wordpress_test_cookie"]
    success: {status: [200, 302], cookie: "wordpress_logged_in_*", header: {Content-Type: "text/html*"}}
    drill: {request: POST /wp-login.php}

  # XML-RPC has the name and the password in one of three places, by the method.
  - &xmlrpc
    match: POST /{dirs...}/xmlrpc.php
    when: {"xmlrpc:method": &first '^wp\.getUsersBlogs$'}
    user: xmlrpc:1
    names: *names
    secret: xmlrpc:2
    # A wrong password is always the fault 403. These others come after a right one.
    pending:
      body: ["faultCode</name>\n          <value><int>401<", "faultCode</name>\n          <value><int>404<",
        "faultCode</name>\n          <value><int>409<", "faultCode</name>\n          <value><int>500<"]
    success: {status: [200], header: {Content-Type: "text/xml*"}, body: "<methodResponse>\n  <params>"}
    drill: {request: POST /xmlrpc.php, fields: {method: wp.getUsersBlogs}}

  - <<: *xmlrpc
    when:
      "xmlrpc:method": &second "^(\
        wp\\.(new|edit|delete|get)(Post|Term|Comment)|wp\\.(new|delete)(Page|Category)|wp\\.(upload|delete)File|\
        wp\\.get(Posts|Terms|Taxonomy|Taxonomies|Users?|Profile|Pages|PageList|Authors|Categories|Tags|Options)|\
        wp\\.get(Comments|CommentCount|(Post|Page|Comment)StatusList|PageTemplates|MediaItem|MediaLibrary)|\
        wp\\.(getPostFormats|getPostTypes?|getRevisions|restoreRevision|editProfile|suggestCategories|setOptions)|\
        blogger\\.(getUserInfo|getUsersBlogs)|\
        metaWeblog\\.((new|edit|get)Post|getRecentPosts|getCategories|newMediaObject|getUsersBlogs)|\
        mt\\.(getCategoryList|getRecentPostTitles|[gs]etPostCategories|publishPost))$"
    user: xmlrpc:2
    secret: xmlrpc:3
    drill: {request: POST /xmlrpc.php, fields: {method: wp.getProfile}}

  - <<: *xmlrpc
    when: {"xmlrpc:method": &third '^(wp\.(get|edit)Page|blogger\.((new|edit|delete|get)Post|getRecentPosts)|metaWeblog\.deletePost)$'}
    user: xmlrpc:3
    secret: xmlrpc:4
    drill: {request: POST /xmlrpc.php, fields: {method: blogger.getRecentPosts}}

  # A key to WooCommerce's API, which the route in verify below would not know.
  - match: "* /"
    when: {basic: '^cs_[0-9a-f]{40}$'}
    guard: keys
    secret: basic
    neutral: {status: [400, 403, 404]}
    success: {status: [200, 201, 204]}
    drill: {skip: "it takes a key, not a password"}

  # Application passwords. A public route answers 200 to a wrong one.
  - match: "* /"
    user: basic
    names: *names
    verify: {get: "/?rest_route=/wp/v2/users/me&context=edit", user: [json:username, json:email]}
    identify: {account: json:username, id: json:id}
    drill: {skip: "it takes an application password, not the account's"}

closed:
  - name: xmlrpc-plugins
    match: POST /{dirs...}/xmlrpc.php
    when:
      "xmlrpc:method":
        not: [*first, *second, *third, '^(pingback\.(ping|extensions\.getPingbacks)|system\.(listMethods|getCapabilities)|demo\.(sayHello|addTwoNumbers)|mt\.(supportedMethods|supportedTextFilters|getTrackbackPings))$']
    message: XML-RPC takes only plain, single calls, and those of a plugin's methods are closed, because guesses in them cannot be counted.
    drill: {request: POST /xmlrpc.php}

  # A multisite network reads the name from the first parameter, and a single site from the second.
  - name: xmlrpc-blogger-sites
    match: POST /{dirs...}/xmlrpc.php
    when: {"xmlrpc:method": '^(blogger|metaWeblog)\.getUsersBlogs$'}
    message: This XML-RPC call is closed, because guesses in it cannot be counted on a multisite network.
    drill: {request: POST /xmlrpc.php}

  # WordPress tries a name first as a name and then as an e-mail address. Whoever
  # registered another's address as a name would be trusted to guess under it.
  - name: address-as-name
    match: POST /{dirs...}/wp-login.php
    when: {"form:user_email": ., "form:user_login": "@"}
    message: A new user's name cannot have an @. Go back and choose another.
    drill: {request: POST /wp-login.php}

# For breach, if that is set.
new_passwords:
  - match:
      - POST /{dirs...}/wp-login.php
      - POST /{dirs...}/wp-admin/profile.php
      - POST /{dirs...}/wp-admin/user-edit.php
      - POST /{dirs...}/wp-admin/user-new.php
    password: form:pass1
