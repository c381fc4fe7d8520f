//! The samples to assess, from a file's values or from a new recording.

use std::path::Path;

use anyhow::{Context, anyhow, ensure};
use lrng_assess::{MAX_SAMPLES, RESTARTS, SAMPLES_PER_RESTART};
use serde_json::Value;

use super::{Args, doubts, rows};
use crate::deltas::{Deltas, Mask};
use crate::evidence::{self, Conditions};
use crate::input;
use crate::record::jitter;
use crate::stamps::Counter;
use crate::values::{Format, Kind, Values};

#[derive(Default)]
pub(super) struct Data {
    pub(super) name: String,
    pub(super) samples: Vec<u8>,
    pub(super) bits: Option<u8>,
    pub(super) mask: Option<Mask>,
    /// What the samples were cut from, if they are times.
    pub(super) deltas: Option<Deltas>,
    pub(super) counter: Option<Counter>,
    /// The file's SHA-256. `None` if the samples were recorded just now, on this machine.
    pub(super) sha256: Option<String>,
    /// The machine and the conditions of the recording, where they are known.
    pub(super) recording: Option<Value>,
    /// The jitter source's memory writes in each sample.
    pub(super) workload: Option<u32>,
    pub(super) warnings: Vec<String>,
    /// Why any entropy that is found may come from a misreading. A result of none still stands.
    pub(super) doubt: Option<String>,
}

impl Data {
    pub(super) fn is_live(&self) -> bool {
        self.sha256.is_none()
    }

    /// The name, and how the samples were derived, for a message about them.
    pub(super) fn described(&self) -> String {
        let name = &self.name;
        match (&self.deltas, self.mask) {
            (_, None) => name.clone(),
            (None, Some(mask)) => format!("{name}, under mask {mask}"),
            (Some(_), Some(mask)) => format!("the deltas of {name}, under mask {mask}"),
        }
    }

    pub(super) fn read(path: &Path, args: &Args) -> anyhow::Result<Self> {
        let (name, kind) = (input::name(path), args.kind());
        let most = MAX_SAMPLES + usize::from(kind == Kind::Stamps);
        let mut file = Values::open(path, &args.layout, kind)?;
        let values: Vec<u64> = (&mut file).take(most + 1).collect::<anyhow::Result<_>>()?;
        ensure!(
            values.len() <= most,
            "{name} is too long: the limit is {MAX_SAMPLES} samples"
        );

        let mut data = Self::of_values(values, args).with_context(|| name.clone())?;
        data.warnings.splice(..0, file.warnings());
        let sha256 = file.sha256();
        match evidence::description(path) {
            Some(about) if about["sha256"] == sha256 => {
                data.workload = about["workload"].as_u64().and_then(|it| it.try_into().ok());
                data.recording = Some(about);
            }
            Some(_) => data.warnings.push(format!(
                "{} describes another recording, and is not used",
                evidence::beside(path).display()
            )),
            None => {}
        }
        (data.name, data.sha256) = (name, Some(sha256));
        Ok(data)
    }

    fn of_values(mut values: Vec<u64>, args: &Args) -> anyhow::Result<Self> {
        let (kind, layout) = (args.kind(), &args.layout);
        let mut data = Self::default();
        if kind == Kind::Stamps {
            ensure!(
                values.len() > 1,
                "it is too short: one stamp gives no delta"
            );
            let (bits, down) = (layout.counter_bits, layout.counts_down);
            let counter = Counter::find(&values, bits, down).map_err(|error| {
                anyhow!(
                    "{error}; --deltas reads the times between stamps, --format without --stamps \
                     reads samples, and --counter-bits states a narrow counter's width"
                )
            })?;
            data.warnings.extend(counter.warning(&values, bits, down));
            data.counter = Some(counter);
        } else if layout.format_of(kind) != Format::U8 && Counter::explains(&values) {
            data.doubt = Some(Counter::MISTAKEN.into());
        }

        let mut row_len = values.len().max(1);
        if args.restart.is_some() {
            let matrix = rows::cut(&values, data.counter, args.row_length)?;
            (values, row_len) = (matrix.values, matrix.row_len);
            data.warnings.extend(matrix.warning);
            data.doubt = data.doubt.or(matrix.doubt);
        }
        let most = most_replaced(values.len() / row_len);
        match (kind, data.counter) {
            (_, Some(counter)) => {
                data.take_deltas(Deltas::within(values.chunks(row_len), counter, most), args)
            }
            (Kind::Deltas, _) => {
                let deltas = values.into_iter().map(u64::cast_signed);
                data.take_deltas(Deltas::new(deltas.collect(), most), args);
                if layout.format_of(kind).bytes().is_some() {
                    data.look_for_wider_values(args);
                }
            }
            _ => data.take_samples(&values, args)?,
        }
        Ok(data)
    }

