//! Random programs against an interpreter: if two ranks call different collectives when it runs
//! one, the analysis must warn; and if nothing depends on the rank, it must not.

use super::analysis::{has_warning, warnings};

const PROGRAMS: usize = 300;
/// Where the variables live. Each program has globals of its own.
const VARIABLES: [&str; 5] = ["a", "s.b", "s.c", "heap[1]", "GLOBAL"];

struct Random(u64);

impl Random {
    fn below(&mut self, bound: usize) -> usize {
        self.0 = self
            .0
            .wrapping_mul(6_364_136_223_846_793_005)
            .wrapping_add(1_442_695_040_888_963_407);
        (self.0 >> 33) as usize % bound
    }
}

#[derive(Clone)]
enum Expression {
    Rank,
    Size,
    Number(i32),
    Variable(usize),
    Binary(&'static str, Box<[Expression; 2]>),
}

#[derive(Clone)]
enum Statement {
    Barrier,
    Broadcast(usize),
    Assign(usize, Expression),
    If(Expression, [Vec<Statement>; 2]),
    /// Runs as often as the expression, at the start, leaves as its remainder by 3.
    Repeat(Expression, Vec<Statement>),
    Break,
    Return,
}

fn expression(random: &mut Random, depth: u32) -> Expression {
    match random.below(if depth == 0 { 6 } else { 11 }) {
        0 => Expression::Rank,
        1 => Expression::Size,
        2 => Expression::Number(random.below(4) as i32),
        3..6 => Expression::Variable(random.below(VARIABLES.len())),
        _ => {
            let operator = ["+", "<", "==", "&", "&&", "||"][random.below(6)];
            Expression::Binary(
                operator,
                Box::new([(); 2].map(|()| expression(random, depth - 1))),
            )
        }
    }
}

fn statements(random: &mut Random, depth: u32, in_loop: bool) -> Vec<Statement> {
    let one = |random: &mut Random| match random.below(if depth == 0 { 11 } else { 20 }) {
        0..3 => Statement::Barrier,
        3..5 => Statement::Broadcast(random.below(VARIABLES.len())),
        5 if in_loop => Statement::Break,
        6 if depth < 2 && random.below(2) == 0 => Statement::Return,
        5..11 => Statement::Assign(random.below(VARIABLES.len()), expression(random, 1)),
        11..14 => Statement::Repeat(expression(random, 1), statements(random, depth - 1, true)),
        kind => {
            // Arms that are nearly the same are the hard case.
            let first = statements(random, depth - 1, in_loop);
            let mut second = if kind < 17 { first.clone() } else { Vec::new() };
            second.extend(
                statements(random, depth - 1, in_loop)
                    .into_iter()
                    .take(random.below(2)),
            );
            Statement::If(expression(random, 2), [first, second])
        }
    };
    (0..1 + random.below(3)).map(|_| one(random)).collect()
}

impl Expression {
    fn text(&self) -> String {
        match self {
            Self::Rank => "rank".into(),
            Self::Size => "size".into(),
            Self::Number(value) => value.to_string(),
            Self::Variable(index) => VARIABLES[*index].into(),
            Self::Binary(operator, args) => {
                format!("({} {operator} {})", args[0].text(), args[1].text())
            }
        }
    }
}

fn text(statements: &[Statement]) -> String {
    let one = |statement: &Statement| match statement {
        Statement::Barrier => "B;".into(),
        Statement::Broadcast(index) => {
            format!("MPI_Bcast(&{}, 1, MPI_INT, 0, W);", VARIABLES[*index])
        }
        Statement::Assign(index, value) => format!("{} = {} & 7;", VARIABLES[*index], value.text()),
        Statement::If(test, [a, b]) => format!(
            "if ({}) {{ {} }} else {{ {} }}",
            test.text(),
            text(a),
            text(b)
        ),
        Statement::Repeat(count, body) => format!(
            "for (int i = 0, n = {} % 3; i < n; i++) {{ {} }}",
            count.text(),
            text(body)
        ),
        Statement::Break => "break;".into(),
        Statement::Return => "return;".into(),
    };
    statements.iter().map(one).collect()
}

/// One rank's run. Each call is recorded as None for a barrier, or as the value broadcast.
struct Rank<'r> {
    rank: i32,
    size: i32,
    variables: [i32; VARIABLES.len()],
    calls: Vec<Option<i32>>,
    calls_of_root: &'r [Option<i32>],
}

