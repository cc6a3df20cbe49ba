package authlog

// An export is one program's way of writing logins or requests as CSV or JSON.
type export struct {
	name   string
	fields Fields
}

// exports are tried in this order. Names are compared by their letters and digits alone, so
// Okta's actor.alternateId in JSON is also its actor.alternate_id in CSV.
var exports = []export{
	// The portal's CSV. A Failure with another code, such as that of a policy, had the right
	// password or none, and an Interrupted sign-in goes on in a later row.
	{"entra", Fields{
		"time": "Date (UTC)", "user": "Username", "address": "IP address", "outcome": "Status+Sign-in error code",
		"success": "Success+*", "failure": "Failure,Failure+50126,Failure+50053,Failure+50056", "unknown_user": "Failure+50034",
	}},
	// The portal's JSON and Graph, a diagnostic setting's records, and Log Analytics.
	{"entra", Fields{
		"time":    "createdDateTime|properties.createdDateTime|TimeGenerated|TimeGenerated [UTC]",
		"user":    "userPrincipalName|properties.userPrincipalName",
		"address": "ipAddress|properties.ipAddress",
		"outcome": "status.errorCode|properties.status.errorCode|ResultType",
		"success": "0", "failure": "50126,50053,50056", "unknown_user": "50034",
	}},
	// Other errors, such as expired_code, are not about a password.
	{"keycloak", Fields{
		"time": "time", "user": "details.username|username|userId", "address": "ipAddress", "outcome": "type+error",
		"success":      "LOGIN",
		"failure":      "LOGIN_ERROR,LOGIN_ERROR+invalid_user_credentials,LOGIN_ERROR+user_temporarily_disabled,LOGIN_ERROR+user_disabled",
		"unknown_user": "LOGIN_ERROR+user_not_found",
	}},
	// A log stream puts each event under data.
	{"auth0", Fields{
		"time": "date|data.date", "user": "user_name|data.user_name", "address": "ip|data.ip", "outcome": "type|data.type",
		"success": "s,sepft", "failure": "f,fp,fepft,fcoa", "unknown_user": "fu",
	}},
	// The Identity Engine logs a wrong password as a factor that has failed.
	{"okta", Fields{
		"time": "published|timestamp", "user": "actor.alternateId", "address": "client.ipAddress",
		"outcome": "eventType+outcome.result+debugContext.debugData.factor",
		"success": "user.session.start+SUCCESS+*",
		"failure": "user.session.start+FAILURE+*,user.authentication.auth_via_mfa+FAILURE+PASSWORD_AS_FACTOR",
	}},
	{"caddy", Fields{
		"time": "ts", "user": "user_id", "address": "request.client_ip|request.remote_ip|request.remote_addr", "headers": "request.headers.",
		"method": "request.method", "host": "request.host", "target": "request.uri", "status": "status",
	}},
	{"traefik", Fields{
		"time": "StartUTC|StartLocal|time", "user": "ClientUsername", "address": "ClientHost|ClientAddr", "headers": "request_",
		"method": "RequestMethod", "host": "RequestHost", "target": "RequestPath", "status": "DownstreamStatus",
	}},
	// nginx has no JSON of its own, but people name the members after its variables.
	{"nginx", Fields{
		"time": "time_iso8601|time_local|msec|timestamp|time", "user": "remote_user", "address": "remote_addr", "headers": "http_",
		"method": "request_method|request", "host": "host|http_host", "target": "request_uri|request", "status": "status",
	}},
}

// usualNames are for any other file.
var usualNames = Fields{
	"time":         "timestamp|datetime|time+date|time (UTC)+date|ts|when|created at|event time|date (UTC)|date",
	"user":         "username|user|account|user id|email|login|name",
	"address":      "ip|ip address|client ip|source ip|src ip|remote ip|remote addr|remote address|client address|address|addr|source",
	"outcome":      "outcome|result|success|event.outcome|status",
	"event":        "event|event type|event name|event.action|action|activity|operation",
	"success":      "success,succeeded,successful,ok,accepted,true,t,yes,y,1",
	"failure":      "failure,failed,fail,denied,rejected,wrong,false,f,no,n,0",
	"unknown_user": "unknown_user,unknown-user,invalid_user,invalid-user",
}
