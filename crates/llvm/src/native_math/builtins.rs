//! The names of OpenCL's builtins: which family a symbol is in, and which have a native form.

/// Functions whose `half_` and `native_` variants are native too. Each variant is its own family.
const WITH_VARIANTS: &str = "sin cos tan exp exp2 exp10 log log2 log10 powr sqrt rsqrt";

/// The other families with a native form.
const NATIVE: &str = "\
    asin acos atan atan2 asinpi acospi atanpi atan2pi sinpi cospi tanpi sincos \
    sinh cosh tanh asinh acosh atanh expm1 log1p pow pown native_recip \
    abs clamp min max fmin fmax mix degrees radians sign step smoothstep \
    ceil floor rint round trunc fabs fma mad ldexp frexp fract copysign fdim fmod \
    cross dot length distance normalize fast_length fast_distance fast_normalize \
    abs_diff add_sat sub_sat hadd rhadd clz ctz popcount mad24 mul24 mad_hi mad_sat mul_hi \
    rotate upsample \
    isequal isnotequal isgreater isgreaterequal isless islessequal islessgreater \
    isfinite isinf isnan isnormal isordered isunordered signbit any all select bitselect \
    convert vload vload_half vloada_half vstore vstore_half vstorea_half \
    atomic_add atomic_sub atomic_xchg atomic_inc atomic_dec atomic_cmpxchg \
    atomic_min atomic_max atomic_and atomic_or atomic_xor \
    atomic_init atomic_load atomic_store atomic_exchange \
    atomic_compare_exchange_strong atomic_compare_exchange_weak \
    atomic_fetch_add atomic_fetch_sub atomic_fetch_or atomic_fetch_xor atomic_fetch_and \
    atomic_fetch_min atomic_fetch_max atomic_flag_test_and_set atomic_flag_clear \
    barrier work_group_barrier sub_group_barrier \
    mem_fence read_mem_fence write_mem_fence atomic_work_item_fence";

/// Builtins that only the library provides.
const NOT_NATIVE: &str = "\
    cbrt erf erfc hypot tgamma lgamma lgamma_r remquo remainder modf rootn \
    half_divide native_divide half_recip ilogb logb maxmag minmag nan nextafter \
    shuffle shuffle2 prefetch printf async_work_group_copy async_work_group_strided_copy \
    wait_group_events";

/// Names that select several families.
const GROUPS: [&str; 2] = ["atomic", "fence"];

const WIDTHS: [&str; 5] = ["16", "2", "3", "4", "8"];
const ROUNDINGS: [&str; 4] = ["_rte", "_rtz", "_rtp", "_rtn"];
const ELEMENT_TYPES: &str = "char uchar short ushort int uint long ulong half float double";

/// Every family with a native form.
pub(super) fn native_families() -> impl Iterator<Item = String> {
    let variants = |name| ["", "half_", "native_"].map(|prefix| format!("{prefix}{name}"));
    let with_variants = WITH_VARIANTS.split(' ').flat_map(variants);
    with_variants.chain(NATIVE.split(' ').map(str::to_owned))
}

/// The native families that a user's `name` selects.
pub(super) fn select(name: &str) -> Result<Vec<String>, String> {
    let wanted = family(name);
    let is_group = GROUPS.contains(&name);
    let matches = |family: &String| match is_group {
        true => family.split('_').any(|word| word == name),
        false => *family == wanted,
    };
    let selected: Vec<_> = native_families().filter(matches).collect();
    if !selected.is_empty() {
        return Ok(selected);
    }
    if NOT_NATIVE.split(' ').any(|known| known == wanted) {
        return Err(format!("the builtin `{name}` has no native form"));
    }
    let mut valid: Vec<_> = native_families().chain(GROUPS.map(str::to_owned)).collect();
    valid.sort();
    let valid: Vec<_> = valid.iter().map(String::as_str).collect();
    Err(crate::suggest::unknown("builtin", name, &valid))
}

/// The family of a symbol: its name without mangling, vector width, type or rounding mode.
pub(super) fn family(symbol: &str) -> String {
    let name = unmangle(symbol).unwrap_or(symbol);
    let name = name.strip_prefix("__clc_").unwrap_or(name);
    if name.starts_with("vload") || name.starts_with("vstore") {
        return strip_any(strip_any(name, &ROUNDINGS), &WIDTHS).to_owned();
    }
    if let Some(target) = name.strip_prefix("convert_") {
        let target = strip_any(strip_any(strip_any(target, &ROUNDINGS), &["_sat"]), &WIDTHS);
        if ELEMENT_TYPES.split(' ').any(|known| known == target) {
            return "convert".to_owned();
        }
    }
    match name
        .strip_prefix("atom_")
        .or_else(|| name.strip_prefix("atomic_"))
    {
        Some(operation) => format!("atomic_{}", strip_any(operation, &["_explicit"])),
        None => name.to_owned(),
    }
}

/// After `_Z` come a length and that many characters.
fn unmangle(symbol: &str) -> Option<&str> {
    let rest = symbol.strip_prefix("_Z")?;
    let (length, rest) = rest.split_at(rest.find(|c: char| !c.is_ascii_digit())?);
    rest.get(..length.parse().ok()?)
}

fn strip_any<'a>(name: &'a str, suffixes: &[&str]) -> &'a str {
    let stripped = suffixes.iter().find_map(|suffix| name.strip_suffix(suffix));
    stripped.unwrap_or(name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn symbols_fall_into_families() {
        for (symbol, expected) in [
            ("sin", "sin"),
            ("_Z3sinDv4_f", "sin"),
            ("_Z9__clc_sinf", "sin"),
            ("__clc_sin", "sin"),
            ("_Z10native_sinf", "native_sin"),
            ("_Z4exp2f", "exp2"),
            ("_Z5mad24iii", "mad24"),
            ("_Z6vload4mPU3AS1Kf", "vload"),
            ("vload16", "vload"),
            ("vstorea_half8_rtz", "vstorea_half"),
            ("_Z22convert_uchar4_sat_rteDv4_f", "convert"),
            ("convert_units", "convert_units"),
            ("atom_add", "atomic_add"),
            ("atomic_fetch_or_explicit", "atomic_fetch_or"),
        ] {
            assert_eq!(family(symbol), expected, "{symbol}");
        }
    }

    #[test]
    fn a_symbol_that_is_badly_mangled_is_in_no_family() {
        let huge = "_Z99999999999999999999999sin";
        for symbol in ["_Z", "_Z3", "_Z9sin", "_ZN2my3sinEf", "_Z1é", huge] {
            assert_eq!(family(symbol), symbol);
        }
    }

    #[test]
    fn every_listed_name_is_its_own_family_and_on_one_list() {
        for name in native_families() {
            assert_eq!(select(&name), Ok(vec![name.clone()]));
        }
        for name in NOT_NATIVE.split(' ') {
            assert!(
                select(name).unwrap_err().contains("no native form"),
                "{name}"
            );
        }
    }

    #[test]
    fn a_group_selects_its_families() {
        assert_eq!(select("fence").unwrap().len(), 4);
        assert!(
            select("atomic")
                .unwrap()
                .contains(&"atomic_xchg".to_owned())
        );
    }
}
