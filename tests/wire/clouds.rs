//! Azure, Bedrock and Vertex, each at its real address behind a proxy that stands in for it.

use aws_lc_rs::{digest, hmac};
use base64::{Engine, engine::general_purpose::STANDARD};

use crate::support::{apis::*, *};

fn cloud() -> Site {
    Site::serve(|request| match &request.target {
        target if target.ends_with("/token") => Reply::json(
            200,
            json!({ "access_token": "issued-7731", "expires_in": 3600, "token_type": "Bearer" }),
        ),
        target if target.ends_with("/responses") => response_text("fine"),
        target if target.ends_with("/messages") || target.ends_with("RawPredict") => {
            message_text("fine")
        }
        target if target.contains("GenerateContent") => candidate_text("fine"),
        _ => Reply::status(404, "", &[]),
    })
}

/// The model's request.
#[track_caller]
fn run(site: &Site, world: &World, variables: &[(&str, &str)], model: &str) -> Request {
    let finished = site.ctl(world, variables, &["run", "--model", model, "go"]);
    assert_eq!(finished.stdout, "fine\n", "{finished:?}");
    site.requests("").pop().unwrap()
}

#[test]
fn azure_takes_a_key_a_service_principal_or_the_clis_login() {
    let site = cloud();
    let world = World::without_models().program("az", r#"echo '{"accessToken": "of-cli-7731"}'"#);
    let endpoint = ("AZURE_OPENAI_ENDPOINT", "https://shop.openai.azure.com/");
    let keyed = run(&site, &world, &[endpoint, ("AZURE_OPENAI_API_KEY", "key-1")], "azure/mine");
    assert_eq!(keyed.address(), "shop.openai.azure.com/openai/v1/responses");
    assert_eq!([keyed.header("api-key"), keyed.header("authorization")], ["key-1", ""]);
    assert_eq!(keyed.json()["model"], "mine");

    let principal = [
        endpoint,
        ("AZURE_TENANT_ID", "t"),
        ("AZURE_CLIENT_ID", "c"),
        ("AZURE_CLIENT_SECRET", "s"),
    ];
    assert_eq!(
        run(&site, &world, &principal, "azure/gpt-5.5").header("authorization"),
        "Bearer issued-7731"
    );
    let form = site.requests("login.microsoftonline.com/t/oauth2/v2.0/token")[0].form();
    assert_eq!([&form["grant_type"], &form["client_secret"]], ["client_credentials", "s"]);

    let by_cli = run(&site, &world, &[("AZURE_OPENAI_RESOURCE_NAME", "shop")], "azure/gpt-5.5");
    assert_eq!(
        (by_cli.address(), by_cli.header("authorization")),
        (keyed.address(), "Bearer of-cli-7731")
    );
}

/// Signature Version 4, worked out from the request as it arrived.
fn signature(request: &Request, signed_headers: &str, scope: &str, secret: &str) -> String {
    let hex = |bytes: &[u8]| bytes.iter().map(|byte| format!("{byte:02x}")).collect::<String>();
    let hash = |text: &str| hex(digest::digest(&digest::SHA256, text.as_bytes()).as_ref());
    let sign = |key: Vec<u8>, text: &str| {
        hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, &key), text.as_bytes()).as_ref().to_vec()
    };
    let headers: String = signed_headers
        .split(';')
        .map(|name| format!("{name}:{}\n", request.header(name)))
        .collect();
    let canonical =
        format!("POST\n{}\n\n{headers}\n{signed_headers}\n{}", request.target, hash(&request.body));
    let text = format!(
        "AWS4-HMAC-SHA256\n{}\n{scope}\n{}",
        request.header("x-amz-date"),
        hash(&canonical)
    );
    hex(&sign(scope.split('/').fold(format!("AWS4{secret}").into(), sign), &text))
}

#[test]
fn bedrock_takes_a_bearer_token_or_a_profiles_signature() {
    let site = cloud();
    let world = World::without_models();
    let variables = [("AWS_BEARER_TOKEN_BEDROCK", "key-1"), ("AWS_REGION", "eu-west-1")];
    let keyed = run(&site, &world, &variables, "amazon-bedrock/openai.gpt-5.5");
    assert_eq!(keyed.address(), "bedrock-mantle.eu-west-1.api.aws/openai/v1/responses");
    assert_eq!(keyed.header("authorization"), "Bearer key-1");

    write(world.root.join(".aws/config"), "[profile work]\nregion = eu-west-1\n");
    let keys = "[work]\naws_access_key_id = ID\naws_secret_access_key = secret-1\naws_session_token = session-1\n";
    write(world.root.join(".aws/credentials"), keys);
    let signed = run(&site, &world, &[("AWS_PROFILE", "work")], "amazon-bedrock/sonnet");
    assert_eq!(signed.address(), "bedrock-mantle.eu-west-1.api.aws/anthropic/v1/messages");
    assert_eq!(
        (signed.header("x-amz-security-token"), &signed.json()["model"]),
        ("session-1", &json!("anthropic.claude-sonnet-5-5"))
    );
    let field = |name: &str| {
        signed.header("authorization").split(name).nth(1).unwrap().split(',').next().unwrap()
    };
    let scope = field("Credential=ID/");
    assert!(scope.ends_with("/eu-west-1/bedrock-mantle/aws4_request"), "{scope}");
    assert_eq!(field("Signature="), signature(&signed, field("SignedHeaders="), scope, "secret-1"));
}

