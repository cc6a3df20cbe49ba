<?php
// Creates the tests' accounts. Its arguments are their password, Mara's bot
// password, and the secret of Ida's one-time codes.

use MediaWiki\Extension\OATHAuth\Key\TOTPKey;
use MediaWiki\MediaWikiServices;

require_once getcwd() . '/maintenance/Maintenance.php';

class CreateAccounts extends Maintenance {
	public function execute() {
		$services = MediaWikiServices::getInstance();
		$hash = static fn ( $password ) => $services->getPasswordFactory()->newFromPlaintext( $password );

		foreach ( [ 'Mara', 'Eve', 'Ida', 'Józef Nowak', 'Kofi' ] as $name ) {
			$user = User::createNew( $name, [
				'email' => strtolower( strtok( $name, ' ' ) ) . '@example.com',
				'email_authenticated' => wfTimestampNow(),
			] );
			$password = $hash( $this->getArg( 0 ) )->toString();
			$this->getDB( DB_PRIMARY )->update( 'user', [ 'user_password' => $password ], [ 'user_id' => $user->getId() ] );
		}

		BotPassword::newUnsaved( [ 'username' => 'Mara', 'appId' => 'my_bot', 'grants' => [ 'basic' ] ] )
			->save( 'insert', $hash( $this->getArg( 1 ) ) );

		$repository = $services->getService( 'OATHUserRepository' );
		$ida = $repository->findByUser( User::newFromName( 'Ida' ) );
		$ida->setModule( $services->getService( 'OATHAuth' )->getModuleByKey( 'totp' ) );
		$ida->setKeys( [ new TOTPKey( $this->getArg( 2 ), [] ) ] );
		$repository->persist( $ida, '127.0.0.1' );
	}
}

$maintClass = CreateAccounts::class;
require_once RUN_MAINTENANCE_IF_MAIN;
