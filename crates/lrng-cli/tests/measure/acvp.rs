//! The protocol. The DRBGs' answers are checked in `nist`.

use lrng_core::HashKind;
use lrng_core::drng::HashDrbg;
use serde_json::{Value, json};

use crate::Desk;

fn prompt(algorithm: &str, groups: &[Value]) -> Value {
    json!({"vsId": 7, "algorithm": algorithm, "revision": "1.0", "testGroups": groups})
}

fn hashes() -> Value {
    json!({"tgId": 1, "testType": "AFT", "tests": [
        {"tcId": 1, "msg": "616263", "len": 24},
        {"tcId": 2, "msg": "00", "len": 0},
    ]})
}

fn drbg(mode: &str) -> Value {
    let step = |purpose, entropy: &str| json!({"intendedUse": purpose, "additionalInput": "aB", "entropyInput": entropy});
    json!({
        "tgId": 1, "testType": "AFT", "mode": mode, "derFunc": true, "reSeed": true,
        "predResistance": false, "returnedBitsLen": 256,
        "tests": [{
            "tcId": 4, "entropyInput": "01".repeat(32), "nonce": "02".repeat(16),
            "persoString": "03",
            "otherInput": [step("reSeed", &"04".repeat(32)), step("generate", ""), step("generate", "")],
        }],
    })
}

fn desk(prompt: &Value) -> Desk {
    Desk::with("p", prompt.to_string())
}

#[test]
fn hashes_are_answered_in_the_prompts_own_wrapping() {
    let bare = prompt("SHA2-256", &[hashes()]);
    let tests = json!([
        {"tcId": 1, "md": "BA7816BF8F01CFEA414140DE5DAE2223B00361A396177A9CB410FF61F20015AD"},
        {"tcId": 2, "md": "E3B0C44298FC1C149AFBF4C8996FB92427AE41E4649B934CA495991B7852B855"},
    ]);
    let response = prompt("SHA2-256", &[json!({"tgId": 1, "tests": tests})]);
    assert_eq!(desk(&bare).expect("acvp p", 0).json(), response);

    let wrapped = format!("\u{feff}{:#}", json!([{"acvVersion": "1.0"}, bare]));
    let run = Desk::with("p", wrapped.replace('\n', "\r\n")).expect("acvp p", 0);
    assert_eq!(run.json(), json!([{"acvVersion": "1.0"}, response]));

    let run = desk(&prompt("SHA2-512", &[hashes()])).expect("acvp p", 0);
    assert!(run.out.contains("\"DDAF35A193617ABACC417349AE204131"));
}

#[test]
fn a_drbgs_answer_is_its_last_output() {
    let mut out = [0; 32];
    let mut expected = HashDrbg::new(HashKind::Sha512);
    expected.instantiate(&[1; 32], &[2; 16], &[3]).unwrap();
    expected.reseed(&[4; 32], &[0xab]).unwrap();
    expected.generate(&mut out, &[0xab]).unwrap();
    expected.generate(&mut out, &[0xab]).unwrap();
    let run = desk(&prompt("hashDRBG", &[drbg("SHA2-512")])).expect("acvp p", 0);
    assert_eq!(
        run.json()["testGroups"][0]["tests"],
        json!([{"tcId": 4, "returnedBits": base16ct::upper::encode_string(&out)}])
    );
}

