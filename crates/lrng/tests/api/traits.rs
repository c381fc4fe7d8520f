//! The handles under each version of `rand`, and what they serve.

use lrng::{Config, FreshRng, Generator, ThreadRng};

use crate::fakes::{Fill, assert_distinct};

#[test]
fn rand_0_10_draws_from_it() {
    use rand::{CryptoRng, Rng, RngExt, TryCryptoRng};

    fn key(mut rng: impl TryCryptoRng) -> [u8; 32] {
        let mut key = [0; 32];
        rng.try_fill_bytes(&mut key).unwrap();
        key
    }
    let rng: &mut dyn CryptoRng = &mut lrng::rng();
    assert_ne!(rng.next_u64(), Rng::next_u64(rng));
    let mut faces = [0; 6];
    (0..6000).for_each(|_| faces[rng.random_range(0..6)] += 1);
    // Ten standard deviations.
    assert!(
        faces.iter().all(|count| (710..1290).contains(count)),
        "{faces:?}"
    );
    let owned = Generator::new(Config::new()).unwrap();
    assert_distinct(&[key(rng), key(FreshRng), key(&owned), key(owned)].concat());
}

#[test]
#[cfg(feature = "rand_core_09")]
fn rand_0_9_draws_from_it() {
    use rand_09::{CryptoRng, Rng, RngCore, TryRngCore};

    let mut bytes = [0; 96];
    let rng: &mut dyn CryptoRng = &mut lrng::rng();
    RngCore::fill_bytes(rng, &mut bytes[..32]);
    FreshRng.try_fill_bytes(&mut bytes[32..]).unwrap();
    assert_distinct(&bytes);
    assert_ne!(lrng::rng().next_u64(), lrng::rng().random());
    let secret: &mut dyn CryptoRng = &mut lrng::SecretRng::new().unwrap();
    assert_ne!(secret.next_u64(), secret.next_u64());
}

#[test]
#[cfg(feature = "rand_core_06")]
fn rand_0_8_draws_from_it_and_sees_a_failure() {
    use rand_core_06::{CryptoRng, Error, RngCore};

    use crate::fakes::Broken;

    fn keys(mut rng: impl RngCore + CryptoRng) -> [u8; 64] {
        let mut keys = [0; 64];
        rng.try_fill_bytes(&mut keys[..32]).unwrap();
        rng.fill_bytes(&mut keys[32..]);
        assert_ne!(rng.next_u64(), rng.next_u64());
        assert_ne!([(); 4].map(|()| rng.next_u32()), [0; 4]);
        keys
    }
    let owned = Generator::new(Config::new()).unwrap();
    assert_distinct(&[keys(FreshRng), keys(lrng::rng()), keys(&owned), keys(owned)].concat());

    assert_distinct(&keys(lrng::SecretRng::new().unwrap()));

    let mut refusing = Generator::new(Config::new().custom_drng(|| Broken)).unwrap();
    let mut key = [1; 32];
    let error = refusing.try_fill_bytes(&mut key).unwrap_err();
    assert_eq!(error.code().map(u32::from), Some(Error::CUSTOM_START));
    assert_eq!(key, [0; 32]);
}

#[test]
fn the_handle_is_free_to_copy_and_send() {
    fn size_if_shareable<T: Copy + Send + Sync>() -> usize {
        size_of::<T>()
    }
    assert_eq!(size_if_shareable::<ThreadRng>(), 0);
}

#[test]
fn debug_output_shows_no_state() {
    let owned = Generator::new(Config::new()).unwrap();
    let text = format!("{:?} {FreshRng:?} {owned:?}", lrng::rng());
    assert_eq!(text, "ThreadRng(()) FreshRng Generator { .. }");
}

#[test]
fn every_length_is_filled_to_its_last_byte_and_no_further() {
    use rand::Rng;

    let owned = Generator::new(Config::new()).unwrap();
    let fills: [Fill; 3] = [
        &|out| lrng::rng().fill_bytes(out),
        &|out| lrng::fill(out).unwrap(),
        &|out| owned.fill(out).unwrap(),
    ];
    let edges = [2048, 4096, 8192, 65_536].map(|edge| edge - 1..=edge + 1);
    for len in (0..=130).chain(edges.into_iter().flatten()) {
        for fill in fills {
            // A byte stays zero through eight draws once in 2^64.
            let (mut seen, mut all) = (vec![0; len + 2], Vec::new());
            for _ in 0..8 {
                let mut out = vec![0; len + 2];
                fill(&mut out[1..=len]);
                seen.iter_mut()
                    .zip(&out)
                    .for_each(|(seen, byte)| *seen |= byte);
                all.extend(&out[1..=len / 16 * 16]);
            }
            assert!(!seen[1..=len].contains(&0), "{len}");
            assert_eq!((seen[0], seen[len + 1]), (0, 0));
            if len >= 16 {
                assert_distinct(&all);
            }
        }
    }
}

#[test]
fn words_and_bytes_in_any_mix_are_never_served_twice() {
    use rand::Rng;

    let (mut rng, mut lengths) = (lrng::rng(), fastrand::Rng::with_seed(1));
    let mut served = Vec::new();
    while served.len() < 200_000 {
        served.extend(rng.next_u32().to_ne_bytes());
        served.extend(rng.next_u64().to_ne_bytes());
        let mut bytes = vec![0; lengths.usize(..300)];
        rng.fill_bytes(&mut bytes);
        served.extend(bytes);
    }
    let at_every_offset: Vec<u8> = served.windows(16).flatten().copied().collect();
    assert_distinct(&at_every_offset);
}
