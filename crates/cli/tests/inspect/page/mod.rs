//! The page, used in a browser.

mod hands;
mod looks;
mod real;

use crate::browser::Browser;
use crate::{AWKWARD_NAMES, CALLER, LOOP, SQLITE, error, json_of, named, tracera};
use serde_json::{Value, json};
use std::fmt::Write;
use std::fs;
use tempfile::NamedTempFile;

pub fn page_of(input: &str, flags: &[&str]) -> NamedTempFile {
    let page = NamedTempFile::with_suffix(".html").unwrap();
    let args = ["alloc", "-", "--html", page.path().to_str().unwrap()];
    tracera(&[&args, flags].concat(), input);
    page
}

fn browse(input: &str, fragment: &str) -> (Browser, NamedTempFile) {
    let (mut browser, page) = (Browser::start(), page_of(input, &[]));
    browser.open(page.path(), fragment);
    (browser, page)
}

fn go_to(browser: &mut Browser, text: &str) {
    browser.click("#find");
    browser.eval("all('#find')[0].select()");
    browser.type_text(text);
    browser.press("Enter");
}

/// `light` is the larger, and `heavy` reloads a thousand times as often.
fn two_functions() -> String {
    let heavy = named("heavy")
        .replace("count=100", "count=36892")
        .replace("block3 count=1", "block3 count=1000");
    named("light").replace("  ret", "  op\n  op\n  ret") + &heavy
}

/// A chain of diamonds, five instructions each, whose cold side is a call.
fn diamonds(count: usize) -> String {
    let mut text = String::from("target aarch64\nblock0:\nv0@x0 = args\njump block1\n");
    for n in 0..count {
        let [top, hot, cold, next] = [1, 2, 3, 4].map(|offset| 3 * n + offset);
        let value = n + 1;
        writeln!(
            text,
            "block{top}:\nv{value} = add v{n}, v0\nbranch block{hot}, block{cold}\n\
             block{hot}:\njump block{next}\n\
             block{cold} cold:\ncall clobbers(all)\njump block{next}"
        )
        .unwrap();
    }
    text + &format!("block{}:\nret v{count}@x0\n", 3 * count + 1)
}

/// `count` values that live across a call, and are then all read by one instruction.
fn crowd(count: usize) -> String {
    let each = |line: fn(usize) -> String| (0..count).map(line).collect::<String>();
    format!(
        "target aarch64\nblock0:\n{}call clobbers(all)\nconsume{}\nret\n",
        each(|value| format!("v{value} = make\n")),
        each(|value| format!(" v{value}")),
    )
}

#[test]
fn the_page_shows_both_allocations_and_follows_a_value_everywhere() {
    let (mut browser, _page) = browse(LOOP, "#inst=5");
    assert_eq!(browser.texts("#summary tr + tr th"), ["tracera", "Ion"]);
    let hues = browser.eval("all('.block').map((block) => block.getAttribute('style'))");
    assert!(hues[0] == hues[2] && hues[0] != hues[3], "{hues}");
    let widths = browser.eval("all('.edge').map((edge) => +edge.getAttribute('stroke-width'))");
    assert!(widths[1].as_f64() > widths[2].as_f64(), "{widths}");
    assert!(!browser.sees(".selected"));

    browser.click("#graph .block");
    assert_eq!(
        browser.texts(".pressure")[0],
        "integer values live: at most 2, for 14 registers"
    );
    browser.click(".stay[data-value='0']");
    assert!(browser.texts(".stay.selected title")[0].starts_with("v0 in rdi until "));
    assert_eq!(
        browser.texts(".block.selected text"),
        ["b0", "b1", "b2", "b3"]
    );
    assert_eq!(browser.texts("#listing .selected")[0], "v0@rdi");
    assert_eq!(browser.texts("#moves .selected"), ["v0", "v0"]);
    browser.press("Escape");
    assert!(browser.texts(".selected").is_empty());
}

#[test]
fn a_page_of_several_functions_opens_on_their_ranking() {
    let (mut browser, _page) = browse(&two_functions(), "");
    assert!(browser.sees("#functions .name") && !browser.sees("#listing"));
    assert_eq!(browser.texts("#functions .name"), ["heavy", "light"]);
    browser.click("[data-order=instructions]");
    assert_eq!(browser.texts("#functions .name"), ["light", "heavy"]);
    browser.click("#filter");
    browser.type_text("EAV");
    assert_eq!(browser.texts("#functions .name"), ["heavy"]);
    browser.press("Enter");
    assert_eq!(browser.text("#name"), "heavy");
    assert_eq!(browser.text(".block.focus text"), "b3");
}

