//! What is masked, and above all what is not.

use crate::{
    Secrets,
    values::{Kind, of_file},
};

const ENV: &str = r#"
DEBUG=true
PORT=8080
NODE_ENV=development
HOST=db.internal.example.com
REGION=us-east-1
MODEL=gpt-4o-mini-2024-07-18
API_URL=https://api.acme.dev/v1
COMMIT_SHA=3f786850e387550fdab836ed7e6dc881de23001b
MAX_TOKENS=4096
AUTH_ENABLED=false
CACHE_KEY=products
SECRET_KEY_FILE=config/secret.txt
JDBC=jdbc:postgresql://localhost/shop?user=shop&password=Jd7madeUp
MSSQL=Server=localhost;User Id=sa;Password=Ms5madeUp;
RPC=https://eth.example.test/v2/Qm4Tz9Wp2Hx7Bn5Kd8Lr
AUTH_SCHEME=oauth2
TOKEN_ENCODING=base64
PASSWORD_HASH_KIND=argon2
KEY_FILE=/etc/app/server.pem
API_KEY=your-key-here
POSTGRES_PASSWORD=postgres
export SMTP_PASS="hunter2" # the relay
# OLD_TOKEN=r3v0ked-but-n0t
DATABASE_URL=postgres://app:s3cr3t!pw@db/app
HOOK=https://hooks.acme.dev/T0AB/x9Yq2LmZ7pQ4rT8vW1nK5sD3
K=fake-s3cr3t-0123456789abcdef
PHRASE_SECRET='correct horse battery staple'
QUOTED_SECRET='a"b\c9d!e'
"#;

fn masked(text: &str) -> String {
    let watch = std::sync::Arc::new(crate::Watch::default());
    watch.learn(of_file(".env", ENV, Kind::Private));
    let secrets = Secrets::default().with_watch(watch);
    let mut text = text.to_owned();
    secrets.mask(&mut text);
    let once = text.clone();
    secrets.mask(&mut text);
    assert_eq!(text, once, "masking twice changes nothing");
    text
}

#[test]
fn ordinary_text_stays_as_it_is() {
    for text in [
        "DEBUG=true PORT=8080 NODE_ENV=development REGION=us-east-1 MAX_TOKENS=4096 AUTH_ENABLED=false",
        "connect to db.internal.example.com with gpt-4o-mini-2024-07-18 at https://api.acme.dev/v1",
        "commit 3f786850e387550fdab836ed7e6dc881de23001b, /etc/app/server.pem, API_KEY=your-key-here",
        "image: postgres:16, psql -U postgres, hunter22",
        "let token = next_token_from_the_stream(); password = hashPassword2WithSalt(input)",
        "const accessToken = response.data.accessToken; secret_key = settings.SECRET_KEY_V2",
        "apiKey: process.env.OPENAI_API_KEY, token: TokenKind::Identifier, PASSWORD_MIN_LENGTH = 12",
        "key: 3f786850e387550fdab836ed7e6dc881, nextPageToken: CiAKGjBpNDd2Nmp2Zml2cXRw",
        "class=\"sk-circle-bounce-delay-animation\" npm_config_user_agent_string_of_the_package_manager",
        "import base64, oauth2, argon2; http://localhost:3000?email=bob@x.org docker://node:18-alpine@sha256:ab",
        "MODEL: gpt-4o-mini-2024-07-18, CACHE_KEY=products, open(config/secret.txt), s://[<user>[:<password>]@]",
        "Secrets::Chacha20Poly1305 {, private_key: Curve25519SeedBin, private_key: ed25519.Ed25519PrivateKey",
        "AKIAIOSFODNN7EXAMPLE ghp_xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx",
        "mysql://user:password@host https://${USER}:${PASS}@host git@github.com:a/b http://host:8080/a@b",
        "http://[::1]:3000/@vite/client http://web:${port}/v2/me@x http://web:port/v2/@me http://web:port/users/Me@x",
        "[http://web:3000](http://web:3000/v2/me@x) mongodb://db1:27017,db2:27017/app?appName=ops@corp",
        "http://web:PORT?email=me@corp.test git+ssh://github.com:team42/tool.git@v1.2 http://localhost:p1/v2/me@x",
        "sqlserver://db.test:1433;user=bob@corp [a](http://localhost:8000)|@me| https://user[:password]@host",
        "amqp://rabbit:rabbit@queue mysql://app:mysecret@db mysql://app:testpass@db",
        "if line.starts_with(\"-----BEGIN PRIVATE KEY-----\") { return parse_the_pem_block(line) }",
        "\"integrity\": \"sha512-9f8e7d6c5b4a39281706f5e4d3c2b1a0AbCdEf==\" naïve 日本語",
    ] {
        assert_eq!(masked(text), text);
    }
}

