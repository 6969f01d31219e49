//! Generated Cranelift IR under high pressure: loops, switches, calls with many arguments and
//! results, mixed conventions, `try_call`, tail calls, 128-bit integers and vectors.
//!
//! Every value ends up in a hash that the program returns, so none is dead.

use crate::agreed;
use std::fmt::{self, Display};
use tracera_cli::clif::File;
use tracera_cli::clif::run::{Verdict, run, runnable_isas};
use tracera_cli::input::Input;
use tracera_testing::{dice::Dice, seeds};

type Type = &'static str;

/// The first three pass through any convention.
const TYPES: [Type; 6] = ["i64", "i32", "f64", "i128", "i32x4", "i8"];

#[derive(Clone, Copy)]
struct Value(usize, Type);

impl Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "v{}", self.0)
    }
}

fn list(items: impl IntoIterator<Item = impl Display>) -> String {
    let items: Vec<String> = items.into_iter().map(|item| item.to_string()).collect();
    items.join(", ")
}

#[derive(Clone)]
struct Signature {
    params: Vec<Type>,
    results: Vec<Type>,
    convention: &'static str,
}

impl Signature {
    fn random(dice: &mut Dice, earlier: &[Signature]) -> Self {
        let convention = dice.pick(&["tail", "tail", "system_v", "fast", "windows_fastcall"]);
        let types = &TYPES[..if convention == "windows_fastcall" {
            3
        } else {
            6
        }];
        let [params, mut results] = [24, 16].map(|most| {
            let count = 1 + dice.small(most);
            (0..count).map(|_| dice.pick(types)).collect::<Vec<_>>()
        });
        if let Some(last) = earlier.last().filter(|last| last.convention == convention) {
            results.clone_from(&last.results);
        }
        Self {
            params,
            results,
            convention,
        }
    }
}

impl Display for Signature {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (params, results) = (list(&self.params), list(&self.results));
        write!(f, "({params}) -> {results} {}", self.convention)
    }
}

/// Writes one function, which may call the earlier ones.
struct Writer<'a> {
    dice: &'a mut Dice<'static>,
    callees: &'a [Signature],
    text: String,
    names: usize,
    /// The current value of each variable. The first is an `i64`, and there is one of each type.
    variables: Vec<Value>,
}

