//! `lrng acvp`: answers to the prompts of NIST's Automated Cryptographic Validation Protocol.
//!
//! A test group is answered whole or not at all. One that asks for something that the product
//! lacks is named and left out; one that is malformed stops the command before it prints anything.
//!
//! The prompt's text and the answers are all that is kept in memory, and each has a limit.

mod drbg;
mod json;
mod response;
mod sha;

use std::io::{self, BufWriter, Read, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, ensure};
use encoding_rs_io::DecodeReaderBytes;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;
use serde_json::value::RawValue;

use crate::console;
use crate::input;
use response::{Answer, Budget, Case, Element, Group, Set};

/// The most bytes in a prompt.
const MAX_LEN: usize = 64 << 20;

/// A header is held as a tree, which takes far more memory than its text.
const MAX_HEADER_LEN: usize = 256 << 10;

/// Answer a NIST ACVP prompt with this program's DRBGs and hashes
///
/// It answers the functional tests (AFT) of ctrDRBG on AES-256 and of hashDRBG and hmacDRBG on
/// SHA2-256 and SHA2-512, and the functional, Monte Carlo (MCT) and large data (LDT) tests of those
/// two hashes. It also reads the files of BoringSSL's acvptool. The response goes to standard
/// output, in the form of the prompt.
///
/// Exits with 0 if it answered every test group, 1 if it named some that it left out, and 2 if
/// it could answer none or the prompt cannot be used.
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  lrng acvp prompt.json > response.json")]
pub struct Args {
    /// The prompt, as JSON of up to 64 MiB, or - for standard input
    prompt: PathBuf,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", expecting = "an ACVP vector set")]
struct VectorSet<'a> {
    vs_id: u64,
    algorithm: String,
    revision: Option<String>,
    is_sample: Option<bool>,
    #[serde(borrow)]
    test_groups: &'a RawValue,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", expecting = "a test group")]
struct GroupHead {
    tg_id: u64,
    test_type: String,
}

/// What becomes of a well-formed test group.
enum Reply {
    Answers(Vec<Case>),
    /// What the product would need in order to answer it.
    Lacks(String),
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let name = input::name(&args.prompt);
    let text = read(&args.prompt)?;
    let prompt =
        json::check(&text).with_context(|| format!("{name} is not JSON that can be used"))?;
    let mut session = Session {
        budget: Budget::new(),
        answered: 0,
        left_out: Vec::new(),
    };
    let response = session.respond(prompt).context(name)?;

    let mut out = BufWriter::new(console::out());
    match &response[..] {
        [alone] => serde_json::to_writer_pretty(&mut out, alone),
        all => serde_json::to_writer_pretty(&mut out, all),
    }
    .map_err(io::Error::from)?;
    writeln!(out)?;
    out.flush()?;
    for group in &session.left_out {
        console::say(format_args!("left out {group}"));
    }
    Ok(ExitCode::from(u8::from(!session.left_out.is_empty())))
}

fn read(path: &Path) -> anyhow::Result<Vec<u8>> {
    let name = input::name(path);
    // Growing would double the allocation at the limit. Pages that stay unused cost nothing.
    let mut text = Vec::with_capacity(MAX_LEN + 1);
    let mut limited = DecodeReaderBytes::new(input::open(path)?).take(MAX_LEN as u64 + 1);
    (limited.read_to_end(&mut text)).with_context(|| format!("cannot read {name}"))?;
    ensure!(text.len() <= MAX_LEN, "{name} is over the limit of 64 MiB");
    ensure!(!text.is_empty(), "{name} is empty");
    Ok(text)
}

struct Session {
    budget: Budget,
    /// How many test groups have answers.
    answered: usize,
    left_out: Vec<String>,
}

impl Session {
    /// A prompt is one vector set, or an array of them after an optional header. The response has
    /// the same header, and a set for each set, because acvptool pairs them by position.
    fn respond(&mut self, prompt: &RawValue) -> anyhow::Result<Vec<Element>> {
        let mut response = Vec::new();
        let mut add = |number, element| {
            response.push(match number == 1 && is_header(element) {
                true => Element::Header(header(element)?),
                false => Element::Set(self.answer_set(element)?),
            });
            Ok(())
        };
        match prompt.get().starts_with('[') {
            true => json::for_each("the prompt", prompt, add).map(drop)?,
            false => add(0, prompt)?,
        }
        let has_a_set = response.iter().any(|it| matches!(it, Element::Set(_)));
        ensure!(has_a_set, "not an ACVP prompt: it has no vector set");
        ensure!(
            self.answered > 0,
            "no test group can be answered\n  {}",
            self.left_out[..self.left_out.len().min(100)].join("\n  ")
        );
        Ok(response)
    }

