//! Each kernel against the portable code.

mod common;

use lrng_core::drng::{AesBackend, BuiltinDrng, DrngError, DrngKind, PortableAes};
use lrng_simd::{Aes256, Kernel, has_aes_instructions};

use common::kernels;

const KEY: [u8; 32] = *b"a key of exactly thirty-two byte";
const PROVIDED: [u8; 48] = *b"forty-eight bytes that the update function takes";
const COUNTER: u128 = 0x0123_4567_89ab_cdef_0f1e_2d3c_4b5a_69f8;

/// Keystream, a generate, and then the `v` and the keystream which that left. The outputs lie at
/// a varying alignment between guard bytes.
fn transcript(aes: &mut impl AesBackend, counter: u128, len: usize) -> Vec<u8> {
    let mut v = counter.to_be_bytes();
    let (mut stream, mut output, mut after) = (vec![0xa5; len + 64], vec![0xa5; len + 64], [0; 16]);
    let start = len % 31;
    aes.set_key(&KEY);
    aes.keystream(&v, &mut stream[start..][..len]).unwrap();
    aes.generate(&mut v, &mut output[start..][..len], &PROVIDED)
        .unwrap();
    aes.keystream(&v, &mut after).unwrap();
    [&stream[..], &output, &v, &after].concat()
}

fn assert_agreement(cases: impl Iterator<Item = (u128, usize)>) {
    let mut backends: Vec<_> = kernels().into_iter().filter_map(Aes256::new).collect();
    let mut portable = PortableAes::UNKEYED;
    for (counter, len) in cases {
        let expected = transcript(&mut portable, counter, len);
        for aes in &mut backends {
            let same = transcript(aes, counter, len) == expected;
            assert!(same, "{aes:?}, counter {counter:#x}, {len} bytes");
        }
    }
}

#[test]
fn kernels_agree_at_every_length() {
    let lengths = (0..=4096 + 300).chain(65_536 - 17..=65_536);
    assert_agreement(lengths.map(|len| (COUNTER, len)));
}

#[test]
fn kernels_agree_wherever_the_counter_carries() {
    let mut cases = Vec::new();
    for bits in [8, 16, 24, 32, 64, 96, 128] {
        let all_ones = COUNTER | u128::MAX >> (128 - bits);
        for len in [
            0usize, 1, 16, 17, 32, 33, 64, 127, 128, 144, 256, 257, 512, 743, 2048, 4096,
        ] {
            // The carry falls on each block of the output and of the update in turn.
            let blocks = len.div_ceil(16) as u128;
            cases.extend((0..blocks + 6).map(|before| (all_ones - before, len)));
        }
    }
    assert_agreement(cases.into_iter());
}

/// The portable code is the judge above, so its own carries are checked against single blocks.
#[test]
fn the_portable_counter_is_128_bits_wide() {
    let mut aes = PortableAes::UNKEYED;
    aes.set_key(&KEY);
    for last in [u32::MAX.into(), u64::MAX.into(), u128::MAX] {
        let (mut run, mut single) = ([0; 32], [0; 16]);
        aes.keystream(&last.to_be_bytes(), &mut run).unwrap();
        aes.keystream(&last.wrapping_add(1).to_be_bytes(), &mut single)
            .unwrap();
        assert_eq!(run[16..], single);
    }
}

#[test]
fn every_kernel_passes_the_self_test() {
    for kernel in kernels() {
        assert!(Aes256::new(kernel).unwrap().long_requests_agree());
        for build in [BuiltinDrng::with_backend, BuiltinDrng::chained] {
            let mut drng = build(DrngKind::CtrAes256, Aes256::new(kernel).unwrap());
            assert_eq!(lrng_core::self_test::drng(&mut drng), Ok(()), "{kernel}");
            drng.reset(DrngKind::ChaCha20);
            drng.reset(DrngKind::CtrAes256);
            assert_eq!(drng.backend(), kernel.name());
        }
    }
}

#[test]
fn a_cleared_backend_keeps_its_kernel_and_refuses_to_run() {
    for kernel in kernels() {
        let mut aes = Aes256::new(kernel).unwrap();
        aes.set_key(&KEY);
        assert_eq!(
            format!("{aes:?}"),
            format!("Aes256 {{ kernel: {kernel:?}, .. }}")
        );
        aes.clear();
        assert_eq!(aes.name(), kernel.name());
        let refused = Err(DrngError::NotInstantiated);
        assert_eq!(aes.keystream(&[0; 16], &mut [0; 16]), refused);
        assert_eq!(aes.generate(&mut [0; 16], &mut [0; 16], &PROVIDED), refused);
    }
}

#[test]
fn the_default_is_the_best_kernel() {
    assert_eq!(kernels().last(), Some(&Kernel::best()));
    assert_eq!(Aes256::UNKEYED.kernel(), Kernel::best());
    assert_eq!(has_aes_instructions(), aes::hardware_accelerated());
}

#[cfg(target_arch = "x86_64")]
#[test]
fn detection_agrees_with_the_standard_library() {
    let aes_ni = is_x86_feature_detected!("aes") && is_x86_feature_detected!("sse4.1");
    let vaes = aes_ni && is_x86_feature_detected!("vaes") && is_x86_feature_detected!("avx2");
    assert_eq!(Aes256::new(Kernel::AesNi).is_some(), aes_ni);
    assert_eq!(Aes256::new(Kernel::Vaes).is_some(), vaes);
    let wide = vaes && is_x86_feature_detected!("avx512bf16");
    assert_eq!(Aes256::new(Kernel::Vaes512).is_some(), wide);
}

#[cfg(all(target_arch = "aarch64", target_endian = "little", target_os = "linux"))]
#[test]
fn detection_agrees_with_the_standard_library() {
    let has_aes = std::arch::is_aarch64_feature_detected!("aes");
    let expected = if has_aes {
        Kernel::Armv8
    } else {
        Kernel::Portable
    };
    assert_eq!(Kernel::best(), expected);
    assert_eq!(Aes256::new(Kernel::Armv8).is_some(), has_aes);
}
