use super::*;
use alloc::format;
use alloc::string::ToString;

fn error(text: &str) -> String {
    text.parse::<Options>().unwrap_err().to_string()
}

#[test]
fn separators_spaces_and_case_do_not_matter() {
    let expected = Options {
        trace_building: TraceBuilding::SingleBlock,
        check: false,
        ..Options::default()
    };
    for text in [
        "TraceBuilding=SingleBlock,Check=false",
        "TraceBuilding=SingleBlock;Check=false;",
        "-Djdk.graal.TraceBuilding=SingleBlock -Dgraal.Check=false",
        "jdk.graal.TraceBuilding=SingleBlock; -DCheck=false",
        "tracebuilding = SINGLEBLOCK check =False",
        "\u{feff} ,Check=true\tTraceBuilding= SingleBlock , Check=false,\r\n",
    ] {
        assert_eq!(text.parse(), Ok(expected.clone()), "{text}");
    }
    assert_eq!("".parse(), Ok(Options::default()));
}

#[test]
fn every_field_survives_print_and_parse() {
    for &trace_building in TraceBuilding::ALL {
        for &policy in PolicyKind::ALL {
            let options = Options {
                trace_building,
                schedule_trivial_traces_early: false,
                policy,
                almost_trivial_size: 7,
                num_variables: u32::MAX,
                bottom_up_ratio: 1.0 / 3.0,
                max_freq_share: 1e-9,
                freq_budget: 1.0,
                check: false,
                stress: u64::MAX,
            };
            assert_eq!(options.to_string().parse(), Ok(options));
        }
    }
}

#[test]
fn the_listed_defaults_are_the_defaults() {
    assert_eq!(listing().count(), 10);
    for option in listing() {
        let text = format!("{}={}", option.name, option.default);
        assert_eq!(text.parse(), Ok(Options::default()));
    }
}

#[test]
fn mistakes_get_a_suggestion_and_the_valid_words() {
    assert!(error("TraceBulding=SingleBlock").contains("did you mean `TraceBuilding`?"));
    assert!(error("policy=Loops").contains("did you mean `TraceRAPolicy`?"));
    assert!(error("zzz=1").starts_with("unknown option `zzz`; the options are TraceBuilding, "));
    assert_eq!(
        error("TraceBuilding=bidirektional"),
        "unknown value `bidirektional` for TraceBuilding; did you mean `BiDirectional`? \
         The values are UniDirectional, BiDirectional, SingleBlock"
    );
}

#[test]
fn numbers_out_of_range_are_refused() {
    for value in ["1.5", "-0.1", "NaN", "inf", "half"] {
        let expected = format!("TraceRASumBudget takes a number from 0 to 1, not `{value}`");
        assert_eq!(error(&format!("TraceRASumBudget={value}")), expected);
    }
    assert!(error("TraceRANumVariables=4294967296").contains("a whole number"));
}

#[test]
fn a_missing_name_or_value_is_refused() {
    for text in ["Check", "Check=", "Check=,Stress=1", "Check= Stress=1"] {
        assert!(error(text).starts_with("`Check` has no value"), "{text}");
    }
    assert!(error("=true").contains("no option name"));
}

#[test]
fn a_comma_before_a_digit_is_part_of_the_number() {
    let options: Options = "TraceRABottomUpRatio=0,25,Stress=1,Check=false"
        .parse()
        .unwrap();
    assert_eq!(
        (options.bottom_up_ratio, options.stress, options.check),
        (0.25, 1, false)
    );
    assert!(error("TraceRABottomUpRatio=1,5").ends_with("from 0 to 1, not `1,5`"));
    assert!(error("TraceRANumVariables=1,000").ends_with("2^32 - 1, not `1,000`"));
}

#[test]
fn another_separator_is_named_as_the_fault() {
    for (text, start) in [
        ("Stress=1&Check=false", "Stress=1&Check"),
        ("Stress = 1/Check = true", "Stress=1/Check"),
        ("Stress=1Check=false", "Stress=1Check"),
        ("Check==true", "Check="),
    ] {
        let message = error(text);
        assert!(message.starts_with(&format!("`{start}` ")), "{message}");
        assert!(message.contains("second `=`"), "{message}");
    }
}

#[test]
fn a_refused_string_changes_nothing() {
    let mut options = Options::default();
    assert!(options.apply("Check=false,Stress=x").is_err());
    assert_eq!(options, Options::default());
}
