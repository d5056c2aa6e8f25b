//! Tests of the encryption of secrets.

use crate::{secrets::SecretCipher, tests::support::build_app_id};

#[test]
fn a_secret_is_bound_to_its_key_tenant_and_setting() {
    let cipher = SecretCipher::from_key_text(&"k".repeat(32)).unwrap();
    let other_cipher = SecretCipher::from_key_text(&"o".repeat(32)).unwrap();
    let app = build_app_id("a", "notes", "upload");
    let other_tenant_app = build_app_id("b", "notes", "upload");

    let encrypted = cipher.encrypt_secret(&app, "token", "value").unwrap();
    let decrypted = cipher.decrypt_secret(&app, "token", &encrypted).unwrap();
    assert_eq!(decrypted.expose_secret(), "value");
    assert!(
        other_cipher
            .decrypt_secret(&app, "token", &encrypted)
            .is_err()
    );
    assert!(cipher.decrypt_secret(&app, "other", &encrypted).is_err());
    assert!(
        cipher
            .decrypt_secret(&other_tenant_app, "token", &encrypted)
            .is_err()
    );
}
