//! The credit that writes, requests and prediction-resistant reads add and spend, in a module that
//! has no other.

use std::io::Write;
use std::time::Duration;
use std::{fs, thread};

use anyhow::{Result, ensure};
use libc::{EAGAIN, O_NONBLOCK, O_SYNC, POLLIN, POLLOUT};

use crate::device::*;
use crate::seeding::await_status;
use crate::sys;

/// Seeds both nodes, which leaves the pools empty.
fn seeded() -> Result<Device> {
    let device = Device::open(LRNG, 0)?;
    for node in 0..2 {
        device.credit(256)?;
        await_status(&format!("node {node}: full"))?;
    }
    same(device.available(), Ok(0))?;
    Ok(device)
}

pub fn writes_and_requests() -> Result<()> {
    let device = seeded()?;
    (&device.0).write_all(&[7; 10_000])?;
    same(device.available(), Ok(0))?;

    // A claim is cut to the data's size, and is void if the data is not all there.
    device.request_with(RNDADDENTROPY, &[256, 4], 4)?;
    refused(
        device.request_with(RNDADDENTROPY, &[64, 64], 63),
        libc::EFAULT,
    )?;
    same(device.available(), Ok(32))?;
    device.request_with(RNDADDTOENTCNT, &[10], 0)?;
    same(device.available(), Ok(42))?;
    // That is too little for a reseed, so it stays.
    device.request(RNDRESEEDCRNG)?;
    same(device.available(), Ok(42))?;

    for request in [RNDZAPENTCNT, RNDCLEARPOOL] {
        device.request_with(RNDADDTOENTCNT, &[i32::MAX], 0)?;
        same(device.available(), Ok(256))?;
        device.request(request)?;
        same(device.available(), Ok(0))?;
    }

    // Both nodes answer the requests so far. Writes, which anyone may make, then drain nothing.
    read_on_each_node(&device)?;
    device.request_with(RNDADDTOENTCNT, &[256], 0)?;
    (&device.0).write_all(b"data")?;
    read_on_each_node(&device)?;
    same(device.available(), Ok(256))?;

    // A supplier is woken when a reseed leaves less than the threshold.
    fs::write("/proc/sys/kernel/lrng/write_wakeup_threshold", "128")?;
    same(sys::poll(&device.0, POLLIN | POLLOUT, 0), Ok(POLLIN))?;
    thread::scope(|scope| {
        let supplier = scope.spawn(|| sys::poll(&device.0, POLLOUT, -1));
        thread::sleep(Duration::from_millis(100));
        device.request(RNDRESEEDCRNG)?;
        same(
            supplier.join().expect("polling does not panic"),
            Ok(POLLOUT),
        )
    })?;
    same(device.available(), Ok(0))
}

fn read_on_each_node(device: &Device) -> Result<()> {
    for cpu in 0..2 {
        sys::pin(cpu)?;
        device.bytes(1)?;
    }
    Ok(())
}

pub fn fresh_reads() -> Result<()> {
    let device = seeded()?;
    let impatient = Device::open(LRNG, O_SYNC | O_NONBLOCK)?;
    refused(impatient.bytes(64), EAGAIN)?;
    // This adds credit without making other reads, such as the hwrng's, reseed.
    let credit = |bits| device.request_with(RNDADDTOENTCNT, &[bits], 0);
    for (bits, len) in [(256, 32), (160, 20)] {
        credit(bits)?;
        same(impatient.bytes(64)?.len(), len)?;
        refused(impatient.bytes(1), EAGAIN)?;
    }

    let patient = Device::open(LRNG, O_SYNC)?;
    refused(sys::under_signals(|| patient.bytes(1)), libc::EINTR)?;
    let reader = thread::spawn(move || patient.bytes(64));
    for _ in 0..2 {
        thread::sleep(Duration::from_millis(100));
        ensure!(
            !reader.is_finished(),
            "64 bytes came from less than 512 bits"
        );
        credit(256)?;
        await_status("auxiliary pool: 0 bits")?;
    }
    same(reader.join().expect("reading does not panic")?.len(), 64)
}

pub fn fresh_read(bits: i32) -> Result<usize> {
    let device = Device::open(LRNG, O_SYNC | O_NONBLOCK)?;
    device.request_with(RNDADDTOENTCNT, &[bits], 0)?;
    Ok(device.bytes(64)?.len())
}