impl Writer<'_> {
    fn line(&mut self, line: String) {
        self.text += &line;
        self.text.push('\n');
    }

    fn value(&mut self, ty: Type) -> Value {
        self.names += 1;
        Value(self.names, ty)
    }

    fn block(&mut self) -> String {
        self.names += 1;
        format!("block{}", self.names)
    }

    fn start(&mut self, block: &str, types: impl IntoIterator<Item = Type>) -> Vec<Value> {
        let params: Vec<Value> = types.into_iter().map(|ty| self.value(ty)).collect();
        let declared = list(params.iter().map(|param| format!("{param}: {}", param.1)));
        self.line(format!("{block}({declared}):"));
        params
    }

    /// Starts a block that takes all the variables.
    fn resume(&mut self, block: &str) {
        let types: Vec<Type> = self.variables.iter().map(|variable| variable.1).collect();
        self.variables = self.start(block, types);
    }

    /// `block` with all the variables, some of them swapped.
    fn edge(&mut self, block: &str) -> String {
        let mut args = self.variables.clone();
        for _ in 0..self.dice.small(args.len()) {
            let [a, b] = [(); 2].map(|()| self.dice.below(args.len()));
            if args[a].1 == args[b].1 {
                args.swap(a, b);
            }
        }
        format!("{block}({})", list(args))
    }

    fn op(&mut self, ty: Type, text: String) -> Value {
        let value = self.value(ty);
        self.line(format!("  {value} = {text}"));
        value
    }

    fn variable(&mut self, ty: Type) -> usize {
        let all = 0..self.variables.len();
        self.dice
            .pick_any(all.filter(|&at| self.variables[at].1 == ty))
            .unwrap()
    }

    fn read(&mut self, ty: Type) -> Value {
        let at = self.variable(ty);
        self.variables[at]
    }

    fn read_all(&mut self, types: &[Type]) -> String {
        list(types.iter().map(|ty| self.read(ty)))
    }

    fn constant(&mut self, ty: Type, number: usize) -> Value {
        self.op(ty, format!("iconst.{ty} {number}"))
    }

    /// A value of type `ty` made from the `i64` in `bits`.
    fn convert(&mut self, bits: Value, ty: Type) -> Value {
        match ty {
            "i64" => self.op(ty, format!("bswap {bits}")),
            "f64" => self.op(ty, format!("fcvt_from_sint.f64 {bits}")),
            "i128" => self.op(ty, format!("iconcat {bits}, {}", self.variables[0])),
            "i32x4" => {
                let lane = self.convert(bits, "i32");
                self.op(ty, format!("splat.i32x4 {lane}"))
            }
            _ => self.op(ty, format!("ireduce.{ty} {bits}")),
        }
    }

    /// Mixes all of `value` into the first variable.
    fn absorb(&mut self, value: Value) {
        let words = match value.1 {
            "i64" => vec![value],
            "f64" => vec![self.op("i64", format!("bitcast.i64 {value}"))],
            "i128" => {
                let halves = vec![self.value("i64"), self.value("i64")];
                self.line(format!("  {} = isplit {value}", list(&halves)));
                halves
            }
            "i32x4" => {
                let pair = self.op("i64x2", format!("bitcast.i64x2 little {value}"));
                Vec::from([0, 1].map(|lane| self.op("i64", format!("extractlane {pair}, {lane}"))))
            }
            _ => vec![self.op("i64", format!("uextend.i64 {value}"))],
        };
        for word in words {
            let odd = self.constant("i64", 0x1_0000_01b3);
            let product = self.op("i64", format!("imul {}, {odd}", self.variables[0]));
            self.variables[0] = self.op("i64", format!("iadd {product}, {word}"));
        }
    }

    /// Stores `value` in a variable, whose old value is absorbed.
    fn assign(&mut self, value: Value) {
        let at = self.variable(value.1);
        if at == 0 {
            return self.absorb(value);
        }
        let old = std::mem::replace(&mut self.variables[at], value);
        self.absorb(old);
    }

    fn arithmetic(&mut self) {
        let at = self.dice.below(self.variables.len());
        let (a, ty) = (self.variables[at], self.variables[at].1);
        let (b, count) = (self.read(ty), self.read("i32"));
        let text = match (ty, self.dice.below(6)) {
            ("f64", choice) => format!("{} {a}, {b}", ["fadd", "fsub"][choice % 2]),
            (_, 0) => format!("select {}, {b}, {a}", self.condition()),
            ("i32x4", 1) => format!("insertlane {a}, {count}, {}", self.dice.below(4)),
            (_, 1) => format!("rotl {a}, {count}"),
            ("i32" | "i64", 2) => {
                let one = self.constant(ty, 1);
                let divisor = self.op(ty, format!("bor {b}, {one}"));
                let opcode = self.dice.pick(&["udiv", "urem", "umulhi"]);
                format!(
                    "iadd {a}, {}",
                    self.op(ty, format!("{opcode} {a}, {divisor}"))
                )
            }
            (_, 3) => format!("iadd {a}, {}", self.op(ty, format!("imul {a}, {b}"))),
            _ => format!("{} {a}, {b}", self.dice.pick(&["iadd", "iadd", "isub"])),
        };
        self.variables[at] = self.op(ty, text);
    }

    fn condition(&mut self) -> Value {
        let (a, b) = (self.read("i64"), self.read("i64"));
        self.op("i8", format!("icmp ult {a}, {b}"))
    }

    fn call(&mut self) {
        let index = self.dice.below(self.callees.len());
        let callee = &self.callees[index];
        let call = format!("fn{index}({})", self.read_all(&callee.params));
        let results = if ["tail", "system_v"].contains(&callee.convention) && self.dice.one_in(2) {
            let (normal, handler, merge) = (self.block(), self.block(), self.block());
            let returned = list((0..callee.results.len()).map(|at| format!("ret{at}")));
            self.line(format!(
                "  try_call {call}, sig{index}, {normal}({returned}), [default: {handler}(exn0)]"
            ));
            let before = self.variables.clone();
            for (block, types) in [(handler, vec!["i64"]), (normal, callee.results.clone())] {
                self.variables.clone_from(&before);
                self.start(&block, types)
                    .into_iter()
                    .for_each(|value| self.assign(value));
                self.jump(&merge);
            }
            return self.resume(&merge);
        } else {
            let results: Vec<Value> = callee.results.iter().map(|ty| self.value(ty)).collect();
            self.line(format!("  {} = call {call}", list(&results)));
            results
        };
        results.into_iter().for_each(|result| self.assign(result));
    }

    fn jump(&mut self, block: &str) {
        let edge = self.edge(block);
        self.line(format!("  jump {edge}"));
    }

    fn switch(&mut self, depth: usize) {
        let arms: Vec<String> = (0..2 + self.dice.small(4)).map(|_| self.block()).collect();
        let branch = if arms.len() == 2 {
            format!("  brif {}, {}", self.condition(), list(&arms))
        } else {
            let (mask, bits) = (self.constant("i32", 3), self.read("i32"));
            let index = self.op("i32", format!("band {bits}, {mask}"));
            format!("  br_table {index}, {}, [{}]", arms[0], list(&arms[1..]))
        };
        self.line(branch);
        let (before, merge) = (self.variables.clone(), self.block());
        for arm in arms {
            self.variables.clone_from(&before);
            let cold = if self.dice.one_in(4) { " cold" } else { "" };
            self.line(format!("{arm}{cold}:"));
            self.statements(depth + 1);
            self.jump(&merge);
        }
        self.resume(&merge);
    }

    fn repeat(&mut self, depth: usize) {
        let (header, exit) = (self.block(), self.block());
        let trips = 1 + self.dice.below(3);
        let trips = self.constant("i16", trips);
        self.variables.push(trips);
        self.jump(&header);
        self.resume(&header);
        let counter = self.variables.pop().unwrap();
        self.statements(depth + 1);
        let one = self.constant("i16", 1);
        let left = self.op("i16", format!("isub {counter}, {one}"));
        self.variables.push(left);
        let again = self.edge(&header);
        self.variables.pop();
        self.line(format!("  brif {left}, {again}, {exit}\n{exit}:"));
    }

    fn statements(&mut self, depth: usize) {
        for _ in 0..self.dice.below(12 >> depth.min(1)) {
            match self.dice.below(10) {
                0 if depth < 3 => self.switch(depth),
                1 if depth < 2 => self.repeat(depth),
                2 if !self.callees.is_empty() => self.call(),
                _ => self.arithmetic(),
            }
        }
    }

    fn function(&mut self, signature: &Signature) {
        self.line(format!("function %f{}{signature} {{", self.callees.len()));
        for (index, callee) in self.callees.iter().enumerate() {
            self.line(format!(
                "  sig{index} = {callee}\n  fn{index} = %f{index} sig{index}"
            ));
        }
        let params = self.start("block0", signature.params.clone());
        self.variables = vec![self.constant("i64", 7)];
        let extra = (0..self.dice.below(40)).map(|_| TYPES[self.dice.small(6)]);
        for (at, ty) in [TYPES.to_vec(), extra.collect()]
            .concat()
            .into_iter()
            .enumerate()
        {
            self.absorb(params[at % params.len()]);
            let value = self.convert(self.variables[0], ty);
            self.variables.push(value);
        }
        params.into_iter().for_each(|param| self.assign(param));
        self.statements(0);
        self.variables
            .clone()
            .into_iter()
            .for_each(|value| self.absorb(value));

        let is_tail = |callee: &&Signature| {
            [callee.convention, signature.convention] == ["tail"; 2]
                && callee.results == signature.results
        };
        let (opening, types, closing) = match self.callees.last().filter(is_tail) {
            Some(callee) => (
                format!("return_call fn{}(", self.callees.len() - 1),
                &callee.params,
                ")",
            ),
            None => ("return ".into(), &signature.results, ""),
        };
        let first = self.convert(self.variables[0], types[0]);
        let rest: Vec<Value> = types[1..].iter().map(|ty| self.read(ty)).collect();
        self.line(format!(
            "  {opening}{}{closing}\n}}",
            list([vec![first], rest].concat())
        ));
    }
}

