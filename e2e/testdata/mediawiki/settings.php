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

// Changing an e-mail address always asks for the password first.
$wgReauthenticateTime['ChangeEmail'] = 0;

// MediaWiki runs this just before it compares a password with an account's.
$wgHooks['isValidPassword'][] = static function ( $password, &$result, $user ) use ( $IP ) {
	static $noted = false; // it runs twice in one login
	if ( !$noted ) {
		$noted = file_put_contents( "$IP/../checked", $user->getName() . "\n", FILE_APPEND );
	}
};
