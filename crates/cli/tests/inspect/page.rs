//! Opens the page in headless Chromium, which the variable `CHROMIUM` may name.

use crate::{AWKWARD_NAMES, LOOP, error, named, stdout_of, tracera};
use serde_json::{Value, json};
use std::fmt::Write;
use std::process::Command;
use std::{env, fs};

/// Runs before the page's own script, so it sees every error.
const HELPERS: &str = r#"<script>
const problems = [];
addEventListener("error", (event) => problems.push(event.message));
addEventListener("securitypolicyviolation", (event) => problems.push(event.blockedURI));
const all = (selector) => [...document.querySelectorAll(selector)];
const texts = (selector) => all(selector).map((element) => element.textContent);
const click = (selector) => all(selector)[0].dispatchEvent(new MouseEvent("click", { bubbles: true }));
const enter = (selector, value) => Object.assign(all(selector)[0], { value }).dispatchEvent(new Event("change"));
</script><title>"#;

/// Opens the page for `input` at `fragment`, and returns what the function body `script` returns.
fn browse(input: &str, fragment: &str, script: &str) -> Value {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("page.html");
    tracera(&["alloc", "-", "--html", path.to_str().unwrap()], input);
    let page = fs::read_to_string(&path)
        .unwrap()
        .replacen("<title>", HELPERS, 1);
    let driver = format!(
        r#"<script>addEventListener("load", () => {{
            let result;
            try {{ result = (() => {{ {script} }})(); }} catch (error) {{ problems.push(error.stack); }}
            const json = JSON.stringify({{ problems, result }}).replace(/[<>&]/g, (c) => `\\u00${{c.charCodeAt(0).toString(16)}}`);
            document.body.replaceChildren(Object.assign(document.createElement("output"), {{ textContent: json }}));
        }});</script>"#
    );
    fs::write(&path, page + &driver).unwrap();

    let mut browser = Command::new(env::var_os("CHROMIUM").unwrap_or("chromium".into()));
    browser.args([
        "--headless",
        "--disable-gpu",
        "--disable-quic",
        "--no-first-run",
        "--disable-sync",
    ]);
    browser.args([
        "--disable-background-networking",
        "--disable-component-update",
    ]);
    browser.args(["--window-size=1500,900", "--dump-dom"]);
    // Chromium refuses to run as root with its sandbox.
    #[cfg(unix)]
    if std::os::unix::fs::MetadataExt::uid(&fs::metadata(&path).unwrap()) == 0 {
        browser.arg("--no-sandbox");
    }
    browser.arg(format!(
        "--user-data-dir={}",
        folder.path().join("profile").display()
    ));
    browser.arg(format!("file://{}#{fragment}", path.display()));
    let dom = stdout_of(browser.output().expect("this test needs chromium"));
    let (_, report) = dom.rsplit_once("<output>").expect("the page loads");
    let mut report: Value =
        serde_json::from_str(report.split_once("</output>").unwrap().0).unwrap();
    assert_eq!(report["problems"], json!([]));
    report["result"].take()
}

