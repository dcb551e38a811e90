//! The man page and the completion scripts, against `--help`.

use howdah_integration::{Run, assert_mentions, howdah, howdah_program};
use std::process::Command;

fn commands() -> Vec<String> {
    let overview = howdah(&["--help"]).succeeds();
    let names = overview.split_once("Commands:\n").unwrap().1.lines().map_while(|line| line.split_whitespace().next());
    names.filter(|name| *name != "help").map(str::to_owned).collect()
}

/// The options that the command's `--help` lists.
fn options(command: &str) -> Vec<String> {
    let help = howdah(&[command, "--help"]).succeeds();
    let lines = help.lines().map(|line| line.split([' ', ',']).filter(|word| !word.is_empty()));
    let names = lines.flat_map(|words| words.take_while(|word| word.starts_with('-') && word.len() > 1));
    names.filter(|name| !matches!(*name, "-h" | "--help")).map(str::to_owned).collect()
}

#[test]
fn the_man_page_has_every_command_with_its_options_and_examples() {
    let page = howdah(&["man"]).succeeds().replace("\\-", "-");
    assert_eq!(page.matches("\n.TH HOWDAH 1 ").count(), 1);
    let section = |title: &str| {
        let heading = format!("\"{title}\"\n");
        page.split("\n.SH ").find(|it| it.starts_with(&heading)).unwrap_or_else(|| panic!("no section {title}"))
    };
    for command in commands() {
        let mut text = section(&format!("HOWDAH {}", command.to_uppercase())).to_owned();
        assert_mentions(&text, &[".SS SYNOPSIS", ".SS EXAMPLE"]);
        if text.contains("JOB OPTIONS") {
            text += section("JOB OPTIONS");
        }
        options(&command).iter().for_each(|option| assert_mentions(&text, &[&format!("\\fB{option}\\fR")]));
    }
    assert_mentions(section("HOWDAH EXECUTOR"), &["--cores", "HOWDAH_SECRET_FILE"]);
    assert!(!page.contains("HOWDAH YARN") && !page.contains("--tied"));
}

#[test]
fn shells_complete_every_option_of_the_servers() {
    let [zsh, fish] = ["zsh", "fish"].map(|shell| howdah(&["completions", shell]).succeeds());
    for (server, one) in [("executor", "--cores"), ("scheduler", "--bind")] {
        let script = r#"source <("$0" completions bash); COMP_WORDS=(howdah "$1" -); COMP_CWORD=2
            _howdah howdah - "$1"; echo " ${COMPREPLY[*]} ""#;
        let in_bash = Command::new("bash").args(["-c", script]).arg(howdah_program()).arg(server).succeeds();
        let in_zsh = zsh.split_once(&format!("\n({server})\n")).unwrap().1.split_once("\n;;").unwrap().0;
        let in_fish = String::from_iter(fish.lines().filter(|line| line.contains(&format!("subcommand {server}\""))));
        let options = options(server);
        assert!(options.iter().any(|option| option == one), "{options:?}");
        for option in options {
            assert_mentions(&in_bash, &[&format!(" {option} ")]);
            assert_mentions(in_zsh, &[&option]);
            assert_mentions(&in_fish, &[&format!(" {} ", option.trim_start_matches('-'))]);
        }
    }
}
