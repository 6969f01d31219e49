//! The passes on modules of 50,000 functions. `benches/scaling.rs` times the same modules.

use crate::support::*;
use tracera_testing::llvm::SHAPES;

#[test]
fn modules_of_fifty_thousand_functions_are_transformed() {
    for shape in SHAPES {
        let (passes, unwanted) = match shape.has_kernels {
            true => (
                "remove-args",
                &["%spare", "poison", "\"sampler\", i32 2"][..],
            ),
            false => (
                "native-math<all>",
                &["call float @inner", "define float @_Z3sin"][..],
            ),
        };
        let command = &mut command(TRACERA_OPT, &format!("- -S --passes '{passes}'"));
        let (result, warnings) = succeed(command, (shape.generate)(50_000));
        assert_eq!(warnings, "", "{}", shape.name);
        assert!(
            result.matches("\ndefine ").count() >= 25_000,
            "{}",
            shape.name
        );
        for text in unwanted {
            assert!(!result.contains(text), "{}: {text} remains", shape.name);
        }
    }
}
