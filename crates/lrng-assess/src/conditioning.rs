//! The entropy that comes out of a conditioning function, SP 800-90B 3.1.5.
//!
//! The standard's terms reach 2^n_in, which no float holds, so this works with their logarithms.

use std::f64::consts::LN_2;

use crate::Error;

/// A conditioning function, by the sizes that SP 800-90B 3.1.5 names. All are in bits.
///
/// ```
/// let sha256 = lrng_assess::Conditioning { n_in: 768, n_out: 256, nw: 256, h_prime: None };
/// assert_eq!(sha256.output_entropy(256.0)?, 255.0);
/// # Ok::<(), lrng_assess::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Conditioning {
    /// The size of the input.
    pub n_in: u32,
    /// The size of the output.
    pub n_out: u32,
    /// The narrowest internal width.
    pub nw: u32,
    /// `None` for a vetted function. For any other, the min-entropy per bit that was estimated on
    /// its output: [`Assessment::h_bitstring`](crate::Assessment::h_bitstring).
    pub h_prime: Option<f64>,
}

impl Conditioning {
    /// The min-entropy of one output, given `h_in` bits of it in the input.
    ///
    /// # Errors
    ///
    /// A size is 0, `h_in` is not from 0 to `n_in`, or `h_prime` is not from 0 to 1.
    pub fn output_entropy(&self, h_in: f64) -> Result<f64, Error> {
        // Appendix E: a function is no wider than its input.
        let n = f64::from(self.n_in.min(self.n_out).min(self.nw));
        let (n_in, n_out) = (f64::from(self.n_in), f64::from(self.n_out));
        let is_per_bit = |h| (0.0..=1.0).contains(&h);
        if n == 0.0 || !(0.0..=n_in).contains(&h_in) || !self.h_prime.is_none_or(is_per_bit) {
            return Err(Error::InvalidConditioning);
        }

        let log2_1p = |x: f64| x.ln_1p() / LN_2;
        // log2 of 2^(n_in - n) * P_low: an even share of all inputs but the likeliest.
        let share = -n + log2_1p(-(-h_in).exp2()) - log2_1p(-(-n_in).exp2());
        let psi = share.max(-h_in) + log2_1p((-(share + h_in).abs()).exp2());
        let omega = share + log2_1p((2.0 * n * LN_2 * (n - n_in).exp2()).sqrt());
        let vetted = (0.0 - psi.max(omega)).max(0.0);
        Ok(match self.h_prime {
            None => vetted,
            Some(h_prime) => vetted.min(n_out * h_prime.min(0.999)),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn function(n_in: u32, n_out: u32, nw: u32, h_prime: Option<f64>) -> Conditioning {
        Conditioning {
            n_in,
            n_out,
            nw,
            h_prime,
        }
    }

    #[test]
    fn small_sizes_match_the_formula_as_written() {
        for (n_in, n, h_in) in [(32, 8, 1.0), (16, 16, 16.0), (20, 12, 12.5), (9, 8, 0.01)] {
            let p_high = 2_f64.powf(-h_in);
            let p_low = (1.0 - p_high) / (2_f64.powi(n_in) - 1.0);
            let inputs = 2_f64.powi(n_in - n);
            let psi = inputs * p_low + p_high;
            let omega = (inputs + (2.0 * f64::from(n) * inputs * LN_2).sqrt()) * p_low;
            let got = function(n_in as u32, 64, n as u32, None).output_entropy(h_in);
            assert!((got.unwrap() + psi.max(omega).log2()).abs() < 1e-12);
        }
    }

    #[test]
    fn the_edges_of_each_range_are_answered_and_what_is_beyond_is_refused() {
        assert_eq!(function(8, 8, 8, None).output_entropy(0.0), Ok(0.0));
        let huge = function(u32::MAX, 256, 256, Some(1.0));
        assert_eq!(huge.output_entropy(1e9), Ok(256.0 * 0.999));
        for (function, h_in) in [
            (function(8, 0, 8, None), 1.0),
            (function(8, 8, 8, None), 8.1),
            (function(8, 8, 8, None), f64::NAN),
            (function(8, 8, 8, Some(1.1)), 1.0),
        ] {
            assert_eq!(
                function.output_entropy(h_in),
                Err(Error::InvalidConditioning)
            );
        }
    }
}
