//! Where a table's rows end, and whether its quotes enclose cells or are part of them.
//!
//! Programs that write TSV with `print` quote nothing, and their labels can start with a quote.
//! Such a *stray* quote shows itself: it is never closed, text follows the quote that seems to
//! close it, or the lines that it seems to enclose are rows in their own right.

use std::{iter, mem};

use anyhow::{Result, ensure};
use memchr::{memchr, memchr_iter};

use super::cell::is_number;
use crate::read::lines::{Block, LONGEST_LINE};

/// Lines that end where a row does.
pub struct RowBlock {
    pub block: Block,
    /// Whether quotes enclose cells.
    pub has_quoting: bool,
}

/// Cuts the blocks anew, so that no quoted cell spans two.
pub fn whole_rows(
    mut blocks: impl Iterator<Item = Result<Block>> + Send,
    separator: u8,
    mut has_quoting: bool,
) -> impl Iterator<Item = Result<RowBlock>> + Send {
    let mut scanner = Scanner { separator, open: None, width: 0, has_closed_any: false };
    let mut held = Block { first_line: 1, bytes: Vec::new() };
    let mut next = move || loop {
        let scanned = held.bytes.len();
        let has_passed_quotes = scanner.has_closed_any;
        let row_end = match blocks.next().transpose()? {
            None if scanned == 0 => return Ok(None),
            None => Err(scanner.open.map_or(held.first_line, |open| open.line)),
            Some(block) if !has_quoting => return Ok(Some(RowBlock { block, has_quoting })),
            Some(block) => {
                let row_end = scanner.scan(&block);
                if scanned == 0 {
                    held = block;
                } else {
                    held.bytes.extend(block.bytes);
                }
                row_end
            }
        };
        let end = match row_end {
            Ok(Some(end)) => scanned + end,
            Ok(None) => {
                ensure!(
                    held.bytes.len() <= LONGEST_LINE,
                    "line {}: a quote is still open after the limit of {} MiB; if quotes are part of the cells, pass --no-quotes",
                    held.first_line,
                    LONGEST_LINE >> 20
                );
                continue;
            }
            Err(line) => {
                // CSV has a standard, so there a stray quote is as likely to be damage.
                ensure!(
                    !has_passed_quotes && !b",;".contains(&separator),
                    "line {line}: a quote is left open, or does not enclose its whole cell; if quotes are part of the cells, pass --no-quotes"
                );
                has_quoting = false;
                held.bytes.len()
            }
        };
        let rest = Block { first_line: held.line_at(end), bytes: held.bytes.split_off(end) };
        return Ok(Some(RowBlock { block: mem::replace(&mut held, rest), has_quoting }));
    };
    iter::from_fn(move || next().transpose())
}

struct Scanner {
    separator: u8,
    open: Option<Open>,
    /// The cells of the latest row that took one line.
    width: usize,
    has_closed_any: bool,
}

/// A quote that has not been closed yet.
#[derive(Clone, Copy)]
struct Open {
    line: usize,
    /// The shape of its line, if that could be a row. It is kept until the next line is seen.
    shape: Option<Shape>,
}

/// The cells of a line, and the numbers among them, if quotes meant nothing.
#[derive(Clone, Copy, PartialEq)]
struct Shape {
    cells: usize,
    numbers: usize,
}

impl Scanner {
    /// Where the block's last whole row ends, if it has one. The error is a stray quote's line.
    fn scan(&mut self, block: &Block) -> Result<Option<usize>, usize> {
        if self.open.is_none() && memchr(b'"', &block.bytes).is_none() {
            return Ok(Some(block.bytes.len()));
        }
        let (mut line_end, mut row_end) = (0, None);
        for (number, line) in block.lines() {
            if !line.trim_ascii().is_empty()
                && let Some(open) = &mut self.open
                && let (opening_line, Some(shape)) = (open.line, open.shape.take())
                && Some(shape) == self.shape(line)
            {
                return Err(opening_line);
            }
            let starts_row = self.open.is_none();
            self.scan_line(number, line)?;
            if starts_row && self.open.is_none() && self.separator == b'\t' && !line.is_empty() {
                self.width = 1 + memchr_iter(b'\t', line).count();
            }
            line_end += line.len() + 1;
            if self.open.is_none() {
                row_end = Some(line_end);
            }
        }
        Ok(row_end)
    }

    /// As in the `csv` crate, a quote opens only at the start of a cell, and two stand for one.
    fn scan_line(&mut self, number: usize, line: &[u8]) -> Result<(), usize> {
        let mut quotes = memchr_iter(b'"', line);
        while let Some(at) = quotes.next() {
            match self.open {
                None if at == 0 || line[at - 1] == self.separator => {
                    self.open = Some(Open { line: number, shape: None });
                }
                None => {}
                Some(_) if line.get(at + 1) == Some(&b'"') => drop(quotes.next()),
                Some(open) => {
                    let is_padding = |&&byte: &&u8| byte == b' ' && self.separator != b' ';
                    let next = line[at + 1..].iter().find(|byte| !is_padding(byte));
                    if next.is_some_and(|&next| next != self.separator) {
                        return Err(open.line);
                    }
                    (self.open, self.has_closed_any) = (None, true);
                }
            }
        }
        if self.open.is_some_and(|open| open.line == number) {
            self.open = Some(Open { line: number, shape: self.shape(line) });
        }
        Ok(())
    }

    fn shape(&self, line: &[u8]) -> Option<Shape> {
        let cells = || line.split(|&byte| byte == self.separator).map(<[u8]>::trim_ascii);
        let (cells, numbers) = (cells().count(), cells().filter(|cell| is_number(cell)).count());
        let could_be_row = match self.separator {
            // Text seldom has tabs, so as many as in the rows above are sign enough.
            b'\t' if self.width >= 2 => {
                return (cells == self.width).then_some(Shape { cells, numbers: 0 });
            }
            b'\t' => cells >= 2,
            // Prose has commas, and NumPy's arrays have spaces.
            _ => cells >= 3 && numbers + 1 >= cells && !line.contains(&b'['),
        };
        // The label with the quote is no number, but the next one may be.
        could_be_row.then(|| Shape { cells, numbers: numbers.min(cells - 1) })
    }
}
