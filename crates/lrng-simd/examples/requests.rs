//! Makes CTR_DRBG requests on one kernel and nothing else, for a profiler or an emulator to count.
//!
//! Usage: `requests KERNEL REQUESTS BYTES ADDITIONAL_BYTES`

use std::error::Error;
use std::hint::black_box;

use lrng_core::drng::CtrDrbg;
use lrng_simd::{Aes256, Kernel};

fn main() -> Result<(), Box<dyn Error>> {
    let args: Vec<String> = std::env::args().skip(1).collect();
    let [kernel, requests, bytes, additional] = &args[..] else {
        return Err("usage: requests KERNEL REQUESTS BYTES ADDITIONAL_BYTES".into());
    };
    let named = Kernel::ALL.iter().find(|known| known.name() == kernel);
    let aes = named.and_then(|&kernel| Aes256::new(kernel));
    let mut drbg = CtrDrbg::without_df(aes.ok_or("this CPU has no such kernel")?);
    drbg.instantiate(&[1; 48], &[], &[])?;
    let (mut out, additional) = (vec![0; bytes.parse()?], vec![2; additional.parse()?]);
    for _ in 0..requests.parse::<u64>()? {
        drbg.generate(black_box(&mut out), &additional)?;
    }
    Ok(())
}
