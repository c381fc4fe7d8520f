use super::*;

const EXAMPLE: &str = r#"[[pool]]
name = "default"
source = "lrng"
rate = 65536

[[pool.class]]
name = "gold"
rate = 49152
ceil = 65536

[[pool.guest]]
name = "web1"
class = "gold"
listen = "unix:web1.sock"
"#;

fn parse(text: &str) -> Result<Config> {
    resolve::parse(text, Path::new("egd.toml"), Path::new("/run/x"))
}

#[test]
fn the_example_reads_the_same_however_it_is_saved() {
    let expected = parse(EXAMPLE).unwrap();
    assert_eq!(expected.counts(), [1, 1, 1]);
    let guest = expected.guests.named("web1").unwrap();
    assert_eq!(guest.endpoint.to_string(), "listen unix:/run/x/web1.sock");
    assert_eq!(
        (guest.class, guest.qemu, guest.trusted),
        (Some(0), false, false)
    );
    for text in [
        EXAMPLE.replace('\n', "\r\n"),
        format!("\u{feff}{EXAMPLE}"),
        EXAMPLE
            .replace("\"lrng\"", "'LRNG'")
            .replace("unix:", "UNIX:")
            .replace("65536", "65_536"),
    ] {
        let config = parse(&text).unwrap();
        assert_eq!(
            format!("{:?}", config.pools),
            format!("{:?}", expected.pools)
        );
        assert_eq!(
            format!("{:?}", config.guests.all),
            format!("{:?}", expected.guests.all)
        );
    }
}

#[test]
fn each_mistake_is_named_with_its_line() {
    let guest = |rest: &str| format!("\n[[pool.guest]]\n{rest}");
    let twin = guest("name = 'web1'\nlisten = 'unix:b'");
    let rival = guest("name = 'b'\nconnect = 'unix:./web1.sock'");
    // Text that replaces a line or follows it, the line that is blamed, and the cause.
    #[rustfmt::skip]
    let mistakes = [
        (1, "[pool]", 1, "sequence"),
        (3, "source = 'hwrng'", 3, "is no source"),
        (3, "source = 'tcp:192.0.2.1:80'", 3, "allow_remote"),
        (3, "source = 'unix:web1.sock'", 14, "its own source"),
        (3, "passthrough = true", 3, "needs a device"),
        (3, "entropy_rate = 8", 3, "needs a device"),
        (3, "entropy_rate = 9", 3, "1/1024 to 8 bits"),
        (3, "profile = 'kernel'", 3, "the profiles are"),
        (3, "profile = 'sp800-90c'\ndrng = 'chacha20'", 4, "does not allow"),
        (4, "rate = 0", 4, "whole number"),
        (4, "rate = '64k'", 4, "whole number"),
        (4, "Rate = 65536", 4, "unknown field `Rate`"),
        (4, "rate = 6 5", 4, ""),
        (9, "ceil = 49151", 9, "below the rate"),
        (9, "ceil = 65537", 9, "above the parent's"),
        (9, "parent = 'tin'", 9, "no class \"tin\""),
        (9, "parent = 'gold'", 9, "circle"),
        (9, "[[pool.class]]\nname = 'gold'\nrate = 1", 10, "already"),
        (9, "[[pool.class]]\nname = 'b'\nrate = 20000", 11, "add up to 69152"),
        (9, "[[pool.class]]\nname = 'b'\nrate = 50000\nparent = 'gold'", 11, "parent's rate"),
        (12, "name = ''", 12, "1 to 255"),
        (13, "class = 'tin'", 13, "no class \"tin\""),
        (13, "connect = 'unix:a'", 12, "either"),
        (13, "max_connections = 0", 13, "1 to 1024"),
        (13, "owner = 'no such user'", 13, "no user"),
        (13, "mode = 660", 13, "octal"),
        (13, "mode = 432", 13, "octal"),
        (14, "listen = 'web1.sock'", 14, "is no address"),
        (14, "listen = 'tcp:0.0.0.0:8000'", 14, "allow_remote"),
        (14, &format!("listen = 'unix:{}'", "x".repeat(101)), 14, "107 bytes"),
        (14, &format!("listen = 'unix:a'{twin}"), 16, "already (egd.toml, line 14)"),
        (14, &format!("listen = 'unix:web1.sock'{rival}"), 17, "belongs to guest \"web1\""),
    ];
    for (line, text, blamed, cause) in mistakes {
        let mut lines: Vec<_> = EXAMPLE.lines().collect();
        lines[line - 1] = text;
        let error = format!("{:#}", parse(&lines.join("\n")).expect_err(text));
        let is_named = error.starts_with(&format!("egd.toml, line {blamed}: "));
        assert!(is_named && error.contains(cause), "{text}: {error}");
    }
}

