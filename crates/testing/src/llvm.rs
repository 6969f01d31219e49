//! LLVM modules of any size, in the shapes that would make a careless pass quadratic or overflow its
//! stack.

/// A module of about `n` functions, and what to run on it.
pub struct Shape {
    pub name: &'static str,
    pub generate: fn(n: usize) -> String,
    /// Whether it is for argument removal, rather than native math.
    pub has_kernels: bool,
}

pub const SHAPES: [Shape; 6] = [
    Shape {
        name: "library: half native, half calling them",
        generate: library,
        has_kernels: false,
    },
    Shape {
        name: "library: one chain of calls",
        generate: library_chain,
        has_kernels: false,
    },
    Shape {
        name: "library: one builtin calls all",
        generate: library_fan,
        has_kernels: false,
    },
    Shape {
        name: "kernels: annotated, in llvm.used",
        generate: kernels,
        has_kernels: true,
    },
    Shape {
        name: "kernels: one chain of calls",
        generate: kernel_chain,
        has_kernels: true,
    },
    Shape {
        name: "kernels: all call one",
        generate: kernel_callers,
        has_kernels: true,
    },
];

fn repeat(n: usize, item: impl Fn(usize) -> String) -> String {
    (0..n).map(item).collect()
}

fn builtin(name: &str, body: &str) -> String {
    format!("define float @{name}(float %x) noinline !clspv_libclc_builtin !{{}} {{\n{body}\n}}\n")
}

fn library(n: usize) -> String {
    let pair = |i| {
        let body = format!(
            "%s = call float @_Z3sinf{i}(float %x)\n%y = call float @inner(float %s)\nret float %y"
        );
        builtin(&format!("_Z3sinf{i}"), "ret float %x") + &builtin(&format!("_Z3erff{i}"), &body)
    };
    repeat(n / 2, pair) + &builtin("inner", "%y = fneg float %x\nret float %y")
}

fn library_chain(n: usize) -> String {
    let link = |i: usize| {
        let body = format!("%y = call float @inner{}(float %x)\nret float %y", i + 1);
        builtin(&format!("inner{i}"), &body)
    };
    repeat(n, link) + &builtin(&format!("inner{n}"), "%y = fneg float %x\nret float %y")
}

fn library_fan(n: usize) -> String {
    let branches = "%c = fcmp olt float %x, 0.0\nbr i1 %c, label %a, label %b\n\
                    a:\nret float 0.0\nb:\nret float %x";
    let calls = repeat(n, |i| format!("%y{i} = call float @inner{i}(float %x)\n"));
    repeat(n, |i| builtin(&format!("inner{i}"), branches))
        + &builtin("erf", &(calls + "ret float %x"))
}

fn kernel(i: usize, body: &str) -> String {
    format!(
        "define spir_kernel void @k{i}(ptr %out, i32 %spare, i32 %value) \
         !kernel_arg_addr_space !{{i32 1, i32 0, i32 0}} {{\n{body}\nret void\n}}\n"
    )
}

const STORE: &str = "store i32 %value, ptr %out";

fn kernels(n: usize) -> String {
    let list = |item: fn(usize) -> String| (0..n).map(item).collect::<Vec<_>>().join(", ");
    let (pointers, nodes) = (list(|i| format!("ptr @k{i}")), list(|i| format!("!{i}")));
    repeat(n, |i| {
        kernel(i, STORE) + &format!("!{i} = !{{ptr @k{i}, !\"sampler\", i32 2}}\n")
    }) + &format!("@llvm.used = appending global [{n} x ptr] [{pointers}]\n")
        + &format!("!amdgcn.annotations = !{{{nodes}}}\n")
}

fn calling(i: usize, callee: usize) -> String {
    kernel(
        i,
        &format!("call void @k{callee}(ptr %out, i32 %spare, i32 %value)"),
    )
}

fn kernel_chain(n: usize) -> String {
    repeat(n, |i| calling(i, i + 1)) + &kernel(n, STORE)
}

fn kernel_callers(n: usize) -> String {
    repeat(n, |i| calling(i, n)) + &kernel(n, STORE)
}
