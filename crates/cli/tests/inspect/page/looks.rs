//! What can be read on the page.

use super::{browse, diamonds};
use crate::{LOOP, named, tracera};

#[test]
fn a_long_callee_keeps_a_part_that_tells() {
    let (mut browser, _page) = browse(LOOP, "");
    let long = "a_template_argument_that_makes_the_name_long";
    for (name, short) in [
        (
            format!("json::parser<{long}>::operator()(int) const"),
            "…parser::operator",
        ),
        (
            format!("bool std::less<{long}>::operator<(int, int)"),
            "…less::operator",
        ),
        (format!("void sort<{long}>(int*) const &"), "…sort"),
        (format!("int draw<{long} > (shape*) [clone .cold]"), "…draw"),
        (
            format!("<F as Fn() -> {long}>::call::{{{{closure}}}}"),
            "…call::{{closure}}",
        ),
        (
            format!("<{long}>"),
            "<a_template_argument_that_makes_the_name…",
        ),
    ] {
        assert_eq!(browser.eval(&format!("shortened({name:?})")), short);
    }
}

#[test]
fn a_hovered_row_does_not_look_chosen() {
    let (mut browser, _page) = browse(&diamonds(10), "");
    let other = "#moves .row:not(.focus)";
    let look = |selector| {
        format!(
            "(({{ backgroundColor, outlineStyle }}) => [backgroundColor, outlineStyle])(getComputedStyle(all({selector:?})[0]))"
        )
    };
    let (chosen, idle) = (
        browser.eval(&look("#moves .focus")),
        browser.eval(&look(other)),
    );
    browser.hover(other);
    let hovered = browser.eval(&look(other));
    assert!(hovered[0] != chosen[0] && hovered != idle, "{hovered}");
}

#[test]
fn hints_are_readable_in_both_colour_schemes() {
    let (mut browser, _page) = browse(LOOP, "#inst=0");
    for scheme in ["light", "dark"] {
        browser.eval(&format!(
            "document.documentElement.style.colorScheme = '{scheme}'"
        ));
        let contrasts = browser.eval(
            "[
                ...all('input').map((box) => contrast(getComputedStyle(box, '::placeholder').color, getComputedStyle(box).backgroundColor)),
                ...all('#chosen .faint, #size').map((hint) => contrast(getComputedStyle(hint).color, getComputedStyle(document.body).backgroundColor)),
            ]",
        );
        let contrasts: Vec<f64> = serde_json::from_value(contrasts).unwrap();
        assert!(
            contrasts.len() == 4 && contrasts.iter().all(|&ratio| ratio >= 4.5),
            "{contrasts:?}"
        );
    }
}

#[test]
fn a_column_has_one_notation() {
    let costing =
        |count: &str| named("f").replace("block3 count=1", &format!("block3 count={count}"));
    for (counts, has_exponent) in [
        (["0.00001", "1", "90000000"], false),
        (["0.00001", "1", "5e14"], true),
    ] {
        let input = counts.map(costing).concat();
        let (mut browser, _page) = browse(&input, "");
        let mut figures = browser.texts("#functions .figure:first-child");
        browser.press("Enter");
        figures.extend(browser.texts("#moves .number, #summary td:last-child"));
        let ranking = tracera(&["functions", "-"], &input);
        let costs = ranking
            .lines()
            .skip(1)
            .flat_map(|line| line.split_whitespace().take(4));
        figures.extend(costs.map(String::from));
        assert!(figures.len() > 15);
        assert!(
            figures
                .iter()
                .all(|figure| figure.contains('e') == has_exponent),
            "{figures:?}"
        );
    }
}
