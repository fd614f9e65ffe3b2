//! OpenID Connect's ID token, which says whose login it is.

use agentd_protocol::now_ms;
use aws_lc_rs::signature::{RSA_PKCS1_2048_8192_SHA256, RsaPublicKeyComponents};
use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use serde_json::Value;

/// Allows for a clock that is ahead.
const LEEWAY_SECONDS: u64 = 300;

pub(crate) struct Expected<'a> {
    pub issuer: &'a str,
    pub audience: &'a str,
    pub nonce: &'a str,
}

/// Its claims, if it is signed by one of the issuer's `keys` and meant for this login.
pub(crate) fn verified(token: &str, keys: &Value, expected: &Expected) -> Option<Value> {
    let decode = |text: &str| URL_SAFE_NO_PAD.decode(text).ok();
    let (signed, signature) = token.rsplit_once('.')?;
    let signature = decode(signature)?;
    let has_signed = |key: &Value| {
        let [n, e] = ["n", "e"].map(|part| decode(key[part].as_str()?));
        let key = RsaPublicKeyComponents { n: n?, e: e? };
        key.verify(&RSA_PKCS1_2048_8192_SHA256, signed.as_bytes(), &signature).ok()
    };
    keys["keys"].as_array()?.iter().find_map(has_signed)?;

    let claims: Value = serde_json::from_slice(&decode(signed.split_once('.')?.1)?).ok()?;
    let audience = &claims["aud"];
    let audiences = audience.as_array().map_or(std::slice::from_ref(audience), Vec::as_slice);
    let holds = claims["iss"].as_str()?.trim_end_matches('/') == expected.issuer
        && audiences.iter().any(|audience| audience == expected.audience)
        && claims["nonce"] == expected.nonce
        && claims["exp"].as_u64()?.saturating_add(LEEWAY_SECONDS) > now_ms() / 1000;
    holds.then_some(claims)
}