impl Rank<'_> {
    fn value(&self, expression: &Expression) -> i32 {
        match expression {
            Expression::Rank => self.rank,
            Expression::Size => self.size,
            Expression::Number(value) => *value,
            Expression::Variable(index) => self.variables[*index],
            Expression::Binary(operator, args) => {
                match (*operator, self.value(&args[0]), self.value(&args[1])) {
                    ("+", a, b) => a + b,
                    ("<", a, b) => (a < b).into(),
                    ("==", a, b) => (a == b).into(),
                    ("&", a, b) => a & b,
                    ("&&", a, b) => (a != 0 && b != 0).into(),
                    (_, a, b) => (a != 0 || b != 0).into(),
                }
            }
        }
    }

    /// Fails with the statement that jumps out.
    fn run<'s>(&mut self, statements: &'s [Statement]) -> Result<(), &'s Statement> {
        for statement in statements {
            match statement {
                Statement::Barrier => self.calls.push(None),
                &Statement::Broadcast(index) => {
                    let sent = self.calls_of_root.get(self.calls.len()).copied().flatten();
                    self.variables[index] = sent.unwrap_or(self.variables[index]);
                    self.calls.push(Some(self.variables[index]));
                }
                Statement::Assign(index, value) => self.variables[*index] = self.value(value) & 7,
                Statement::If(test, arms) => self.run(&arms[usize::from(self.value(test) == 0)])?,
                Statement::Repeat(count, body) => {
                    match (0..self.value(count) % 3).try_for_each(|_| self.run(body)) {
                        Err(Statement::Break) => {}
                        other => other?,
                    }
                }
                Statement::Break | Statement::Return => return Err(statement),
            }
        }
        Ok(())
    }
}

fn ranks_disagree(program: &[Statement]) -> bool {
    (2..6).any(|size| {
        let calls = |rank, calls_of_root| {
            let mut run = Rank {
                rank,
                size,
                variables: [0, 1, 2, 0, 1],
                calls: Vec::new(),
                calls_of_root,
            };
            let _ = run.run(program);
            run.calls
        };
        let root = calls(0, &[]);
        (1..size).any(|rank| calls(rank, &root) != root)
    })
}

#[test]
fn every_disagreement_is_warned_of_and_nothing_without_the_rank() {
    let mut random = Random(1);
    let mut program = || {
        (0..2)
            .flat_map(|_| statements(&mut random, 2, false))
            .collect::<Vec<_>>()
    };
    let programs: Vec<_> = (0..PROGRAMS).map(|_| program()).collect();
    let function = |(index, program): (usize, &Vec<_>)| {
        let start = "RANK; static int GLOBAL; GLOBAL = 1; int a = 0, *heap = malloc(8); heap[1] = 0; struct { int b, c; } s = {1, 2};";
        format!("void f{index}(void) {{ {start} {} }}\n", text(program))
    };
    let source: String = programs.iter().enumerate().map(function).collect();
    let faulty: Vec<_> = (1..)
        .zip(&programs)
        .filter(|(_, program)| ranks_disagree(program))
        .collect();
    assert!(
        faulty.len() > PROGRAMS / 10,
        "only {} are faulty",
        faulty.len()
    );

    for level in ["-O0", "-O2"] {
        let found = warnings(&source, level);
        for (line, program) in &faulty {
            assert!(has_warning(&found, *line), "{level}: {}", text(program));
        }
        let warned = (1..=PROGRAMS)
            .filter(|&line| has_warning(&found, line))
            .count();
        println!(
            "{level}: {} faulty, {warned} warned of, out of {PROGRAMS}",
            faulty.len()
        );
        assert_eq!(warnings(&source.replace("rank", "size"), level), "");
    }
}
