//! Output files and standard streams: nothing is lost, and an extension matches its format.

use std::fs::{self, File, OpenOptions};
use std::io::{Read, Write};
use std::os::unix::fs::symlink;
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use itertools::Itertools;

use crate::support::*;

const BUILT_IN_MODEL: &str = "models/pair.safetensors";

fn create_command(arguments: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_oard"));
    command.args(arguments);
    command
}

/// Runs a shell `script` in which `"$@"` is `oard ts` on the example, and returns its exit code.
fn run_in_shell(directory: &TestDirectory, script: &str) -> i32 {
    let [reactant, product] = [REACTANT, PRODUCT].map(|path| fs::canonicalize(path).unwrap());
    let mut shell = Command::new("sh");
    shell.args(["-c", script, "sh", env!("CARGO_BIN_EXE_oard"), "ts"]).args([reactant, product]);
    shell.current_dir(directory.path("")).output().unwrap().status.code().unwrap()
}

fn list_files(directory: &TestDirectory) -> Vec<String> {
    let entries = fs::read_dir(directory.path("")).unwrap();
    entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).sorted().collect()
}

fn assert_refused(arguments: &[&str], expected: &str) {
    let result = run_oard(arguments);
    assert!(!result.succeeded && result.stdout.is_empty(), "{arguments:?}");
    assert!(result.stderr.contains(expected), "{expected:?} is not in: {}", result.stderr);
}

#[test]
fn an_open_descriptor_keeps_the_rest_of_its_log() {
    let guess = get_oard_output(&["ts", REACTANT, PRODUCT]);
    for redirection in [
        "-o /dev/stdout >> job.log",
        "-o /dev/fd/1 >> job.log",
        "-o /dev/stderr 2>> job.log",
        "-o /dev/fd/3 3>> job.log",
        "-o /proc/self/fd/7 7>> job.log",
        "-o link >> job.log",
        "-o job.log >> job.log",
    ] {
        let directory = TestDirectory::new();
        let log = directory.write("job.log", "before\n");
        symlink("/dev/stdout", directory.path("link")).unwrap();
        assert_eq!(run_in_shell(&directory, &format!("\"$@\" {redirection}")), 0, "{redirection}");
        assert!(
            read_text(&log).starts_with("before\n") && read_text(&log).ends_with(&guess),
            "{redirection}"
        );
    }
    // Without append mode, the file offset must be shared with the shell.
    let directory = TestDirectory::new();
    run_in_shell(&directory, "{ echo before; \"$@\" -o /dev/stdout; echo after; } > job.log");
    assert_eq!(read_text(&directory.path("job.log")), format!("before\n{guess}after\n"));
}

#[test]
fn an_output_that_is_an_input_under_any_name_is_refused() {
    let directory = TestDirectory::new();
    let (reactant, set) =
        (directory.write("r", read_text(REACTANT)), directory.write("set", read_text(REACTIONS)));
    let model = directory.write("model", fs::read(BUILT_IN_MODEL).unwrap());
    for input in [&reactant, &set, &model] {
        fs::hard_link(input, format!("{input}-hard")).unwrap();
        symlink(input, format!("{input}-soft")).unwrap();
    }
    for suffix in ["", "-hard", "-soft"] {
        let [reactant_alias, set_alias, model_alias] =
            [&reactant, &set, &model].map(|path| format!("{path}{suffix}"));
        let config = |name: &str, output: &str| {
            directory.write(name, format!("output = {output:?}\n[[data]]\npath = {set:?}\n"))
        };
        for arguments in [
            &["ts", &reactant, PRODUCT, "-o", &reactant_alias][..],
            &["ts", "-r", &reactant, "-p", PRODUCT, "--path", &reactant_alias],
            &["ts", REACTANT, PRODUCT, "--model", &model, "--picture", &model_alias],
            &["batch", &set, "-o", &set_alias],
            &["batch", &set, "--model", &model, "-o", &model_alias],
            &["eval", &set, "--model", &model, "--plot-errors", &model_alias],
            &["explore", &reactant, "--model", &model, "-o", &model_alias],
            &["import", &set, "-o", &set_alias],
            &["train", &config("data.toml", &set_alias)],
            &["train", &config("model.toml", &model_alias), "--model", &model],
            &["train", &config("self.toml", &directory.path("self.toml"))],
        ] {
            assert_refused(arguments, "is an input");
        }
    }
    let appended = OpenOptions::new().append(true).open(&set).unwrap();
    assert!(!create_command(&["batch", &set]).stdout(appended).output().unwrap().status.success());
    let redirected = File::open(&set).unwrap();
    assert!(
        !create_command(&["batch", "-", "-o", &set]).stdin(redirected).output().unwrap().status.success()
    );
    assert_eq!((read_text(&reactant), read_text(&set)), (read_text(REACTANT), read_text(REACTIONS)));
    assert!(fs::read(&model).unwrap() == fs::read(BUILT_IN_MODEL).unwrap());
}