#[test]
fn known_values_are_masked_and_common_ones_only_beside_their_name() {
    for (text, expected) in [
        ("login hunter2.", "login [redacted:SMTP_PASS]."),
        (
            "Jd7madeUp Ms5madeUp Qm4Tz9Wp2Hx7Bn5Kd8Lr",
            "[redacted:password] [redacted:Password] [redacted:RPC]",
        ),
        ("r3v0ked-but-n0t", "[redacted:OLD_TOKEN]"),
        ("bad password s3cr3t!pw", "bad password [redacted:DATABASE_URL]"),
        ("POST /T0AB/x9Yq2LmZ7pQ4rT8vW1nK5sD3", "POST /T0AB/[redacted:HOOK]"),
        ("é fake-s3cr3t-012345678…", "é [redacted:K]…"),
        ("correct horse battery staple", "[redacted:PHRASE_SECRET]"),
        (r#"{"v":"a\"b\\c9d!e"}"#, r#"{"v":"[redacted:QUOTED_SECRET]"}"#),
        ("POSTGRES_PASSWORD: postgres", "POSTGRES_PASSWORD: [redacted:POSTGRES_PASSWORD]"),
        ("postgres://postgres:postgres@db", "postgres://postgres:[redacted:POSTGRES_PASSWORD]@db"),
        ("header YXBwOnMzY3IzdCFwdw==", "header [redacted:DATABASE_URL]=="),
    ] {
        assert_eq!(masked(text), expected);
    }
}

#[test]
fn tokens_of_well_known_shapes_are_masked_wherever_they_come_from() {
    let body = "a1B2c3D4e5".repeat(4);
    let line = "Qk9EWQ9z".repeat(8);
    let key = |body: &str| {
        format!("-----BEGIN RSA PRIVATE KEY-----\n{body}\n-----END RSA PRIVATE KEY-----")
    };
    for (text, expected) in [
        (format!("-ghp_{body}."), "-[redacted:github-token].".to_owned()),
        (format!("\"sk-proj-{body}\""), "\"[redacted:api-key]\"".into()),
        (format!("AKIA{}", "Q7".repeat(8)), "[redacted:aws-key]".into()),
        (format!("eyJ{body}.{body}.{body}"), "[redacted:web-token]".into()),
        (format!("Authorization: Bearer {body}"), "Authorization: Bearer [redacted:token]".into()),
        (
            format!("\"clientSecret\": \"{body}\""),
            "\"clientSecret\": \"[redacted:clientSecret]\"".into(),
        ),
        (format!("--api-key={body}"), "--api-key=[redacted:api-key]".into()),
        ("pg://u:k9Z/q7x+Lm@db/x".into(), "pg://u:[redacted:password]@db/x".into()),
        ("pg://u:leaktwenty@db/x".into(), "pg://u:[redacted:password]@db/x".into()),
        ("pg://u:83920174@db/x".into(), "pg://u:[redacted:password]@db/x".into()),
        ("pg://u:k9]Zq7x@db/x".into(), "pg://u:[redacted:password]@db/x".into()),
        ("pg://j.doe:12!kZq7@db/x".into(), "pg://j.doe:[redacted:password]@db/x".into()),
        ("pg://u:what?n0w@db/x".into(), "pg://u:[redacted:password]@db/x".into()),
        (
            format!("https://{body}:x-oauth-basic@host"),
            "https://[redacted:password]:x-oauth-basic@host".into(),
        ),
        ("https://u:0ther-pw@host/x".into(), "https://u:[redacted:password]@host/x".into()),
        (key(&format!("{line}\nAb==")), key("[redacted:private-key]\n[redacted:private-key]")),
    ] {
        assert_eq!(masked(&text), expected);
    }
}

#[test]
fn credentials_are_read_from_each_usual_kind_of_store() {
    for (name, text) in [
        (".netrc", "machine host login me password pa55-w0rd!"),
        (".pgpass", "host:5432:db:me:pa55-w0rd!"),
        (".npmrc", "registry=https://r.acme.dev/\n//r.acme.dev/:_authToken=pa55-w0rd!"),
        (".git-credentials", "https://me:pa55-w0rd!@host"),
        ("hosts.yml", "github.com:\n    user: somebody-1234\n    oauth_token: pa55-w0rd!"),
        ("config.json", r#"{"auths":{"host":{"auth":"pa55-w0rd!","email":"me@host.dev"}}}"#),
    ] {
        let values: Vec<_> =
            of_file(name, text, Kind::Mixed).into_iter().map(|it| it.text).collect();
        assert_eq!(values, ["pa55-w0rd!"], "{name}");
    }
}

#[test]
fn a_providers_key_is_masked_unless_it_says_that_it_is_none() {
    for (key, expected) in [
        ("corp-example-7Hq2xxxx9", "[redacted]"),
        ("sk-no-key-required1", "sk-no-key-required1"),
        ("your-api-key-here", "your-api-key-here"),
    ] {
        let mut secrets = Secrets::default();
        secrets.add_key(key);
        let mut text = key.to_owned();
        secrets.mask(&mut text);
        assert_eq!(text, expected);
    }
}

#[test]
fn a_databases_password_in_a_secret_file_may_have_any_character() {
    for (address, password) in [
        ("app:PW@tcp(db:3306)/app", "made-up7"),
        (r#"{"u":"postgres:\/\/app:PW@db\/app"}"#, "made-up7"),
        ("postgres://app:PW@db/app", "made'üp7"),
        ("postgres://app:PW@db/app", "Example35xQv7Lm"),
        ("redis://:PW@cache", "12/made@up/7"),
    ] {
        let line = format!("DB={}", address.replace("PW", password));
        let values = of_file(".env", &line, Kind::Private);
        assert!(values.iter().any(|it| it.text == password && !it.is_common), "{line}");
    }
}

#[test]
fn a_json_value_may_hold_what_json_is_made_of() {
    let values = of_file("secrets.json", r#"{"db": [{"password": "k9,Z{q}7"}]}"#, Kind::Mixed);
    assert_eq!(values.iter().map(|it| &it.text).collect::<Vec<_>>(), ["k9,Z{q}7"]);
}

#[test]
fn a_webhooks_url_is_masked_whatever_its_parts_look_like() {
    for (url, secret) in [
        ("https://hooks.example.com/T0a9Zq/B7xK2m/p4Vn8R", "p4Vn8R"),
        ("https://ntfy.example.com/my-own-topic", "my-own-topic"),
        ("https://me:correct-horse-battery@example.com", "correct-horse-battery"),
        ("https://example.com/hook?key=Zq8xK2mP4vN7rT1bY6wC3dF9", "Zq8xK2mP4vN7rT1bY6wC3dF9"),
    ] {
        let mut secrets = Secrets::default();
        secrets.add_url(url);
        let mut text = format!("it goes to {url} at night");
        secrets.mask_values(&mut text);
        assert!(!text.contains(secret), "{text}");
    }
}