#[test]
fn back_undoes_each_choice() {
    let (mut browser, _page) = browse(&two_functions(), "#function=heavy&inst=0");
    let chosen = |browser: &mut Browser| {
        let value = browser.texts("#chosen > b").concat();
        format!("{} {value}", browser.text("#name"))
    };
    browser.click("#listing [data-value='0']");
    browser.click("#listing [data-value='3']");
    browser.click("#all");
    browser.click("[data-function='0']");
    assert_eq!(chosen(&mut browser), "light v0");
    browser.go(-1);
    assert!(browser.sees("#functions .name"));
    for expected in ["heavy v3", "heavy v0", "heavy "] {
        browser.go(-1);
        assert_eq!(chosen(&mut browser), expected);
    }
    browser.go(1);
    assert_eq!(browser.texts("#listing .selected")[0], "v0@rdi");
}

#[test]
fn the_keyboard_alone_chooses_functions_blocks_instructions_values_and_moves() {
    let (mut browser, _page) = browse(&two_functions(), "");
    let tab_to = |browser: &mut Browser, panel: &str| {
        let reached = (0..60).any(|_| {
            browser.press("Tab");
            browser.eval("document.activeElement.id") == panel
        });
        assert!(reached, "Tab does not reach {panel}");
    };
    browser.press("ArrowDown Enter");
    assert_eq!(browser.text("#name"), "light");

    assert!(browser.text("#moves .focus").contains("reload v0"));
    browser.press("ArrowDown");
    assert!(browser.text("#moves .focus").contains("spill v0"));
    assert!(browser.text("#listing .focus").contains("spill v0"));

    tab_to(&mut browser, "graph");
    browser.press("Home ArrowDown ArrowDown");
    assert_eq!(browser.text(".block.focus text"), "b2");
    browser.press("ArrowRight");
    assert_ne!(browser.text(".block.focus text"), "b2");
    browser.press("ArrowLeft ArrowUp");
    assert_eq!(browser.text("#listing .focus .number"), "2");

    tab_to(&mut browser, "timeline");
    browser.press("ArrowRight");
    assert_eq!(browser.text("#listing .focus .number"), "3");

    tab_to(&mut browser, "listing");
    browser.press("Home ArrowDown");
    assert!(browser.text("#listing .focus").contains("spill v0"));
    for _ in 0..9 {
        if browser.text("#listing .focus .number") != "2" {
            browser.press("ArrowDown");
        }
    }
    browser.press("Escape");
    browser.press("ArrowRight ArrowRight");
    assert_eq!(browser.text("#chosen > b"), "v3");
}

#[test]
fn a_link_to_a_value_and_a_click_on_its_bar_scroll_every_panel() {
    let (mut browser, _page) = browse(&diamonds(2000), "#value=1990");
    assert_eq!(
        browser.text("#size"),
        "10,003 instructions · 6,002 blocks · 2,001 traces"
    );
    let marks = [
        ".stay.selected rect",
        "#listing .selected",
        "#moves .selected",
        ".block.focus rect",
    ];
    assert_eq!(marks.map(|mark| browser.sees(mark)), [true; 4]);
    let elements = browser.eval("all('*').length");
    assert!(elements.as_u64().unwrap() < 3000, "{elements}");

    browser.scroll("#timeline", -60_000, 0);
    assert!(!browser.sees(marks[0]));
    browser.click(".stay:not([data-value='0']) rect");
    let value: u32 = browser.text("#chosen > b")[1..].parse().unwrap();
    assert!((1..1500).contains(&value), "{value}");
    assert_eq!(marks.map(|mark| browser.sees(mark)), [true; 4]);
}

#[test]
fn a_click_on_a_move_chooses_its_value_and_tells_its_reason() {
    let (mut browser, _page) = browse(LOOP, "#value=3");
    browser.click("#moves .row .where");
    assert_eq!(browser.text("#chosen > b"), "v0");
    assert_eq!(browser.text(".block.focus text"), "b3");
    assert!(browser.sees(".marker.focus"));
    for place in ["#chosen", "#moves .focus", "#listing .focus"] {
        let text = browser.text(place);
        assert!(text.contains("reload v0 slot0 → rdi"), "{text}");
        assert!(text.contains("loop at block1"), "{text}");
    }
    browser.click("#next");
    let reason = browser.text("#chosen");
    assert!(reason.contains("by the call at inst5"), "{reason}");
    browser.click("#chosen button");
    assert_eq!(browser.text("#listing .focus .number"), "5");
}

