//! Counts the bits in which bzip2 codes a transformed block.
//!
//! The format moves each character to the front of a list and codes its former place, with runs of
//! zeros shortened. Each group of 50 symbols then uses one of up to six Huffman tables. An encoder
//! is free to choose those tables. The choices here, ties included, must give what bzip2's do.

use super::{CHARACTERS, SPACE};

const GROUP_LEN: usize = 50;

/// How often groups pick their table, and the tables are fitted to their groups.
const ROUNDS: usize = 4;

/// The symbol counts from which a block gets a third table, a fourth, a fifth and a sixth.
const MORE_TABLES_FROM: [usize; 4] = [200, 600, 1200, 2400];

/// A number for each symbol: two digits for runs, each place but the first, and the end mark. The
/// padding to 16 lets the compiler use vectors.
type PerSymbol<T> = [T; 16];

pub(super) fn bits(column: &[u8]) -> usize {
    let used = (column.iter()).fold(0_u16, |all, &character| all | 1 << character);
    let symbols = move_to_front(column, used);
    let alphabet = used.count_ones() as usize + 2;
    let tally = |group: &[u8]| {
        let mut counts = PerSymbol::<u16>::default();
        group.iter().for_each(|&it| counts[usize::from(it)] += 1);
        counts
    };
    let groups = Vec::from_iter(symbols.chunks(GROUP_LEN).map(tally));

    let mut tables = first_tables(&groups, symbols.len(), alphabet);
    let mut choices = vec![0; groups.len()];
    for _ in 0..ROUNDS {
        let mut counts = vec![PerSymbol::default(); tables.len()];
        for (group, choice) in groups.iter().zip(&mut choices) {
            let cheapest = (0..tables.len()).min_by_key(|&it| cost(group, &tables[it]));
            *choice = cheapest.unwrap_or(0);
            add(&mut counts[*choice], group);
        }
        tables = (counts.iter().map(|it| code_lengths(&it[..alphabet]))).collect();
    }

    // A map of the bytes in use has a row for the space, one for the digits, and one for the rows.
    let rows = 1 + usize::from(used & 1 << SPACE != 0) + usize::from(used & !(1 << SPACE) != 0);
    // The numbers of tables and of groups follow it.
    let mut bits = 16 * rows + 3 + 15;
    for table in &tables {
        // The first length, and then each change in steps of two bits, with a bit to end it.
        let changes = table[..alphabet].windows(2).map(|it| it[0].abs_diff(it[1]));
        bits += 5 + alphabet + 2 * usize::from(changes.sum::<u16>());
    }
    let mut recent = List::of(0..tables.len() as u8);
    for (group, &choice) in groups.iter().zip(&choices) {
        // A choice is its place among the recent ones, in unary.
        bits += usize::from(recent.promote(choice as u8)) + 1;
        bits += usize::from(cost(group, &tables[choice]));
    }
    bits
}

fn cost(counts: &PerSymbol<u16>, lengths: &PerSymbol<u16>) -> u16 {
    counts.iter().zip(lengths).map(|(a, b)| a * b).sum()
}

fn add(total: &mut PerSymbol<u32>, counts: &PerSymbol<u16>) {
    for (total, &count) in total.iter_mut().zip(counts) {
        *total += u32::from(count);
    }
}

/// Up to 15 different values of four bits, the first in the lowest.
struct List(u64);

impl List {
    fn of(values: impl DoubleEndedIterator<Item = u8>) -> Self {
        Self(values.rfold(0, |list, value| list << 4 | u64::from(value)))
    }

    /// Moves `value` to the front, and returns the place that it had.
    fn promote(&mut self, value: u8) -> u8 {
        const ONES: u64 = u64::MAX / 15;
        let differences = self.0 ^ (u64::from(value) * ONES);
        // The subtraction first borrows at the lowest entry that is zero.
        let end = (differences.wrapping_sub(ONES) & !differences & (ONES << 3)).trailing_zeros();
        let moved = (2 << end) - 1;
        self.0 = self.0 & !moved | (self.0 << 4) & moved | u64::from(value);
        (end / 4) as u8
    }
}