fn program(seed: u64) -> String {
    let mut dice = Dice::seeded(seed);
    let mut text = format!(
        "test run\nset opt_level={}\nset enable_llvm_abi_extensions=true
        set enable_multi_ret_implicit_sret=true\nset preserve_frame_pointers=true\n",
        dice.pick(&["none", "speed"])
    );
    let mut callees = Vec::new();
    for index in 0..5 {
        let mut signature = Signature::random(&mut dice, &callees);
        if index == 4 {
            (signature.params, signature.results) = (vec!["i64"; 2], vec!["i64"]);
        }
        let mut writer = Writer {
            dice: &mut dice,
            callees: &callees,
            text,
            names: 0,
            variables: Vec::new(),
        };
        writer.function(&signature);
        text = writer.text;
        callees.push(signature);
    }
    let print = |run| format!("; print: %f4({run}, {})\n", dice.below(1 << 30));
    text + &(0..4).map(print).collect::<String>()
}

#[test]
fn random_functions_return_what_they_do_under_ion() {
    let path = concat!(env!("CARGO_TARGET_TMPDIR"), "/differential.clif");
    let mut varied = 0;
    for seed in seeds(120) {
        let text = program(seed);
        // Stays behind if the program crashes.
        std::fs::write(path, format!("; seed {seed}\n{text}")).unwrap();
        let file = File::parse(&Input::new(path.into(), text.into()).unwrap()).unwrap();
        let verdicts = agreed(seed, || {
            Ok(run(&file, runnable_isas(&file)?.remove(0), &|_| true)?.0)
        });
        let results = verdicts.iter().map(|verdict| match verdict {
            Verdict::Printed(line) => line.rsplit(' ').next(),
            other => panic!("{other:?}"),
        });
        varied += usize::from(results.collect::<std::collections::HashSet<_>>().len() == 4);
    }
    assert!(
        varied * 10 >= seeds(120).count() * 9,
        "the results must depend on the arguments"
    );
}
