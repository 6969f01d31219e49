//! The tokens of `.lir` text.
//!
//! Between calls the cursor rests on the first byte of a token, on a line's end or on the text's
//! end: every method that takes a token also skips the spaces, commas and comment after it.

use super::ParseError;
use alloc::format;
use alloc::string::String;
use core::fmt::Display;

pub(super) type Result<T> = core::result::Result<T, ParseError>;

#[derive(Clone, Copy)]
pub(super) struct Cursor<'a> {
    text: &'a str,
    at: usize,
}

pub(super) fn is_word_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'.'
}

impl<'a> Cursor<'a> {
    pub fn new(text: &'a str) -> Self {
        let mut cursor = Self { text, at: 0 };
        cursor.skip_blank_lines();
        cursor
    }

    #[inline]
    fn rest(&self) -> &'a [u8] {
        &self.text.as_bytes()[self.at..]
    }

    /// The next byte. The end of the text reads as the end of a line.
    #[inline]
    pub fn peek(&self) -> u8 {
        self.text.as_bytes().get(self.at).copied().unwrap_or(b'\n')
    }

    #[inline]
    fn advance(&mut self, bytes: usize) {
        self.at += bytes;
        while matches!(self.peek(), b' ' | b'\t' | b',') {
            self.at += 1;
        }
        if matches!(self.peek(), b';' | b'#') {
            self.skip_line();
        }
    }

    pub fn at_end(&self) -> bool {
        self.at == self.text.len()
    }

    #[inline]
    pub fn at_line_end(&self) -> bool {
        matches!(self.peek(), b'\n' | b'\r')
    }

    /// A byte order mark may open any line, since files get joined.
    fn skip_blank_lines(&mut self) {
        const BOM: &[u8] = "\u{feff}".as_bytes();
        self.advance(0);
        loop {
            match self.rest() {
                [b'\n' | b'\r', ..] => self.advance(1),
                rest if rest.starts_with(BOM) => self.advance(BOM.len()),
                _ => return,
            }
        }
    }

    pub fn skip_line(&mut self) {
        while !self.at_line_end() {
            self.at += 1;
        }
    }

    /// Expects the line's end, and moves to the next line that holds a token.
    pub fn end_line(&mut self) -> Result<()> {
        if !self.at_line_end() {
            return self.expected("the end of the line");
        }
        self.skip_blank_lines();
        Ok(())
    }

    #[inline]
    pub fn eat(&mut self, byte: u8) -> bool {
        let found = self.peek() == byte;
        if found {
            self.advance(1);
        }
        found
    }

    pub fn expect(&mut self, byte: u8) -> Result<()> {
        if self.eat(byte) {
            return Ok(());
        }
        self.expected(format_args!("`{}`", byte as char))
    }

    /// Takes `keyword`, given in lower case, if it is the next word.
    #[inline]
    pub fn keyword(&mut self, keyword: &str) -> bool {
        let found = self.starts_with(keyword) && self.word_ends(keyword.len());
        if found {
            self.advance(keyword.len());
        }
        found
    }

    #[inline]
    fn starts_with(&self, prefix: &str) -> bool {
        let start = self.rest().get(..prefix.len());
        start.is_some_and(|start| start.eq_ignore_ascii_case(prefix.as_bytes()))
    }

    #[inline]
    fn word_ends(&self, after: usize) -> bool {
        !self.rest().get(after).copied().is_some_and(is_word_byte)
    }

    /// Whether `prefix` and a digit come next.
    #[inline]
    pub fn at_numbered(&self, prefix: &str) -> bool {
        self.starts_with(prefix)
            && self
                .rest()
                .get(prefix.len())
                .is_some_and(u8::is_ascii_digit)
    }

    /// Takes the longest run of ASCII bytes that `belongs` accepts, which may be empty.
    #[inline]
    pub fn take(&mut self, belongs: impl Fn(u8) -> bool) -> &'a str {
        let length = self.rest().iter().take_while(|&&b| belongs(b)).count();
        let token = &self.text[self.at..self.at + length];
        self.advance(length);
        token
    }

    #[inline]
    pub fn word(&mut self) -> &'a str {
        self.take(is_word_byte)
    }

    /// Takes a word that [`Self::at_numbered`] saw, and returns its number, saturated, and the
    /// rest of the word.
    #[inline]
    pub fn numbered(&mut self, prefix: &str) -> (u64, &'a [u8]) {
        let mut rest = &self.word().as_bytes()[prefix.len()..];
        let mut number = 0u64;
        while let [digit @ b'0'..=b'9', tail @ ..] = rest {
            number = number
                .saturating_mul(10)
                .saturating_add((digit - b'0').into());
            rest = tail;
        }
        (number, rest)
    }

    pub fn number<T: core::str::FromStr>(&mut self) -> Result<T> {
        let start = *self;
        match self.take(|b| b.is_ascii_digit()) {
            "" => start.expected("a whole number"),
            digits => digits
                .parse()
                .or_else(|_| start.fail("this number is too large")),
        }
    }

    /// Reads 64 bits: a whole number, which may be negative or start with `0x`.
    pub fn bits(&mut self) -> Result<u64> {
        let start = *self;
        let token = self.take(|b| is_word_byte(b) || b == b'-');
        let bits = match token.as_bytes() {
            [b'0', b'x' | b'X', ..] => u64::from_str_radix(&token[2..], 16),
            [b'-', ..] => token.parse().map(i64::cast_unsigned),
            _ => token.parse(),
        };
        bits.or_else(|_| start.expected("a whole number of 64 bits, such as `7`, `-1` or `0xff`"))
    }

    /// Reads `FROM..TO`.
    pub fn range(&mut self) -> Result<(u32, u32)> {
        let from = self.number()?;
        if !self.starts_with("..") {
            return self.expected("`..`");
        }
        self.advance(2);
        Ok((from, self.number()?))
    }

    pub fn real(&mut self) -> Result<f64> {
        let start = *self;
        let token = self.take(|b| is_word_byte(b) || b == b'-' || b == b'+');
        token.parse().or_else(|_| start.expected("a number"))
    }

    /// Reads a string in double quotes, with Rust's escapes. The cursor is on the first quote.
    pub fn quoted(&mut self) -> Result<String> {
        let mut string = String::new();
        let mut chars = self.text[self.at + 1..].chars();
        loop {
            let here = Self {
                at: self.text.len() - chars.as_str().len(),
                ..*self
            };
            match chars.next() {
                None | Some('\n' | '\r') => return self.fail("this string has no closing quote"),
                Some('"') => {
                    self.advance(here.at + 1 - self.at);
                    return Ok(string);
                }
                Some('\\') => match unescape(&mut chars) {
                    Some(c) => string.push(c),
                    None => return here.fail(r"unknown escape; a backslash is written `\\`"),
                },
                Some(c) => string.push(c),
            }
        }
    }

    #[cold]
    pub fn fail<T>(&self, message: impl Into<String>) -> Result<T> {
        Err(ParseError::new(self.text, self.at, message.into()))
    }

    #[cold]
    pub fn expected<T>(&self, what: impl Display) -> Result<T> {
        /// Enough of a word to recognise it.
        const SHOWN: usize = 40;
        let found = match (self.text[self.at..].chars().next(), { *self }.word()) {
            (None | Some('\n' | '\r'), _) => "the end of the line".into(),
            (Some(c), "") => format!("`{}`", c.escape_default()),
            (_, word) => format!("`{word:.SHOWN$}`"),
        };
        self.fail(format!("expected {what}, found {found}"))
    }
}

fn unescape(chars: &mut core::str::Chars) -> Option<char> {
    Some(match chars.next()? {
        'n' => '\n',
        'r' => '\r',
        't' => '\t',
        '0' => '\0',
        'u' => {
            let (digits, rest) = chars.as_str().strip_prefix('{')?.split_once('}')?;
            *chars = rest.chars();
            char::from_u32(u32::from_str_radix(digits, 16).ok()?)?
        }
        c @ ('\\' | '"' | '\'') => c,
        _ => return None,
    })
}