/// `used` has a bit for each character that occurs.
fn move_to_front(column: &[u8], used: u16) -> Vec<u8> {
    let mut list = List::of((0..CHARACTERS as u8).filter(|it| used >> it & 1 == 1));
    let (mut symbols, mut zeros) = (Vec::with_capacity(column.len() + 1), 0_usize);
    let places = column.iter().map(|&character| list.promote(character));
    // The end mark comes after the last place.
    places.chain([used.count_ones() as u8]).for_each(|place| {
        if place == 0 {
            zeros += 1;
            return;
        }
        // A run's length has the digits 1 and 2, lowest first, which are the symbols 0 and 1.
        while zeros > 0 {
            symbols.push((zeros - 1) as u8 & 1);
            zeros = (zeros - 1) / 2;
        }
        symbols.push(place + 1);
    });
    symbols
}

/// Tables that each favour a range of symbols, with about equal shares of the `len` in the block.
fn first_tables(groups: &[PerSymbol<u16>], len: usize, alphabet: usize) -> Vec<PerSymbol<u16>> {
    const UNFAVOURED: u16 = 15;
    let mut counts = PerSymbol::default();
    groups.iter().for_each(|group| add(&mut counts, group));
    let number = 2 + MORE_TABLES_FROM.partition_point(|&from| from <= len);
    let mut tables = vec![[UNFAVOURED; 16]; number];
    let (mut start, mut left) = (0, len);
    for (made, table) in tables.iter_mut().rev().enumerate() {
        let (mut end, mut taken) = (start, 0);
        while taken < left / (number - made) && end < alphabet {
            taken += counts[end] as usize;
            end += 1;
        }
        // Every second table but the last stops short of its share instead of passing it.
        if made % 2 == 1 && made + 1 < number && end > start + 1 {
            end -= 1;
            taken -= counts[end] as usize;
        }
        table[start..end].fill(0);
        (start, left) = (end, left - taken);
    }
    tables
}

/// Huffman's code. With 13 symbols at most, no length reaches bzip2's limit of 17.
fn code_lengths(counts: &[u32]) -> PerSymbol<u16> {
    let mut heap = Heap(Vec::new());
    for (symbol, &count) in counts.iter().enumerate() {
        heap.push(Tree {
            weight: (count.max(1), 0),
            symbols: 1 << symbol,
        });
    }
    let mut lengths = PerSymbol::default();
    while heap.0.len() > 1 {
        let (a, b) = (heap.pop(), heap.pop());
        let symbols = a.symbols | b.symbols;
        for (symbol, length) in lengths.iter_mut().enumerate() {
            *length += symbols >> symbol & 1;
        }
        let weight = (a.weight.0 + b.weight.0, a.weight.1.max(b.weight.1) + 1);
        heap.push(Tree { weight, symbols });
    }
    lengths
}

#[derive(Clone, Copy)]
struct Tree {
    /// The count of its symbols, and then its depth.
    weight: (u32, u8),
    /// A bit for each symbol in it.
    symbols: u16,
}

/// The lightest tree first. `BinaryHeap` would break ties in another way, and change the lengths.
struct Heap(Vec<Tree>);

impl Heap {
    fn push(&mut self, tree: Tree) {
        let mut at = self.0.len();
        self.0.push(tree);
        while at > 0 && tree.weight < self.0[(at - 1) / 2].weight {
            self.0.swap(at, (at - 1) / 2);
            at = (at - 1) / 2;
        }
    }

    fn pop(&mut self) -> Tree {
        let (lightest, trees, mut at) = (self.0.swap_remove(0), &mut self.0, 0);
        while let Some(child) =
            (2 * at + 1..trees.len().min(2 * at + 3)).min_by_key(|&it| trees[it].weight)
            && trees[child].weight <= trees[at].weight
        {
            trees.swap(at, child);
            at = child;
        }
        lightest
    }
}