#[test]
fn slots_have_lanes_and_a_values_moves_have_next_and_previous() {
    let (mut browser, _page) = browse(&diamonds(40), "#value=30");
    let step = |browser: &mut Browser, expected: [&str; 2]| {
        let text = browser.text("#chosen");
        assert!(expected.iter().all(|part| text.contains(part)), "{text}");
        assert!(browser.sees("#listing .focus") && browser.sees(".marker.focus"));
    };
    browser.click("#next");
    step(&mut browser, ["move 1 of 2", "spill v30"]);
    let bars = browser.texts(".side:first-child .stay.selected title");
    assert!(bars.iter().any(|bar| bar.starts_with("v30 in slot")));
    browser.press("n");
    step(&mut browser, ["move 2 of 2", "reload v30"]);
    browser.click("#previous");
    step(&mut browser, ["move 1 of 2", "spill v30"]);
    browser.press("p");
    step(&mut browser, ["move 2 of 2", "reload v30"]);
}

#[test]
fn the_trace_menu_shows_whole_figures_and_sorts() {
    let input = two_functions().replace("block3 count=1000", "block3 count=50000");
    let (mut browser, _page) = browse(&input, "#function=heavy&inst=0");
    browser.eval("all('#trace')[0].focus()");
    let entries = browser.texts("#trace option");
    assert!(
        entries
            .concat()
            .contains(" top frequency 50000 · cost: tracera ")
    );
    let fits = "(() => {
        const [menu, pen] = [all('#trace')[0], document.createElement('canvas').getContext('2d')];
        pen.font = getComputedStyle(menu).font;
        const isWhole = (option) => pen.measureText(option.text).width + 16 <= menu.clientWidth;
        return [...menu.options].every(isWhole) && menu.getBoundingClientRect().right <= innerWidth;
    })()";
    assert_eq!(browser.eval(fits), true);

    browser.press("ArrowDown");
    assert_ne!(browser.text(".block.focus text"), "b0");
    assert_eq!(browser.eval("all('#trace')[0].value"), "1");

    let page = page_of(&fs::read_to_string(SQLITE).unwrap(), &[]);
    browser.open(page.path(), "");
    browser.press("Enter");
    browser.eval("all('#trace-order')[0].focus()");
    for label in ["top frequency ", "cost: tracera "] {
        browser.press("ArrowDown");
        let figure = |entry: &String| -> f64 {
            let rest = entry.split_once(label).unwrap().1;
            rest.split([' ', ',']).next().unwrap().parse().unwrap()
        };
        let figures: Vec<_> = browser.texts("#trace option").iter().map(figure).collect();
        assert!(figures.is_sorted_by(|a, b| a >= b), "{figures:?}");
        assert!(figures.first() > figures.last(), "{figures:?}");
    }
    assert_eq!(browser.eval(fits), true);
}

#[test]
fn no_operand_is_cut_off_and_both_allocators_lanes_are_in_view() {
    let (mut browser, _page) = browse(&crowd(24), "#inst=25");
    let operands = browser.eval(
        "all('#listing .focus [data-value]').map((operand) => {
            const { x, y, width, height } = operand.getClientRects()[0];
            return document.elementFromPoint(x + width - 3, y + height / 2) === operand;
        })",
    );
    assert_eq!(operands, json!([true; 48].to_vec()));
    assert!(browser.sees(".side:first-child .stay rect"));
    assert!(browser.sees(".side:last-child .stay rect"));
    let overflow =
        "[document.body.scrollWidth > innerWidth, document.body.scrollHeight > innerHeight]";
    assert_eq!(browser.eval(overflow), json!([false, false]));

    browser.scroll("#timeline", 0, 10_000);
    let lanes = browser
        .eval("seen('.side:last-child .stay rect').map((bar) => bar.parentNode.textContent)");
    assert!(lanes.to_string().contains(" in slot23"), "{lanes}");
}

