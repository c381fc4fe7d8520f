//! Connects a rustls client to a rustls server in memory, and reads their hellos off the wire.
//! Nothing here is particular to lrng.

#![forbid(unsafe_code)]

use std::io::{Read, Write};
use std::process::Command;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::version::TLS13;
use rustls::{ClientConfig, ClientConnection, Connection};
use rustls::{RootCertStore, ServerConfig, ServerConnection};

/// The parts of a ClientHello or ServerHello that are made of random bytes.
#[derive(Debug, PartialEq, Eq)]
pub struct Hello {
    pub random: Vec<u8>,
    /// The body of the `key_share` extension.
    pub key_share: Vec<u8>,
}

/// Completes a TLS 1.3 handshake, sends a message, and returns the client's hello and the server's.
pub fn handshake(provider: CryptoProvider) -> Result<[Hello; 2]> {
    let (provider, (certificate, key)) = (Arc::new(provider), self_signed()?);
    let mut roots = RootCertStore::empty();
    roots.add(certificate.clone())?;
    let client = ClientConfig::builder_with_provider(provider.clone())
        .with_protocol_versions(&[&TLS13])?
        .with_root_certificates(roots)
        .with_no_client_auth();
    let server = ServerConfig::builder_with_provider(provider)
        .with_protocol_versions(&[&TLS13])?
        .with_no_client_auth()
        .with_single_cert(vec![certificate], key)?;
    let mut client = ClientConnection::new(Arc::new(client), "localhost".try_into()?)?.into();
    let mut server = ServerConnection::new(Arc::new(server))?.into();

    let client_hello = send(&mut client, &mut server)?;
    let server_hello = send(&mut server, &mut client)?;
    ensure!(!client.is_handshaking(), "the server asked for a retry");
    client.writer().write_all(b"ping")?;
    send(&mut client, &mut server)?;
    let mut message = [0; 4];
    server.reader().read_exact(&mut message)?;
    ensure!(&message == b"ping", "the server read another message");

    let parse = |wire| Hello::parse(wire).context("a hello is malformed");
    Ok([parse(&client_hello)?, parse(&server_hello)?])
}

/// Passes on all that `from` has to send, and returns it.
fn send(from: &mut Connection, to: &mut Connection) -> Result<Vec<u8>> {
    let mut wire = Vec::new();
    while from.wants_write() {
        from.write_tls(&mut wire)?;
    }
    let mut rest = &wire[..];
    while !rest.is_empty() {
        to.read_tls(&mut rest)?;
        to.process_new_packets()?;
    }
    Ok(wire)
}

/// A throwaway certificate for `localhost`, from the `openssl` command.
fn self_signed() -> Result<(CertificateDer<'static>, PrivateKeyDer<'static>)> {
    let arguments = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout - \
        -subj /CN=localhost -addext subjectAltName=DNS:localhost -addext basicConstraints=CA:FALSE";
    let mut openssl = Command::new("openssl");
    let made = (openssl.args(arguments.split(' ')).env_remove("LD_PRELOAD"))
        .output()
        .context("cannot run openssl")?;
    let errors = String::from_utf8_lossy(&made.stderr);
    ensure!(made.status.success(), "openssl failed: {errors}");
    Ok((
        CertificateDer::from_pem_slice(&made.stdout)?,
        PrivateKeyDer::from_pem_slice(&made.stdout)?,
    ))
}

impl Hello {
    /// Reads a record that begins with a hello, as laid out in RFC 8446, 4.1.2 and 4.1.3.
    fn parse(mut wire: &[u8]) -> Option<Self> {
        const CLIENT_HELLO: u8 = 1;
        const KEY_SHARE: [u8; 2] = [0, 51];

        let wire = &mut wire;
        let from_client = wire.get(5) == Some(&CLIENT_HELLO);
        let _headers_and_version = wire.split_off(..11)?;
        let random = wire.split_off(..32)?.to_vec();
        let _session_id = vector(wire, 1)?;
        if from_client {
            let _suites_and_compression = (vector(wire, 2)?, vector(wire, 1)?);
        } else {
            let _suite_and_compression = wire.split_off(..3)?;
        }
        let mut extensions = vector(wire, 2)?;
        loop {
            let (kind, body) = (extensions.split_off(..2)?, vector(&mut extensions, 2)?);
            if kind == KEY_SHARE {
                let key_share = body.to_vec();
                return Some(Self { random, key_share });
            }
        }
    }
}

/// Takes a length of `width` bytes, and then that many bytes.
fn vector<'a>(wire: &mut &'a [u8], width: usize) -> Option<&'a [u8]> {
    let digits = wire.split_off(..width)?.iter();
    wire.split_off(..digits.fold(0, |len, &digit| len << 8 | usize::from(digit)))
}