#[test]
fn the_page_shows_both_allocations_and_follows_a_value_everywhere() {
    let seen = browse(
        LOOP,
        "",
        r##"const seen = {
            sides: texts("#summary tr + tr th"),
            hues: all(".block").map((block) => block.getAttribute("style")),
            widths: all(".edge").map((edge) => Number(edge.getAttribute("stroke-width"))),
            titles: texts("#timeline .title"),
            costliest: texts("#moves .row")[0],
            before: all(".selected").length,
        };
        click('.stay[data-value="0"]');
        seen.stays = texts(".stay.selected title");
        seen.blocks = texts(".block.selected text");
        seen.listing = texts("#listing .selected");
        seen.moves = texts("#moves .selected");
        click("#moves .row");
        seen.focus = texts(".block.focus text");
        seen.address = location.hash;
        dispatchEvent(new KeyboardEvent("keydown", { key: "Escape" }));
        seen.after = all(".selected").length;
        return seen;"##,
    );
    assert_eq!(seen["sides"], json!(["tracera", "Ion"]));
    assert!(seen["hues"][0] == seen["hues"][2] && seen["hues"][0] != seen["hues"][3]);
    assert!(
        seen["widths"][1].as_f64() > seen["widths"][2].as_f64(),
        "{seen}"
    );
    assert_eq!(
        seen["titles"][0],
        "Pressureinteger values live: at most 2, for 14 registers"
    );
    assert_eq!(seen["costliest"], "4reload v0 slot0 → rdib3");
    assert_eq!((&seen["before"], &seen["after"]), (&json!(0), &json!(0)));
    assert_eq!(seen["stays"][0], "v0 in rdi");
    assert_eq!(seen["blocks"], json!(["b0", "b1", "b2", "b3"]));
    assert_eq!(seen["listing"][0], "v0@rdi");
    assert_eq!(seen["moves"], json!(["v0", "v0"]));
    assert_eq!(seen["focus"], json!(["b3"]));
    assert!(
        seen["address"]
            .as_str()
            .unwrap()
            .contains("trace=2&value=0"),
        "{seen}"
    );
}

#[test]
fn names_and_opcodes_stay_text() {
    let input = AWKWARD_NAMES
        .map(named)
        .concat()
        .replace("= add", "= \"</script><img>\"");
    let seen = browse(
        &input,
        "function=99&trace=x&inst=77",
        r##"const names = all("#function option").map(({ value }) => (enter("#function", value), texts("h1")[0]));
        return { names, images: all("img").length, listing: texts("#listing")[0] };"##,
    );
    assert_eq!(seen["names"], json!(AWKWARD_NAMES));
    assert_eq!(seen["images"], 0);
    assert!(
        seen["listing"]
            .as_str()
            .unwrap()
            .contains("= </script><img> v2@")
    );
}

/// A chain of diamonds, five instructions each, whose cold side is a call.
fn diamonds(count: usize) -> String {
    let mut text = String::from("target aarch64\nblock0:\nv0@x0 = args\njump block1\n");
    for n in 0..count {
        let [top, hot, cold, next] = [1, 2, 3, 4].map(|offset| 3 * n + offset);
        let value = n + 1;
        writeln!(
            text,
            "block{top}:\nv{value} = add v{n}, v0\nbranch block{hot}, block{cold}"
        )
        .unwrap();
        writeln!(text, "block{hot}:\njump block{next}").unwrap();
        writeln!(
            text,
            "block{cold} cold:\ncall clobbers(all)\njump block{next}"
        )
        .unwrap();
    }
    text + &format!("block{}:\nret v{count}@x0\n", 3 * count + 1)
}

#[test]
fn a_function_of_ten_thousand_instructions_draws_only_what_is_in_view() {
    let seen = browse(
        &diamonds(2000),
        "",
        r##"enter("#value", "v1990");
        const inView = (selector, panel) => {
            const [own, frame] = [selector, panel].map((name) => all(name)[0].getBoundingClientRect());
            return own.right > frame.left && own.left < frame.right && own.bottom > frame.top && own.top < frame.bottom;
        };
        return {
            size: texts("#size")[0],
            elements: all("#timeline *, #listing *, #moves *").length,
            shown: [inView(".stay.selected", "#timeline"), inView("#listing .selected", "#listing"), inView(".block.focus", "#graph")],
        };"##,
    );
    assert_eq!(
        seen["size"],
        "10,003 instructions · 6,002 blocks · 2,001 traces"
    );
    assert!(seen["elements"].as_u64().unwrap() < 3000, "{seen}");
    assert_eq!(seen["shown"], json!([true, true, true]));
}

#[test]
fn too_large_a_page_is_refused() {
    let input = format!("registers p0\nblock0:\n{}ret", "op\n".repeat(500_000));
    assert!(error(&["alloc", "-", "--html", "-"], &input).contains("at most 500000 instructions"));
}
