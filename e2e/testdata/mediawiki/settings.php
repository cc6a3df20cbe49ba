<?php
// What the tests add to the settings that the installer writes.

$wgScriptPath = $wgResourceBasePath = (string)getenv( 'APP_PATH' );
$wgServer = 'http://' . ( $_SERVER['HTTP_HOST'] ?? '127.0.0.1' );
$wgCdnServersNoPurge = [ '127.0.0.1' ];
$wgPingback = false;
$wgEnableUploads = true;
$wgFileExtensions[] = 'pdf';
$wgVerifyMimeType = false;
$wgCacheDirectory = "$IP/../cache";
$wgJobRunRate = 0;
$wgPasswordSender = 'wiki@example.com';

// A cheap hash, and none of MediaWiki's own throttles.
$wgPasswordConfig['pbkdf2']['cost'] = '10';
$wgPasswordAttemptThrottle = [];
$wgPasswordReminderResendTime = 0;
$wgRateLimits = [ 'badoath' => [ 'user' => [ 10000, 1 ], 'user-global' => [ 10000, 1 ] ] ];

// Linking accounts asks for the password again, from the second after a login. No test
// can rely on getting past that, so this must not be an operation that one carries out.
$wgReauthenticateTime['LinkAccounts'] = 0;

// MediaWiki runs this just before it compares a password with an account's.
$wgHooks['isValidPassword'][] = static function ( $password, &$result, $user ) use ( $IP ) {
	static $noted = false; // it runs twice in one login
	if ( !$noted ) {
		$noted = file_put_contents( "$IP/../checked", $user->getName() . "\n", FILE_APPEND );
	}
};
