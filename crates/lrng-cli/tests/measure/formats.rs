//! Recordings as engineers have them. Each gives the clean file's result, or is refused by its cause.

use crate::{Desk, noise, number, stamps};

fn lines<T: ToString>(values: impl IntoIterator<Item = T>) -> String {
    values.into_iter().map(|it| it.to_string() + "\n").collect()
}

fn numbers(text: &str) -> Vec<u64> {
    text.lines().map(|line| line.parse().unwrap()).collect()
}

fn words(values: &[u64], format: &str) -> Vec<u8> {
    let len = format[1..3].parse::<usize>().unwrap() / 8;
    let word = |value: &u64| match format.ends_with("le") {
        true => value.to_le_bytes()[..len].to_vec(),
        false => value.to_be_bytes()[8 - len..].to_vec(),
    };
    values.iter().flat_map(word).collect()
}

const WORDS: [&str; 6] = ["u16le", "u16be", "u32le", "u32be", "u64le", "u64be"];

#[test]
fn every_format_gives_the_same_samples_and_none_passes_for_bytes() {
    let clean = noise(3000, 8);
    let wide = Vec::from_iter(clean.iter().map(|&it| 0x900 + u64::from(it)));
    let desk = Desk::with("clean", &clean);
    let expected = desk.expect("assess clean --json", 0).result();

    let table = (wide.iter().enumerate()).map(|(n, it)| format!("\"{n}\",\"{it}\"\r"));
    let utf16 = Vec::from_iter(lines(&clean).encode_utf16().flat_map(u16::to_be_bytes));
    let serial = [b"\0\xff\x07", lines(&clean).as_bytes()].concat();
    let interrupted = format!("{}ready>\n{}", lines(&clean[..9]), lines(&clean[9..]));
    let mut files = vec![
        (
            lines(&wide).into_bytes(),
            "--format decimal --bits 3".to_owned(),
        ),
        (
            lines(wide.iter().map(|it| format!("{:#x}", it << 8))).into(),
            "--format hex --mask 0x700".into(),
        ),
        (
            base16ct::lower::encode_string(&clean).into(),
            "--format hex".into(),
        ),
        (
            format!("n,value\r\n{}", lines(table)).into(),
            "--column Value".into(),
        ),
        (utf16, "--format decimal".into()),
        (serial, "--format decimal".into()),
        (interrupted.into(), "--skip-junk".into()),
    ];
    files.extend(WORDS.map(|it| (words(&wide, it), format!("--format {it}"))));
    for (content, options) in files {
        desk.put("f", content);
        let run = desk.expect(
            &format!("assess f {options} --json --export out --force"),
            0,
        );
        assert_eq!(run.result(), expected, "{options}");
        assert_eq!(desk.get("out").as_ref(), Some(&clean), "{options}");
        desk.refuses("assess f", "--format");
    }
    desk.put("f", &words(&wide, "u32le")[1..]);
    desk.refuses("assess f --format u32le", "not a multiple of 4");
}

#[test]
fn a_heading_that_may_be_a_value_is_named() {
    let warnings = |heading: &str| {
        let desk = Desk::with("f", format!("{heading}\n{}", lines(noise(300, 8))));
        desk.expect("assess f --format decimal", 0).err
    };
    assert!(warnings("value\nabout 3").contains("line 2, \"about 3\", is taken for a heading"));
    assert!(!warnings("value\nadc0").contains("heading"));
}

#[test]
fn bits_are_text_or_packed() {
    let bits = noise(4000, 2);
    let pack = |eight: &[u8]| eight.iter().fold(0, |all, bit| all << 1 | bit);
    let desk = Desk::with("packed", Vec::from_iter(bits.chunks(8).map(pack)));
    desk.put("text", lines(&bits).replace('\n', ""));
    for name in ["packed", "text"] {
        desk.expect(
            &format!("assess {name} --format bits --export out --force"),
            0,
        );
        assert_eq!(desk.get("out").as_ref(), Some(&bits), "{name}");
    }
    desk.refuses("assess out --format bits", "one bit in each byte");
}

#[test]
fn a_compressed_file_is_refused_in_any_format() {
    let signatures: [&[u8]; 11] = [
        b"\x1f\x8b\x08",
        b"BZh91AY&SY",
        b"\xfd7zXZ\0",
        b"\x28\xb5\x2f\xfd",
        b"\x04\x22\x4d\x18",
        b"\x5d\0\0\x80\0",
        b"PK\x03\x04",
        b"\x78\x9c",
        b"\x1f\x9d\x90",
        b"fLaC",
        b"\x89PNG\r\n\x1a\n",
    ];
    for signature in signatures {
        let desk = Desk::with("f", [signature, &noise(300, 255)].concat());
        for line in ["assess f", "assess f --format u16le", "health f"] {
            desk.refuses(line, "decompress it first");
        }
        desk.expect("assess f --binary", 0);
    }
    let narrow = noise(300, 4).into_iter().map(|it| 0xc5 + it);
    Desk::with("f", Vec::from_iter([0xc7, 0xc7].into_iter().chain(narrow))).expect("assess f", 0);
}