#[test]
fn the_last_row_can_be_reached_below_rows_that_wrap() {
    // Line breaks take more lines than the list expects.
    let wide = format!("\"{}\"\n", "op\\n".repeat(4));
    let input = format!("registers p0\nblock0:\n{}ret", wide.repeat(12));
    let (mut browser, _page) = browse(&input, "#inst=12");
    assert!(browser.sees("#listing .focus"));
    browser.scroll("#listing", 0, -10_000);
    assert!(!browser.sees("#listing .focus"));
    browser.scroll("#listing", 0, 10_000);
    assert!(browser.sees("#listing .focus"));
}

#[test]
fn a_link_names_its_function_on_every_page_of_the_module() {
    let input = two_functions() + &named("heavy").replace("= add", "= twin");
    let (mut browser, whole) = browse(&input, "");
    let mut link_to = |position: u32| {
        browser.open(whole.path(), "");
        browser.click(&format!("[data-function='{position}']"));
        browser.click("#moves .row");
        browser.eval("location.hash").as_str().unwrap().to_owned()
    };
    let [light, heavy, twin] = [0, 1, 2].map(&mut link_to);

    let part = page_of(&input, &["--function", "heavy"]);
    browser.open(part.path(), &heavy);
    assert_eq!(browser.text("#name"), "heavy");
    assert!(browser.text("#moves .focus").starts_with("4000reload v0"));
    browser.open(part.path(), &twin);
    assert!(browser.text("#moves .focus").starts_with("4reload v0"));

    let single = page_of(&two_functions(), &["--function", "heavy"]);
    for page in [part, single] {
        browser.open(page.path(), &light);
        assert!(browser.sees("#missing") && !browser.sees("#listing"));
        assert!(browser.text("#missing").contains("“light”"));
    }
}

#[test]
fn the_box_tells_values_from_blocks_instructions_and_places() {
    let (mut browser, _page) = browse(&diamonds(100), "#inst=0");
    go_to(&mut browser, "b75");
    assert_eq!(browser.text(".block.focus text"), "b75");
    go_to(&mut browser, "inst7");
    assert_eq!(browser.text("#listing .focus .number"), "7");
    assert!(browser.texts(".selected").is_empty());
    for (text, answer) in [
        ("slot2100", "No move uses slot2100."),
        ("v500", "There is no v500."),
        ("block999", "There is no block999."),
        ("q21", "Type a value, block, inst, trace, slot or register."),
    ] {
        go_to(&mut browser, text);
        assert_eq!(browser.text("#found"), answer);
        assert!(browser.texts(".selected").is_empty());
    }
    for place in ["slot1", "x0"] {
        go_to(&mut browser, place);
        assert!(browser.text("#moves .focus").contains(place));
    }
    for text in ["v75", " 75 ", "V75@x1"] {
        browser.press("Escape");
        go_to(&mut browser, text);
        assert_eq!(browser.text("#chosen > b"), "v75");
    }
}

#[test]
fn markers_at_one_point_do_not_hide_each_other() {
    // A swap with no free register, which takes a register's lane more than once.
    let swap = "target x86_64\nregisters rax rcx rdx\nblock0:
        v0@rax, v1@rcx, v2@rdx = args
        v3@rax = first v0@rcx, v1@rdx, v2@rax
        second v0@rax, v1@rcx, v2@rdx
        ret v3@rax";
    let (mut browser, _page) = browse(swap, "");
    let function = &json_of(&["alloc", "-", "--format", "json"], swap)[0];
    let moves = function["moves"].as_array().unwrap();
    let points = |moves: &[Value]| moves[0]["inst"] == moves[1]["inst"];
    assert!(moves.windows(2).any(points), "{function}");
    let markers = "seen('.side:first-child .marker').length";
    assert_eq!(browser.eval(markers), moves.len());
    let overlaps = "all('.marker').map((marker) => marker.getBoundingClientRect()).filter((a, at, boxes) =>
        boxes.slice(0, at).some((b) => a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom)).length";
    assert_eq!(browser.eval(overlaps), 0);
}

#[test]
fn the_legend_stands_out_in_both_colour_schemes() {
    let (mut browser, _page) = browse(LOOP, "");
    assert!(browser.sees("#legend .swatch"));
    for scheme in ["light", "dark"] {
        let contrasts = browser.eval(&format!(
            "document.documentElement.style.colorScheme = '{scheme}';
            all('#legend b').map((key) => contrast(getComputedStyle(key).borderColor, getComputedStyle(document.body).backgroundColor))"
        ));
        let contrasts: Vec<f64> = serde_json::from_value(contrasts).unwrap();
        assert!(contrasts.len() == 5 && contrasts.iter().all(|&ratio| ratio >= 3.0));
    }
}