#[test]
fn no_file_is_replaced_if_any_output_fails() {
    for options in ["-o /dev/full", "> /dev/full", "--picture /dev/full", "--picture .", "--picture absent/"]
    {
        let directory = TestDirectory::new();
        let path = directory.write("path.xyz", "old");
        assert_eq!(
            run_in_shell(&directory, &format!("\"$@\" --path path.xyz --ends r.xyz p.xyz {options}")),
            1
        );
        assert_eq!(
            (read_text(&path), list_files(&directory)),
            ("old".into(), vec!["path.xyz".into()]),
            "{options}"
        );
    }
}

#[test]
fn a_symbolic_link_stays_and_its_target_is_written() {
    let directory = TestDirectory::new();
    for (link, target) in
        [("first", "second"), ("second", "target"), ("broken", "absent/file"), ("loop", "loop")]
    {
        symlink(target, directory.path(link)).unwrap();
    }
    assert_refused(
        &["ts", REACTANT, PRODUCT, "-o", &directory.path("first"), "--path", &directory.path("target")],
        "two results",
    );
    assert_refused(&["ts", REACTANT, PRODUCT, "-o", &directory.path("broken")], "broken");
    assert_refused(&["ts", REACTANT, PRODUCT, "-o", &directory.path("loop")], "loop");
    get_oard_output(&["ts", REACTANT, PRODUCT, "-o", &directory.path("first")]);
    assert!(read_text(&directory.path("target")).contains("role=ts"));
    for link in ["first", "second", "broken", "loop"] {
        assert!(fs::read_link(directory.path(link)).is_ok(), "{link}");
    }
}

#[test]
fn a_full_or_closed_standard_stream_does_not_panic() {
    let directory = TestDirectory::new();
    for (redirection, expected_code) in [
        ("2> /dev/full", 0),
        ("2>&-", 0),
        ("--charge 1 --multiplicity 1 2> /dev/full", 1),
        ("> /dev/full 2>&1", 1),
        ("--no-such-option 2> /dev/full", 2),
    ] {
        assert_eq!(
            run_in_shell(&directory, &format!("\"$@\" {redirection}")),
            expected_code,
            "{redirection}"
        );
    }
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let result = create_command(&["batch", REACTIONS]).stdout(writer).output().unwrap();
    assert_eq!((result.status.code(), &result.stderr[..]), (Some(1), &[][..]));
}

/// Starts `oard batch` after the shell command `setup`, and waits until it has a temporary file and
/// is blocked on standard input.
fn start_blocked_batch(directory: &TestDirectory, setup: &str) -> Child {
    const TIMEOUT: Duration = Duration::from_secs(60);
    let output = directory.write("out.xyz", "old");
    let mut shell = Command::new("sh");
    shell.args([
        "-c",
        &format!("{setup}; exec \"$0\" batch - -o \"$1\""),
        env!("CARGO_BIN_EXE_oard"),
        &output,
    ]);
    let mut child = shell.stdin(Stdio::piped()).spawn().unwrap();
    child.stdin.as_mut().unwrap().write_all(read_text(REACTIONS).as_bytes()).unwrap();
    let start = Instant::now();
    while list_files(directory).len() < 2 {
        assert!(start.elapsed() < TIMEOUT, "no temporary file appeared");
        std::thread::sleep(Duration::from_millis(5));
    }
    child
}

fn send_signal(child: &Child, signal: i32) {
    assert!(
        Command::new("sh")
            .args(["-c", &format!("kill -{signal} {}", child.id())])
            .status()
            .unwrap()
            .success()
    );
}

#[test]
fn a_terminating_signal_leaves_no_temporary_file() {
    use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

    // A signal that the test runner ignores, as under `nohup`, is ignored by its children too.
    let is_fatal = |signal: &i32| {
        Command::new("sh").args(["-c", &format!("kill -{signal} $$")]).status().unwrap().signal()
            == Some(*signal)
    };
    for signal in [SIGHUP, SIGINT].into_iter().filter(is_fatal).chain([SIGTERM]) {
        let directory = TestDirectory::new();
        let mut child = start_blocked_batch(&directory, "true");
        let _open_input = child.stdin.take();
        send_signal(&child, signal);
        assert_eq!(child.wait().unwrap().signal(), Some(signal));
        assert_eq!(
            (list_files(&directory), read_text(&directory.path("out.xyz"))),
            (vec!["out.xyz".into()], "old".into())
        );
    }

    let directory = TestDirectory::new();
    let mut child = start_blocked_batch(&directory, "trap '' HUP");
    send_signal(&child, SIGHUP);
    assert!(child.wait().unwrap().success() && read_text(&directory.path("out.xyz")).contains("role=ts"));
}