#[test]
fn what_is_lacking_is_named_and_the_rest_is_answered() {
    for (field, value, named) in [
        ("mode", json!("TDES"), "mode \"TDES\""),
        ("testType", json!("MCT"), "test type \"MCT\""),
        ("counterFieldLen", json!(32), "counterFieldLen 32"),
        ("returnedBitsLen", json!(12), "returnedBitsLen 12"),
        ("returnedBitsLen", json!(1 << 20), "returnedBitsLen 1048576"),
    ] {
        let (mut lacking, mut whole) = (drbg("AES-256"), drbg("AES-256"));
        (lacking["tgId"], lacking[field]) = (json!(2), value);
        whole["counterFieldLen"] = json!(128);
        desk(&prompt("ctrDRBG", &[lacking.clone()])).refuses("acvp p", named);

        let run = desk(&prompt("ctrDRBG", &[lacking, whole])).expect("acvp p", 1);
        assert!(
            run.err.contains(&format!("test group 2: {named}")),
            "{run:?}"
        );
        let groups = &run.json()["testGroups"];
        assert!(groups[0]["tgId"] == 1 && groups[1].is_null());
    }
    desk(&prompt("hmacDRBG", &[drbg("SHA-1")])).refuses("acvp p", "mode \"SHA-1\"");
    desk(&prompt("SHA3-256", &[hashes()])).refuses("acvp p", "algorithm \"SHA3-256\"");
    let mut bits = hashes();
    bits["tests"][0]["len"] = json!(23);
    desk(&prompt("SHA2-256", &[bits])).refuses("acvp p", "a message of 23 bits");
}

#[test]
fn a_malformed_prompt_is_refused_by_its_place() {
    for (pointer, value, cause) in [
        (
            "/nonce",
            json!("0g"),
            "test case 4: nonce is not whole bytes",
        ),
        ("/entropyInput", json!("01"), "of 8, 128 and 8 bits"),
        ("/otherInput", json!([]), "no generate step"),
        (
            "/otherInput/0/intendedUse",
            json!("x"),
            "intendedUse is \"x\"",
        ),
        ("/tcId", json!(null), "entry 1 of tests has no numeric tcId"),
    ] {
        let mut group = drbg("SHA2-256");
        *group["tests"][0].pointer_mut(pointer).unwrap() = value;
        desk(&prompt("hmacDRBG", &[group])).refuses("acvp p", cause);
    }
    let mut cut = hashes();
    cut["tests"][0]["len"] = json!(32);
    desk(&prompt("SHA2-256", &[cut])).refuses("acvp p", "len is 32, but msg has 24 bits");
    desk(&prompt("SHA2-256", &[])).refuses("acvp p", "no test groups");
    desk(&json!({"vsId": 1})).refuses("acvp p", "missing field `algorithm`");
    Desk::with("p", "").refuses("acvp p", "p is empty");
    Desk::with("p", "COUNT = 0").refuses("acvp p", "p is not JSON");
    Desk::new().refuses("acvp /dev/zero", "over the limit");
}

#[test]
fn a_small_prompt_cannot_ask_for_endless_output() {
    let mut group = drbg("AES-256");
    group["returnedBitsLen"] = json!(1 << 19);
    group["tests"][0]["otherInput"] = vec![json!({"intendedUse": "generate"}); 1025].into();
    desk(&prompt("ctrDRBG", &[group])).refuses("acvp p", "64 MiB of output");
}

#[test]
fn acvptools_files_keep_their_header_and_a_response_for_each_set() {
    let header = json!({"url": "/acvp/v1/testSessions/1", "vectorSetUrls": ["a", "b", "c"]});
    let sets = ["SHA2-256", "SHA3-256", "SHA2-512"].map(|name| prompt(name, &[hashes()]));
    let run = desk(&json!([header, sets[0], sets[1], sets[2]])).expect("acvp p", 1);
    assert!(run.err.contains("algorithm \"SHA3-256\""), "{run:?}");
    let alone = |set| desk(set).expect("acvp p", 0).json();
    let (first, last) = (alone(&sets[0]), alone(&sets[2]));
    assert_eq!(
        run.json(),
        json!([header, first, prompt("SHA3-256", &[]), last])
    );
    assert_eq!(alone(&json!([sets[0], sets[2]])), json!([first, last]));
    desk(&json!([header])).refuses("acvp p", "no vector set");
}

fn large(bits: u64) -> Value {
    let message = json!({"content": "616263", "contentLength": 24, "fullLength": bits, "expansionTechnique": "repeating"});
    json!({"tgId": 3, "testType": "LDT", "tests": [{"tcId": 3, "largeMsg": message}]})
}

