package credential

import "slices"

// This file answers the opposite question to reading a login: is a request sure
// not to be one? Only then may it reach the login's route uncounted.

// inHeaders reports whether an app might find a source that is not a field.
func (r *Request) inHeaders(src Source) bool {
	switch src.Kind {
	case Session:
		return len(CookieValues(r.http.Header, src.Name)) > 0
	case Basic:
		return r.HasBasic()
	case Header:
		return r.countHeader(src.Name) > 0
	default:
		return false
	}
}

// inQuery reports whether an app might find a field in the query, as many do
// wherever the login's own page puts it.
func (r *Request) inQuery(src Source) bool {
	if r.query == nil {
		r.query = looseForm(r.http.URL.RawQuery)
	}
	return src.isField() && src.Kind != XMLRPC && r.query.has(src.Name)
}

// inBody reports whether an app might find any of the sources in a body of up to [MaxBody] bytes.
func (r *Request) inBody(sources ...Source) (bool, *Error) {
	w, err := r.watcherFor(sources)
	if w == nil {
		return err != nil, err
	}
	body, err := r.Body()
	return err != nil || w.scan(body) || w.end(), err
}

// watcherFor returns nil and no error if there is nothing to watch.
func (r *Request) watcherFor(sources []Source) (watcher, *Error) {
	fields := slices.DeleteFunc(slices.Clone(sources), func(s Source) bool { return !s.isField() })
	if len(fields) == 0 || r.http.ContentLength == 0 {
		return nil, nil
	}
	if slices.ContainsFunc(fields, func(s Source) bool { return s.Kind == XMLRPC }) {
		return nil, errCall // parameters have no names to look for
	}
	t, err := r.contentType()
	if err != nil {
		return nil, err
	}
	return newWatchers(t, fields), nil
}

// mayHold reports whether an app might find any of the sources, anywhere.
func (r *Request) mayHold(sources ...Source) bool {
	if slices.ContainsFunc(sources, r.outsideBody) {
		return true
	}
	found, _ := r.inBody(sources...) // what cannot be read is found
	return found
}

func (r *Request) outsideBody(src Source) bool { return r.inHeaders(src) || r.inQuery(src) }

// A Cutoff is called if a secret's field turns up in a large body that is already
// on its way to the app. It says whether the body ends there, with an error.
type Cutoff func(*Error) (cut bool)

// Exclude reports whether the request is sure not to hold a login's secret, so that
// it may go on even though it cannot be read as a login: an upload, say. A body over
// [MaxBody] is given the benefit of the doubt, and is watched as it streams.
func (r *Request) Exclude(f Fields, cutoff Cutoff) bool { return r.exclude(f.telltales(), cutoff) }

func (r *Request) exclude(sources []Source, cutoff Cutoff) bool {
	if slices.ContainsFunc(sources, r.outsideBody) {
		return false
	}
	found, err := r.inBody(sources...)
	if err != errTooLarge {
		return !found
	}
	w, _ := r.watcherFor(sources) // inBody has got one too
	r.http.Body = &watchedBody{ReadCloser: r.http.Body, watcher: w, cutoff: cutoff}
	return true
}

// Screen checks a request that has a login's path but another method. It must
// not carry the login's secret, since many apps check it whatever the method.
func (r *Request) Screen(f Fields, cutoff Cutoff) *Error {
	if r.OverridesMethod() {
		return errOverride
	}
	sources := f.telltales()
	if f.InBody() {
		sources = append(slices.Clone(sources), Source{Kind: Form, Name: overrideField})
	}
	if !r.exclude(sources, cutoff) {
		return badRequest("Credentials and method overrides are not accepted with this method.")
	}
	return nil
}

// HasOtherSecret reports whether a request that has been read as one login also
// holds a secret of another login's, which the app might check in its place.
func (r *Request) HasOtherSecret(read, other Fields) bool {
	if read.Uses(XMLRPC) && other.Uses(XMLRPC) {
		return false // a call has one method, and that has decided
	}
	isRead := func(s Source) bool { return slices.ContainsFunc(read.Secrets, s.isSameField) }
	return r.mayHold(slices.DeleteFunc(slices.Clone(other.telltales()), isRead)...)
}

// HasOtherUser is HasOtherSecret for the user, whom the app might pair with a
// secret that the two logins share.
func (r *Request) HasOtherUser(read, other Fields) bool {
	if read.User.isSameField(other.User) || !r.mayHold(other.telltales()...) {
		return false
	}
	return !other.User.isField() || r.mayHold(other.User)
}