#[test]
fn a_counter_has_no_entropy_however_it_is_read() {
    let counts = Vec::from_iter((0..10_000).map(|at| at * 2_600_017 % (1 << 32)));
    let desk = Desk::with("f", words(&counts, "u32le"));
    let json = desk
        .expect("assess f --format u32le --rate 1/64 --json", 1)
        .json();
    assert!(number(&json["assessed"]) < 0.001, "{json}");
    for options in [
        "",
        " --format u16le",
        " --format u32be",
        " --deltas --format u8",
        " --format u32le --mask 0xff000",
    ] {
        let run = desk.run(&format!("assess f --rate 1/64{options}"));
        assert_ne!(run.code, 0, "{run:?}");
    }
}

#[test]
fn times_give_one_result_as_deltas_or_on_any_counter() {
    let clean = numbers(&stamps(20.0, &noise(3000, 9)));
    let desk = Desk::with("clean", lines(&clean));
    let expected = desk.expect("assess clean --stamps --json", 0).result();
    let credit = |line: &str| number(&desk.expect(line, 0).json()["credited_bits"]);
    let credited = credit("health clean --rate 1/2 --json");
    assert!(credited > 500.0);

    let each = |change: fn(u64) -> u64| Vec::from_iter(clean.iter().copied().map(change));
    let deltas = lines(clean.windows(2).map(|two| two[1] - two[0]));
    for (content, options) in [
        (deltas.clone().into_bytes(), "--deltas"),
        (lines(each(|it| it % 65_536)).into(), "--stamps"),
        (lines(each(|it| it % 8192)).into(), "--counter-bits 13"),
        (lines(each(|it| 99_000_000 - it)).into(), "--stamps"),
        (
            words(&each(|it| !it), "u16be"),
            "--counts-down --format u16be",
        ),
    ] {
        desk.put("f", content);
        let run = desk.expect(&format!("assess f {options} --json"), 0);
        assert_eq!(run.result(), expected, "{options}");
        let here = credit(&format!("health f {options} --rate 1/2 --json"));
        assert!((here - credited).abs() <= 2.0, "{options}: {here}");
    }

    desk.put("f", deltas);
    let mut rng = fastrand::Rng::with_seed(1);
    desk.put("random", lines((0..3000).map(|_| rng.u64(..))));
    for command in ["assess", "health"] {
        desk.refuses(&format!("{command} f --stamps"), "--deltas");
        desk.refuses(
            &format!("{command} random --stamps"),
            "these are not time stamps",
        );
        desk.refuses(&format!("{command} clean --deltas"), "--stamps reads");
    }
    desk.refuses("assess clean --format decimal", "--stamps reads");
}

#[test]
fn a_pause_or_a_cut_line_leaves_a_coarse_clocks_result() {
    for values in [2, 4] {
        let text = stamps(100.0, &noise(11_000, values));
        let paused = (numbers(&text).into_iter().enumerate())
            .map(|(at, it)| it + 10_000_037 * u64::from(at > 70));
        let desk = Desk::with("clean", &text);
        desk.put("cut", &text[..text.len() - 3]);
        desk.put("paused", lines(paused));
        let assess = |name| {
            desk.expect(&format!("assess {name} --stamps --rate 1/8 --json"), 0)
                .json()
        };
        let expected = number(&assess("clean")["assessed"]);
        for (name, warning) in [("cut", "cut short"), ("paused", "far from all others")] {
            let json = assess(name);
            assert_eq!(json["clock_step"], 100.0);
            assert!((number(&json["assessed"]) - expected).abs() < 0.1, "{json}");
            assert!(json["warnings"].to_string().contains(warning), "{json}");
        }
    }
}

#[test]
fn a_slow_first_delta_in_each_restart_keeps_its_noise() {
    let steps = noise(1_000_000, 4).into_iter().enumerate();
    let steps = steps.map(|(at, it)| u64::from(it) + if at % 1000 == 0 { 5000 } else { 30 });
    let deltas = Vec::from_iter(steps.map(|it| 100 * it));
    let desk = Desk::with("f", words(&deltas, "u32le"));
    desk.expect("assess f --deltas --format u32le --restart 1", 0);
}

#[test]
fn health_tests_raw_samples_as_samples() {
    let mut readings = Vec::from_iter(noise(3000, 16).into_iter().map(|it| 2040 + u64::from(it)));
    readings[2000..2040].fill(7);
    let desk = Desk::with("f", words(&readings, "u16le"));
    desk.refuses("health f", "is binary, not decimal text; --format");
    desk.refuses("health f --format u16le", "--raw");
    let json = desk
        .expect("health f --format u16le --raw --json", 1)
        .json();
    assert_eq!(json["first_failure"]["line"], 2031);
}