#[test]
fn an_extension_selects_compression_and_json() {
    let directory = TestDirectory::new();
    for (arguments, name, equivalent_option) in [
        (&["ts", REACTANT, PRODUCT][..], "ts.xyz.gz", None),
        (&["ts", REACTANT, PRODUCT], "ts.JSON.gz", Some("--json")),
        (&["batch", REACTIONS], "set.xyz.gz", None),
    ] {
        get_oard_output(&[arguments, &["-o", &directory.path(name)]].concat());
        let mut text = String::new();
        flate2::read::GzDecoder::new(File::open(directory.path(name)).unwrap())
            .read_to_string(&mut text)
            .unwrap();
        assert_eq!(text, get_oard_output(&[arguments, equivalent_option.as_slice()].concat()), "{name}");
    }
}

#[test]
fn an_extension_of_another_format_is_refused_with_the_option_to_use() {
    let directory = TestDirectory::new();
    for (options, name, expected) in [
        (&["-o"][..], "ts.gjf", "--write gaussian"),
        (&["-o"], "ts.COM", "--write gaussian"),
        (&["-o"], "ts.inp", "--write orca|"),
        (&["-o"], "ts.sdf", "does not write"),
        (&["-o"], "ts.pdb.gz", "does not write"),
        (&["-o"], "ts.xyz.bz2", "does not write"),
        (&["-o"], "ts.svg", "--picture"),
        (&["--write", "orca", "-o"], "ts.gjf", "--write gaussian"),
        (&["--write", "orca", "-o"], "ts.json", "--json"),
        (&["--path"], "path.pdb", "--path "),
        (&["--picture"], "ts.png", "SVG"),
    ] {
        assert_refused(&[&["ts", REACTANT, PRODUCT], options, &[&directory.path(name)]].concat(), expected);
    }
    assert_refused(&["batch", REACTIONS, "-o", &directory.path("set.json")], "--json");
    assert_refused(&["eval", REACTIONS, "--plot-errors", &directory.path("errors.pdf")], "--plot-errors");
    assert!(list_files(&directory).is_empty());
}

#[test]
fn every_command_reads_standard_input() {
    for (arguments, input) in [
        (&["ts", REACTANT, PRODUCT][..], PRODUCT),
        (&["ts", REACTANT, PRODUCT, "--model", BUILT_IN_MODEL], BUILT_IN_MODEL),
        (&["score", REACTANT, PRODUCT, SADDLE], SADDLE),
        (&["batch", REACTIONS], REACTIONS),
        (&["eval", REACTIONS], REACTIONS),
        (&["eval", REACTIONS, &format!("./{REACTIONS}")], REACTIONS),
    ] {
        let with_dash = arguments.iter().map(|&argument| if argument == input { "-" } else { argument });
        let mut command = create_command(&with_dash.collect_vec());
        let mut child =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        child.stdin.take().unwrap().write_all(&fs::read(input).unwrap()).unwrap();
        let output = String::from_utf8(child.wait_with_output().unwrap().stdout).unwrap();
        assert_eq!(output, get_oard_output(arguments), "{arguments:?}");
    }
    assert_refused(&["ts", "-", "-"], "more than one input");
}

#[test]
fn a_truncated_set_leaves_the_batch_output_unchanged() {
    let (directory, set) = (TestDirectory::new(), read_text(REACTIONS));
    let output = directory.write("out.xyz", "old");
    let truncated = directory.write("cut.xyz", set.lines().dropping_back(2).join("\n"));
    assert_refused(&["batch", &truncated, "-o", &output], "cut off");
    assert_eq!(read_text(&output), "old");
}

#[test]
fn eval_refuses_a_repeated_id_wherever_it_stands() {
    let directory = TestDirectory::new();
    let repeated = directory.write("repeated.xyz", read_text(REACTIONS).repeat(2));
    let id = &read_references(REACTIONS)[0].id;
    assert_refused(&["eval", &repeated], id);
    assert_refused(&["eval", &repeated, REACTIONS], "the id is repeated");
}
