//! The page of a real module, held against the command line.

use crate::browser::Browser;
use crate::{json_of, real, tracera};
use serde_json::Value;
use tempfile::NamedTempFile;

fn browse_bzip2() -> (Browser, NamedTempFile) {
    let (mut browser, page) = (
        Browser::start(),
        NamedTempFile::with_suffix(".html").unwrap(),
    );
    tracera(
        &[
            "alloc",
            &real::path("bzip2"),
            "--html",
            page.path().to_str().unwrap(),
        ],
        "",
    );
    browser.open(page.path(), "");
    (browser, page)
}

/// An instruction's number or `+`, the sign, and each side's text.
type Row = (String, String, [String; 2]);

/// The rows of each function's listing, trace by trace and without labels.
const ROWS: &str = "(async () => {
    const functions = [];
    for (const { position } of index.functions) {
        await choose({ function: position });
        const rows = fn.traces.flatMap(listingOf).filter((row) => !row.block).map(listingRow);
        functions.push(rows.map(({ children }) => [...children].map((cell) => cell.textContent)).map(([number, sign, ours, theirs]) => [number, sign, [ours, theirs]]));
    }
    return functions;
})()";

/// Each function's lines in the command's listing, in the page's words and without remarks.
fn lines(allocator: &str) -> Vec<Vec<String>> {
    let listing = tracera(
        &["alloc", &real::path("bzip2"), "--allocator", allocator],
        "",
    );
    let line = |line: &str| {
        let (number, rest) = line.trim_start().split_once("  ")?;
        let (code, remark) = rest.split_once("  ; ").unwrap_or((rest, ""));
        if number != "+" {
            let is_inst = number.parse::<u32>().is_ok() && !code.starts_with("block");
            return is_inst.then(|| format!("{number} {code}"));
        }
        let (kind, places) = code.split_once(' ')?;
        let about = remark.split(": ").next()?.replace("no value", "(no value)");
        let (value, dead) = about.split_at(about.find(',').unwrap_or(about.len()));
        Some(format!(
            "+ {kind} {value} {}{dead}",
            places.replace("->", "→")
        ))
    };
    let functions = listing.split("\nfunction \"");
    functions
        .map(|text| text.lines().filter_map(line).collect())
        .collect()
}

/// What one side of a row costs each time it runs, in fifths.
fn weight(number: &str, text: &str) -> usize {
    let (defs, uses) = text.split_once(" = ").unwrap_or(("", text));
    match text.split(' ').next().filter(|_| number == "+") {
        Some("move") => 1,
        Some("spill") => 5,
        Some("reload") => 20,
        _ => 5 * defs.matches("@slot").count() + 20 * uses.matches("@slot").count(),
    }
}

#[test]
fn the_rows_are_those_of_the_command_line_and_their_signs_are_true() {
    let (mut browser, _page) = browse_bzip2();
    let ranking = json_of(&["functions", &real::path("bzip2"), "--format", "json"], "");
    let shown = browser.eval("all('#functions .row').map(({ children }) => [...children].map((cell) => cell.textContent))");
    let shown: Vec<Vec<String>> = serde_json::from_value(shown).unwrap();
    assert!(shown.len() > 20);
    for (cells, row) in shown.iter().zip(ranking.as_array().unwrap()) {
        assert_eq!(Value::from(&*cells[6]), row["demangled"]);
        for (cell, name) in cells
            .iter()
            .zip(["cost", "ion_cost", "loss", "worst", "instructions"])
        {
            let (shown, exact) = (cell.parse::<f64>().unwrap(), row[name].as_f64().unwrap());
            assert!(
                (shown - exact).abs() <= 0.005 * exact.abs() + 1e-6,
                "{cells:?}: {row}"
            );
        }
    }

    let functions: Vec<Vec<Row>> = serde_json::from_value(browser.eval(ROWS)).unwrap();
    for (side, allocator) in ["trace", "ion"].into_iter().enumerate() {
        let expected = lines(allocator);
        assert_eq!(functions.len(), expected.len());
        for (rows, expected) in functions.iter().zip(expected) {
            let own = rows.iter().filter(|row| !row.2[side].is_empty());
            let own: Vec<_> = own
                .map(|row| format!("{} {}", row.0, row.2[side].trim_end()))
                .collect();
            assert_eq!(own.len(), expected.len());
            own.iter()
                .zip(&expected)
                .for_each(|(own, line)| assert_eq!(own, line));
        }
    }
    for row @ (number, sign, [ours, theirs]) in functions.iter().flatten() {
        let expected = match weight(number, ours) == weight(number, theirs) {
            true if ours == theirs => "",
            true => "~",
            false => "≠",
        };
        assert_eq!(sign, expected, "{row:?}");
    }
}

#[test]
fn a_bar_lies_under_each_operand_and_leads_from_each_move_that_is_read() {
    let (mut browser, _page) = browse_bzip2();
    let counts = browser.eval(
        "(async () => {
            const counts = { found: 0, missing: 0 };
            for (const { position } of index.functions) {
                await choose({ function: position });
                for (const [side, trace] of fn.sides.flatMap((side) => fn.traces.map((trace) => [side, trace]))) {
                    const lanes = staysAlong(side, trace);
                    for (const stay of [...lanes.values()].flat()) stayText(side, stay);
                    const expect = (place, time) => counts[lanes.get(place)?.some(({ start, end }) => start <= time && time < end) ? 'found' : 'missing']++;
                    trace.blocks.flatMap((block) => block.insts).forEach((inst, at) => {
                        for (const { value, isLate, at: operand } of inst.operands) if (value !== null) expect(side.places[operand], 2 * at + isLate);
                        // The last move before an instruction cannot be overwritten in no time.
                        const last = chargesAt(side, inst, BEFORE).at(-1);
                        if (last && !last.isDead) expect(last.to, 2 * at);
                    });
                }
            }
            return counts;
        })()",
    );
    assert!(
        counts["found"].as_u64() > Some(10_000) && counts["missing"] == 0,
        "{counts}"
    );
}

#[test]
fn nothing_is_cut_off_on_a_narrow_screen() {
    let cut = "(() => {
        const pen = document.createElement('canvas').getContext('2d');
        const widthOf = (text, element) => ((pen.font = getComputedStyle(element).font), pen.measureText(text).width);
        const isCut = (element) => {
            const text = element.selectedOptions?.[0].text ?? element.placeholder;
            if (text) return widthOf(text, element) + (element.placeholder ? 8 : 24) > element.clientWidth;
            return element.scrollWidth > element.clientWidth + 1 || (!element.matches('.row > *') && element.scrollHeight > element.clientHeight + 1);
        };
        const parts = all('html, h1, h2, #trace, input, #chosen, .row > *').filter((element) => element.checkVisibility());
        const titles = all('.side .title').filter((title) => title.getBBox().width + 6 > title.parentNode.width.baseVal.value);
        return [...parts.filter(isCut), ...titles].map((element) => element.outerHTML.slice(0, 200));
    })()";
    let (mut browser, page) = browse_bzip2();
    browser.resize(1024, 768);
    for fragment in [
        "",
        "#function=BZ2_blockSort",
        "#function=BZ2_decompress",
        "#function=BZ2_compressBlock&inst=0",
    ] {
        browser.open(page.path(), fragment);
        assert_eq!(browser.eval(cut), Value::Array(Vec::new()), "{fragment}");
    }
}
