//! A TLS handshake in which every random byte comes from lrng.
//!
//! A rustls provider makes key shares with a generator of its own choice, and not with its
//! `SecureRandom`. Graviola's choice is `getrandom`, so the backend reaches all that it draws.
//! The backend needs the flag in `.cargo/config.toml`.

#![forbid(unsafe_code)]

use lrng_rustls_example::handshake;

lrng::getrandom_backend!();

fn main() -> anyhow::Result<()> {
    let [client, server] = handshake(rustls_graviola::default_provider())?;
    println!("ClientHello.random {:02x?}", client.random);
    println!("ServerHello.random {:02x?}", server.random);
    Ok(())
}