#[test]
fn rows_where_the_allocators_differ_are_marked() {
    let (mut browser, _page) = browse(LOOP, "#inst=0");
    let rows = browser.eval(
        "all('#listing .row:not(.label)').map((row) => [row.matches('.differs'), ...[1, 2, 3].map((at) => row.children[at].textContent)])",
    );
    let rows: Vec<(bool, String, String, String)> = serde_json::from_value(rows).unwrap();
    for (is_tinted, sign, ours, theirs) in &rows {
        assert_eq!(sign.is_empty(), ours == theirs, "{rows:?}");
        assert_eq!(*is_tinted, sign == "≠");
    }
    assert!(rows.iter().any(|row| row.0) && rows.iter().any(|row| row.1.is_empty()));

    // Both reload all values before the last but one instruction, each in an order of its own.
    let page = page_of(&crowd(6), &[]);
    browser.open(page.path(), "#inst=7");
    assert_eq!(browser.texts("#listing .reload").len(), 12);
    assert!(browser.texts("#listing .differs .reload").is_empty());
}

#[test]
fn a_stack_operand_is_ranked_among_the_moves() {
    let input = LOOP.replace("  branch", "  peek v0@stack\n  branch");
    let (mut browser, _page) = browse(&input, "");
    let first = &browser.texts("#moves .row")[0];
    assert!(first.starts_with("400stack use v0 slot0"), "{first}");
    assert!(browser.sees(".marker.stack"));
}

#[test]
fn compiled_code_shows_mnemonics_and_callees() {
    let page = page_of(CALLER, &["--target", "aarch64-unknown-linux-gnu"]);
    let mut browser = Browser::start();
    browser.open(page.path(), "#function=caller");
    let mnemonics = browser.texts("#listing b");
    assert!(mnemonics.contains(&"bl".into()), "{mnemonics:?}");
    assert_eq!(browser.texts("#listing .callee")[0], "<shape::area(int)>");
    browser.open(page.path(), "#function=_ZN5shape4areaEi");
    assert_eq!(browser.text("#name"), "shape::area(int)");
    assert!(
        browser
            .text("#trace")
            .starts_with("trace 0 · linear scan · ")
    );
}

#[test]
fn a_long_callee_is_cut_in_the_lists_and_whole_in_the_line_of_detail() {
    let symbol = "_ZNK8geometry7polygonIdE14perimeter_withERKNS_6metricIdEE";
    let (mut browser, _page) = browse(
        &CALLER.replace("_ZN5shape4areaEi", symbol),
        "#function=caller",
    );
    let is_cut = |row: &String| row.contains(" (…perimeter_with)");
    let position = browser.texts("#moves .row").iter().position(is_cut);
    browser.click(&format!("#moves .row:nth-child({})", position.unwrap() + 1));
    let whole =
        "(geometry::polygon<double>::perimeter_with(geometry::metric<double> const&) const)";
    assert!(browser.text("#chosen").ends_with(whole));
}

#[test]
fn names_and_opcodes_stay_text() {
    let input = AWKWARD_NAMES
        .map(named)
        .concat()
        .replace("= add", "= \"</script><img>\"");
    let (mut browser, page) = browse(&input, "#function=<img>&trace=x&inst=77");
    assert!(browser.text("#missing").contains("“<img>”"));
    assert_eq!(browser.texts("#functions .name"), AWKWARD_NAMES);
    for (position, name) in AWKWARD_NAMES.into_iter().enumerate() {
        browser.click(&format!("[data-function='{position}']"));
        browser.click("#graph .block");
        let link = browser.eval("location.hash");
        browser.open(page.path(), link.as_str().unwrap());
        assert_eq!(browser.text("#name"), name);
        assert!(browser.text("#listing").contains("= </script><img> v2@"));
        assert!(browser.texts("img").is_empty());
        browser.click("#all");
    }
}

#[test]
fn a_link_to_what_the_function_lacks_still_opens_it() {
    let (mut browser, _page) = browse(LOOP, "#value=900&inst=900&trace=900&move=900&side=7");
    assert_eq!(browser.text("#found"), "There is no v900.");
    assert!(browser.sees("#listing .focus"));
}

#[test]
fn too_large_a_page_is_refused() {
    let input = format!("registers p0\nblock0:\n{}ret", "op\n".repeat(500_000));
    assert!(error(&["alloc", "-", "--html", "-"], &input).contains("at most 500000 instructions"));
}