    fn answer_set(&mut self, set: &RawValue) -> anyhow::Result<Set> {
        let set: VectorSet<'_> = json::parse(set).context("not an ACVP prompt")?;
        let names = set.algorithm.len() + set.revision.as_ref().map_or(0, String::len);
        self.budget.keep(2 * Budget::ENTRY + names)?;

        let (id, mut test_groups) = (set.vs_id, Vec::new());
        let count = json::for_each("testGroups", set.test_groups, |number, group| {
            let head: GroupHead =
                json::parse(group).with_context(|| format!("entry {number} of testGroups"))?;
            let (tg_id, place) = (head.tg_id, format!("test group {}", head.tg_id));
            self.budget.keep(2 * Budget::ENTRY)?;
            let reply = reply(&set.algorithm, &head.test_type, group, &self.budget);
            match reply.context(place.clone())? {
                Reply::Answers(tests) => test_groups.push(Group { tg_id, tests }),
                Reply::Lacks(what) => {
                    (self.left_out).push(format!("vector set {id}, {place}: {what}"))
                }
            }
            Ok(())
        });
        let count = count.with_context(|| format!("vector set {id}"))?;
        ensure!(count > 0, "vector set {id} has no test groups");
        self.answered += test_groups.len();
        Ok(Set {
            vs_id: id,
            algorithm: set.algorithm,
            revision: set.revision,
            is_sample: set.is_sample,
            test_groups,
        })
    }
}

/// A header has NIST's `acvVersion`, or the session's URLs, and nothing to answer.
fn is_header(element: &RawValue) -> bool {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Fields {
        test_groups: Option<IgnoredAny>,
    }
    Fields::deserialize(element).is_ok_and(|it| it.test_groups.is_none())
}

fn header(element: &RawValue) -> anyhow::Result<Value> {
    ensure!(
        element.get().len() <= MAX_HEADER_LEN,
        "its header is over the limit of 256 KiB"
    );
    let mut header: Value = json::parse(element)?;
    header.sort_all_objects();
    Ok(header)
}

fn reply(
    algorithm: &str,
    test_type: &str,
    group: &RawValue,
    budget: &Budget,
) -> anyhow::Result<Reply> {
    match (sha::named(algorithm), drbg::Mechanism::named(algorithm)) {
        (Some(hash), _) => sha::reply(hash, test_type, group, budget),
        (_, Some(mechanism)) if test_type.eq_ignore_ascii_case("AFT") => {
            drbg::reply(mechanism, group, budget)
        }
        (_, Some(_)) => Ok(Reply::Lacks(format!(
            "test type {} is not supported, only AFT",
            json::quote(test_type)
        ))),
        (None, None) => Ok(Reply::Lacks(format!(
            "algorithm {} is not supported, only ctrDRBG, hashDRBG, hmacDRBG, SHA2-256 and SHA2-512",
            json::quote(algorithm)
        ))),
    }
}

/// Runs `answer` on each test case.
fn answer_each<'a, T: Deserialize<'a>>(
    tests: &'a RawValue,
    budget: &Budget,
    mut answer: impl FnMut(T) -> anyhow::Result<Answer>,
) -> anyhow::Result<Reply> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Head {
        tc_id: u64,
    }
    let mut cases = Vec::new();
    json::for_each("tests", tests, |number, test| {
        let id = Head::deserialize(test).ok().map(|it| it.tc_id);
        let id = id.with_context(|| format!("entry {number} of tests has no numeric tcId"))?;
        budget.keep(Budget::ENTRY)?;
        let answer = json::parse(test).and_then(&mut answer);
        let answer = answer.with_context(|| format!("test case {id}"))?;
        cases.push(Case { id, answer });
        Ok(())
    })?;
    Ok(Reply::Answers(cases))
}

fn unhex(field: &str, text: &str) -> anyhow::Result<Vec<u8>> {
    (base16ct::mixed::decode_vec(text).ok())
        .with_context(|| format!("{field} is not whole bytes in hexadecimal"))
}