    fn take_deltas(&mut self, deltas: Deltas, args: &Args) {
        let mask = args.mask.unwrap_or(Mask::low(args.bits.unwrap_or(8)));
        self.samples = deltas.samples(mask);
        self.bits = args.mask.map(Mask::width).or(args.bits);
        self.mask = Some(mask);
        self.warnings.extend(deltas.warnings());
        self.deltas = Some(deltas);
    }

    fn take_samples(&mut self, values: &[u64], args: &Args) -> anyhow::Result<()> {
        let format = args.layout.format_of(Kind::Samples);
        if let (Some(mask), Some(bytes)) = (args.mask, format.bytes()) {
            let width = if bytes == 1 {
                "one byte".into()
            } else {
                format!("{bytes} bytes")
            };
            ensure!(
                mask.is_within(bytes),
                "mask {mask} is too wide for samples of {width}"
            );
        }
        let is_wide = values.iter().any(|&value| value > 0xff);
        // In NIST's format, --bits states the width, and a wider byte is an error.
        let low_bits = (args.bits.filter(|_| format != Format::U8)).or(is_wide.then_some(8));
        self.mask = args.mask.or(low_bits.map(Mask::low));
        self.bits = args.mask.map(Mask::width).or(args.bits);
        if is_wide && self.bits.is_none() {
            let choice =
                "the lowest 8 bits of each value are assessed; --bits or --mask picks others";
            self.warnings.push(choice.into());
        }
        self.samples = match self.mask {
            Some(mask) => values.iter().map(|&value| mask.pick(value)).collect(),
            None => values.iter().map(|&value| value as u8).collect(),
        };

        if format.bytes().is_some() || format == Format::Hex && !is_wide {
            self.look_for_wider_values(args);
        }
        if is_wide && self.doubt.is_none() {
            self.doubt = doubts::polynomial(values, format);
        }
        Ok(())
    }

    fn look_for_wider_values(&mut self, args: &Args) {
        if !args.layout.binary && args.restart.is_none() && self.doubt.is_none() {
            self.doubt = doubts::wider_values(&self.samples);
        }
    }

    /// Records this machine's jitter in one process, and returns the stamps too.
    pub(super) fn record(args: &Args) -> anyhow::Result<(Self, Vec<u64>)> {
        let recording = jitter::record(args.samples as usize + 1)?;
        let stamps = recording.stamps;
        let mut data = Self::of_jitter(&stamps, stamps.len(), Some(recording.workload), args);
        data.warnings.extend(recording.warning);
        Ok((data, stamps))
    }

    /// The same for the rows of the restart test.
    pub(super) fn record_restarts(args: &Args) -> anyhow::Result<(Self, Vec<u64>)> {
        let row_len = SAMPLES_PER_RESTART + 1;
        let stamps = jitter::record_restarts(RESTARTS, row_len)?;
        Ok((Self::of_jitter(&stamps, row_len, None, args), stamps))
    }

    fn of_jitter(stamps: &[u64], row_len: usize, workload: Option<u32>, args: &Args) -> Self {
        let most = most_replaced(stamps.len() / row_len);
        let deltas = Deltas::within(stamps.chunks(row_len), Counter::UP_64, most);
        let mut conditions = Conditions::of_jitter(workload);
        conditions.clock_step = Some(deltas.step);
        let mut data = Self {
            name: "this machine's jitter source".into(),
            recording: Some(conditions.describe()),
            workload,
            ..Self::default()
        };
        data.take_deltas(deltas, args);
        data
    }
}

/// How many stray deltas may count as the median. In a restart matrix they may share a column, as
/// the slow first deltas of all rows do, and one value in their place would fail the restart test.
fn most_replaced(rows: usize) -> usize {
    if rows == 1 { usize::MAX } else { rows / 100 }
}
