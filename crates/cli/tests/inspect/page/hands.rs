//! What keys and the pointer lead to.

use super::{browse, crowd, diamonds, go_to, page_of, two_functions};
use crate::{LOOP, json_of, named};

/// `main` costs least, and its name and index are parts of the others' names.
const NAMESAKES: &str = r#"(module
  (func $main)
  (func $__main_void_0 (param i32) (result i32) (call $main) (local.get 0))
  (func $MAIN (param i32) (result i32) (call $main) (local.get 0))
  (func $_ZN1a1f17h0000000000000001E)
  (func $_ZN1a1f17h0000000000000002E))"#;

/// The fixed registers force a move of `v0`, and one of the parameter `v2` that it becomes.
const PASSED: &str = "target x86_64
block0:
  v0@rdi, v1@rsi = args
  peek v0@rax
  jump block1(v0)
block1(v2):
  peek v2@rcx
  peek v2@rdx
  v3 = unused v1@rsi
  ret";

#[test]
fn find_puts_a_whole_name_or_an_index_first() {
    let (mut browser, _page) = browse(NAMESAKES, "");
    for (text, first) in [
        ("main", ["main", "MAIN"]),
        ("MAIN", ["MAIN", "main"]),
        ("0", ["main", "__main_void_0"]),
    ] {
        browser.type_text(text);
        assert_eq!(browser.texts("#functions .name")[..2], first);
        browser.press("Enter");
        assert_eq!(browser.text("#name"), first[0]);
        // The next text replaces this one.
        browser.press("f");
    }
}

#[test]
fn the_heading_tells_functions_of_one_name_apart() {
    let twins = named("twin").repeat(2);
    for (input, name, headings) in [
        (NAMESAKES, "a::f", ["a::f index 3", "a::f index 4"]),
        (&twins, "twin", ["twin ", "twin twin#2"]),
    ] {
        let (mut browser, _page) = browse(input, "");
        browser.type_text(name);
        browser.press("Enter");
        assert_eq!(browser.text("#function-view h1"), headings[0]);
        browser.press("f ArrowDown Enter");
        assert_eq!(browser.text("#function-view h1"), headings[1]);
    }
}

#[test]
fn after_sorting_enter_opens_the_first_row_with_its_costliest_move_chosen() {
    let (mut browser, _page) = browse(&two_functions(), "");
    browser.click("[data-order=instructions]");
    browser.press("Enter");
    assert_eq!(browser.text("#name"), "light");
    assert!(browser.sees("#moves .row:first-child.focus") && browser.sees(".marker.focus"));
    assert!(browser.text("#chosen").contains("reload v0"));
}

#[test]
fn go_to_gives_the_keyboard_back() {
    let (mut browser, _page) = browse(&diamonds(40), "");
    go_to(&mut browser, "v30");
    browser.press("n");
    assert!(browser.text("#listing .focus").contains(" v30 "));
    go_to(&mut browser, "v300");
    assert_eq!(browser.eval("document.activeElement.id"), "find");
}

#[test]
fn a_double_click_chooses_what_a_click_does() {
    let input =
        ["a", "b", "c", "d", "e", "f"].map(|name| format!("lir 1\nname {name}\n{}", crowd(24)));
    let (mut browser, page) = browse(&input.concat(), "");
    for (fragment, row) in [
        ("", "[data-function='5'] .name"),
        ("#function=a", "#moves .row:nth-child(3)"),
    ] {
        let addresses = [1, 2].map(|count| {
            browser.open(page.path(), fragment);
            browser.click_times(row, count);
            browser.eval("[location.hash, document.activeElement.id]")
        });
        assert_eq!(addresses[0], addresses[1]);
    }
}

#[test]
fn text_in_a_row_can_be_selected() {
    let (mut browser, _page) = browse(&diamonds(40), "#inst=0");
    browser.drag("#listing [data-value='1']", "#listing [data-value='2']");
    browser.scroll("#listing", 0, 3);
    let selection = browser.eval("String(getSelection())");
    assert!(
        selection.as_str().unwrap().contains("= add v0@"),
        "{selection}"
    );
    assert_eq!(browser.eval("location.hash"), "#inst=0");
}

#[test]
fn a_trail_goes_on_through_parameters_in_both_directions() {
    let (mut browser, page) = browse(PASSED, "");
    for (value, other) in [(0, 2), (2, 0)] {
        browser.open(page.path(), &format!("#value={value}"));
        assert!(browser.sees(&format!(".stay.related[data-value='{other}'] rect")));
        assert!(!browser.sees(".related[data-value='1']"));
        let mut seen = String::new();
        for _ in 0..4 {
            browser.press("n");
            seen += &browser.text("#moves .focus");
            assert_eq!(browser.text("#chosen > b"), format!("v{value}"));
        }
        assert!(
            seen.contains("move v0 ") && seen.contains("move v2 "),
            "{seen}"
        );
    }
}

#[test]
fn a_bar_says_why_it_ends() {
    let (mut browser, _page) = browse(PASSED, "#value=1");
    let read = "v1 in rsi until inst5 last reads it there";
    assert!(browser.text("#chosen").contains(read));
    let mut bars = browser.texts(".stay title");
    let page = page_of(LOOP, &[]);
    browser.open(page.path(), "#inst=0");
    bars.extend(browser.texts(".stay title"));
    let page = page_of(&crowd(1), &[]);
    browser.open(page.path(), "");
    bars.extend(browser.texts(".stay title"));
    for ending in [
        read,
        " until it becomes v2 in block1",
        ", where nothing reads it",
        " until block2 takes it on to block1 as v2",
        " until its spill to slot0: ",
    ] {
        assert!(
            bars.iter().any(|bar| bar.contains(ending)),
            "{ending}: {bars:?}"
        );
    }
}

#[test]
fn the_moves_scroll_to_a_chosen_block() {
    let functions = json_of(&["alloc", "-", "--format", "json"], &diamonds(100));
    let moves = functions[0]["moves"].as_array().unwrap();
    let (mut browser, _page) = browse(&diamonds(100), "");
    for own in [&moves[moves.len() / 2], &moves[moves.len() / 4]] {
        let block = format!("b{}", own["block"]);
        go_to(&mut browser, &block);
        assert_eq!(browser.eval("seen('#moves .here')[0]?.textContent"), block);
    }
}