#[test]
fn an_entropy_rate_is_a_number_or_a_fraction() {
    for (text, bits, samples) in [("2", 2, 1), ("0.29", 29, 100), ("'1/3'", 1, 3)] {
        let source = format!("'/dev/hwrng'\npassthrough = true\nentropy_rate = {text}");
        let config = parse(&EXAMPLE.replace("\"lrng\"", &source)).unwrap();
        let rate = lrng::Rate::new(bits, samples).unwrap();
        let expected = Recipe::Passed(Origin::Device("/dev/hwrng".into()), rate);
        assert_eq!(config.pools[0].recipe, expected);
    }
}

#[test]
fn a_remote_address_is_allowed_at_any_level() {
    let remote = EXAMPLE.replace("unix:web1.sock", "tcp:[::]:8000");
    for text in [
        format!("allow_remote = true\n{remote}"),
        remote.replace("source = \"lrng\"", "allow_remote = true"),
        format!("{remote}allow_remote = true"),
    ] {
        assert!(
            parse(&text).unwrap().guests.all[0]
                .endpoint
                .address()
                .is_remote()
        );
    }
}

#[test]
fn a_ceiling_is_inherited_from_a_parent_that_comes_later() {
    let text = "[[pool]]\nname = 'p'\nclass = [{name = 'b', rate = 1, parent = 'a'}, \
                {name = 'a', rate = 5, ceil = 9}]";
    assert_eq!(parse(text).unwrap().pools[0].shape.classes[0].ceil, Some(9));
}

#[test]
fn an_attached_guest_s_name_cannot_lead_out_of_the_directory() {
    let mut config = parse(EXAMPLE).unwrap();
    let attachment = |name: &str| Attachment {
        name: name.into(),
        ..Attachment::default()
    };
    assert!(config.attach(&attachment("../a")).is_err());
    config.attach(&attachment("a")).unwrap();
    assert_eq!(
        config.guests.all[1].endpoint.to_string(),
        "listen unix:/run/x/a.sock"
    );
}

/// Each table has a heading with spaces in it, and as many keys as the size of the file allows.
#[test]
fn the_largest_configuration_is_read() {
    let mut text = String::new();
    for pool in 0..MAX_POOLS {
        text += &format!("[[ pool ]]\nname = '{pool}'\nsource = '/a'\nentropy_rate = 0.5\n");
        for class in 0..classes::MAX_CLASSES {
            text +=
                &format!("[[ pool . class ]]\nname = '{class}'\nrate = 1\nceil = 1\nburst = 1\n");
        }
    }
    for guest in 0..MAX_GUESTS {
        text += &format!(
            "[[ pool . guest ]] # one\nname = '{guest}'\nclass = '0'\nlisten = 'unix:{guest}'\n\
             qemu = true\ntrusted = true\nmax_connections = 1\nowner = '0'\nmode = '600'\n\
             allow_remote = true\n\n"
        );
    }
    assert_eq!(parse(&text).unwrap().counts(), [64, 64 * 256, 10_000]);
}

#[test]
fn comments_and_blank_lines_count_only_as_lines() {
    let padding = "\r\n#\n \t\n".repeat(600_000);
    assert_eq!(
        parse(&(padding.clone() + EXAMPLE)).unwrap().counts(),
        [1, 1, 1]
    );
    let mistake = padding + "[[pool]]\nname = '''\n# a\n\n''' # b\n\nrate = 0";
    let error = parse(&mistake).unwrap_err().to_string();
    assert!(error.starts_with("egd.toml, line 1800007: "), "{error}");
    let name = &parse(&mistake.replace("= 0", "= 1")).unwrap().pools[0].name;
    assert_eq!(name, "# a\n\n");
    assert!(parse(&EXAMPLE.replace('\n', "\r")).is_err());
}