#[test]
fn vertex_takes_a_users_login_or_a_service_account_for_gemini_and_for_claude() {
    let site = cloud();
    let world = World::without_models();
    let user = json!({ "type": "authorized_user", "client_id": "c", "client_secret": "s", "refresh_token": "r" });
    write(world.root.join(".config/gcloud/application_default_credentials.json"), user.to_string());
    let gemini =
        run(&site, &world, &[("GOOGLE_CLOUD_PROJECT", "shop")], "google-vertex/gemini-3.8-flash");
    assert_eq!(
        gemini.address(),
        "aiplatform.googleapis.com/v1/projects/shop/locations/global/publishers/google/models/gemini-3.8-flash:streamGenerateContent?alt=sse"
    );
    assert_eq!(gemini.header("authorization"), "Bearer issued-7731");

    let key = aws_lc_rs::rsa::KeyPair::generate(aws_lc_rs::rsa::KeySize::Rsa2048).unwrap();
    let der = STANDARD.encode(aws_lc_rs::encoding::AsDer::as_der(&key).unwrap().as_ref());
    let pem = format!("-----BEGIN PRIVATE KEY-----\n{der}\n-----END PRIVATE KEY-----\n");
    let path = world.root.join("account.json");
    write(
        path.clone(),
        json!({ "type": "service_account", "client_email": "a@shop", "private_key": pem })
            .to_string(),
    );
    let variables = [
        ("GOOGLE_APPLICATION_CREDENTIALS", path.to_str().unwrap()),
        ("ANTHROPIC_VERTEX_PROJECT_ID", "shop"),
        ("CLOUD_ML_REGION", "us-east5"),
    ];
    let claude = run(&site, &world, &variables, "google-vertex/claude-haiku-4-5@20251001");
    assert_eq!(
        claude.address(),
        "us-east5-aiplatform.googleapis.com/v1/projects/shop/locations/us-east5/publishers/anthropic/models/claude-haiku-4-5@20251001:streamRawPredict"
    );
    let body = claude.json();
    assert_eq!(
        [&body["anthropic_version"], &body["model"], &body["max_tokens"]],
        [&json!("vertex-2023-10-16"), &Value::Null, &json!(64000)]
    );
    assert_eq!(
        [claude.header("authorization"), claude.header("anthropic-version")],
        ["Bearer issued-7731", ""]
    );
    assert!(site.requests("oauth2.googleapis.com/token")[1].form().contains_key("assertion"));
}

#[test]
fn a_cloud_is_used_only_by_name_and_says_what_it_lacks() {
    let site = cloud();
    let world = World::without_models();
    let account = [
        ("AWS_REGION", "eu-west-1"),
        ("AWS_ACCESS_KEY_ID", "ID"),
        ("AWS_SECRET_ACCESS_KEY", "s"),
        ("GOOGLE_CLOUD_PROJECT", "shop"),
    ];
    assert_has(&site.ctl(&world, &account, &["run", "go"]).stderr, &["no model is configured"]);
    assert_has(
        &site.ctl(&world, &account, &["run", "--model", "claude-opus-5-5", "go"]).stderr,
        &["ANTHROPIC_API_KEY"],
    );
    assert_eq!(site.requests("").len(), 0);

    let cases = [
        (("AWS_REGION", "x.example/"), "amazon-bedrock/sonnet", "it needs AWS_REGION"),
        (("AWS_REGION", "eu-west-1"), "amazon-bedrock/sonnet", "aws sso login"),
        (
            ("GOOGLE_CLOUD_PROJECT", "shop"),
            "google-vertex/gemini",
            "gcloud auth application-default login",
        ),
        (("AZURE_OPENAI_API_KEY", "key-1"), "azure/mine", "it needs AZURE_OPENAI_ENDPOINT"),
    ];
    for (variable, model, advice) in cases {
        assert_has(
            &site.ctl(&world, &[variable], &["run", "--model", model, "go"]).stderr,
            &[advice],
        );
    }
}