/// The digests are from Python's hashlib, with the loops as the specification writes them.
#[test]
fn monte_carlo_and_large_data_tests_are_answered() {
    for (algorithm, len, expected) in [
        (
            "SHA2-256",
            32,
            ["60F9616E362FCB4D", "891C52568F416712", "087FBA11874BF4FA"],
        ),
        (
            "SHA2-512",
            64,
            ["9A2562502D925C6F", "763B2BE228C6A280", "A30BAC3DF2FEB760"],
        ),
    ] {
        let chain = |version: &str, len: usize| {
            let test = json!({"tcId": 1, "msg": "5a".repeat(len), "len": 8 * len});
            json!({"tgId": 1, "testType": "MCT", "mctVersion": version, "tests": [test]})
        };
        let groups = [
            chain("standard", len),
            chain("alternate", 150),
            large(8 * 2_500_001),
        ];
        let json = desk(&prompt(algorithm, &groups)).expect("acvp p", 0).json();
        let test = |group: usize| &json["testGroups"][group]["tests"][0];
        let last = |group| &test(group)["resultsArray"][99];
        let digests = [last(0), last(1), test(2)].map(|it| &it["md"].as_str().unwrap()[..16]);
        assert_eq!(digests, expected);
        assert!(test(0)["resultsArray"][100].is_null());
    }
    desk(&prompt("SHA2-256", &[large(1 << 36), large(1 << 60)]))
        .refuses("acvp p", "64 GiB of hashing");
}

/// The seeds and the second digests of NIST's `SHA256Monte.rsp` and `SHA512Monte.rsp` (CAVS 11.1).
#[test]
fn the_monte_carlo_test_gives_nists_digests() {
    for (algorithm, seed, expected) in [
        (
            "SHA2-256",
            "6d1e72ad03ddeb5de891e572e2396f8da015d899ef0e79503152d6010a3fe691",
            "2E78F8C8772EA7C9331D41ED3F9CDF27",
        ),
        (
            "SHA2-512",
            "5c337de5caf35d18ed90b5cddfce001ca1b8ee8602f367e7c24ccca6f893802f\
             b1aca7a3dae32dcd60800a59959bc540d63237876b799229ae71a2526fbc52cd",
            "EF219B37C24AE507A2B2B26D1ADD51B3",
        ),
    ] {
        let test = json!({"tcId": 1, "msg": seed, "len": 4 * seed.len()});
        let group = json!({"tgId": 1, "testType": "MCT", "tests": [test]});
        let run = desk(&prompt(algorithm, &[group])).expect("acvp p", 0);
        let digest = &run.json()["testGroups"][0]["tests"][0]["resultsArray"][1]["md"];
        assert_eq!(&digest.as_str().unwrap()[..32], expected);
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_prompt_of_small_pieces_takes_little_memory() {
    let set =
        |groups: &str| format!(r#"{{"vsId":1,"algorithm":"SHA2-512","testGroups":[{groups}]}}"#);
    let tests = r#"{"tcId":1,"msg":"","len":0},"#.repeat(300_000);
    for (text, cause) in [
        (
            format!("[{}0]", r#"{"a":0},"#.repeat(1_000_000)),
            "not an ACVP prompt",
        ),
        (
            set(&format!(
                r#"{{"tgId":1,"testType":"AFT","tests":[{tests}{{}}]}}"#
            )),
            "64 MiB of output",
        ),
        ("[".repeat(1_000_000), "levels deep"),
        (
            format!(r#"{{"vsId":"{}"}}"#, "\x7f".repeat(2_000_000)),
            "a string is over",
        ),
    ] {
        let desk = Desk::with("p", text);
        let mut shell = std::process::Command::new("sh");
        shell.args([
            "-c",
            "ulimit -d 262144; exec \"$0\" acvp p",
            env!("CARGO_BIN_EXE_lrng"),
        ]);
        let output = shell.current_dir(&desk.0).output().unwrap();
        assert_eq!(output.status.code(), Some(2));
        assert!(
            String::from_utf8_lossy(&output.stderr).contains(cause),
            "{output:?}"
        );
    }
}
