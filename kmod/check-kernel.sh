#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# check-kernel.sh KDIR RUSTC CARGO: says in one message why a build cannot work, and what to do.

kdir=$1 rustc=$2 cargo=$3

fail() {
	echo "lrng: $*" >&2
	exit 1
}

option() {
	sed -n "s/^CONFIG_$1=//p" "$kdir/.config" | tr -d '"'
}

# at_least VERSION OLDEST
at_least() {
	printf '%s\n' "$2" "$1" | sort -C -V
}

[ -r "$kdir/.config" ] ||
	fail "$kdir is not a configured kernel tree." \
		"Install your kernel's headers, or name its build tree with KDIR=."

[ "$(option X86_64)" = y ] && [ "$(option UML)" != y ] ||
	fail "the kernel in $kdir is not for x86-64, the only architecture that the module builds for."

version=$(sed -n 's|^# Linux/[^ ]* \([0-9.]*\).* Kernel Configuration$|\1|p' "$kdir/.config")
[ -n "$ANY_SERIES" ] || at_least "$version" 7.2 ||
	fail "the kernel in $kdir is Linux ${version:-of an unknown version}, and the module is written for" \
		"the Rust API of 7.2 and 7.3, which changes with each series. Use 7.2 or later, or port it with ANY_SERIES=1."

for name in MODULES PROC_FS SYSCTL; do
	[ "$(option $name)" = y ] ||
		fail "the kernel in $kdir lacks CONFIG_$name=y, which the module needs."
done

[ "$(option RUST)" = y ] ||
	fail "the kernel in $kdir was built without Rust." \
		"Use one with CONFIG_RUST=y; 'cargo xtask kmod build' prepares Debian's."

[ "$(option LRNG)" != y ] ||
	fail "the kernel in $kdir has the LRNG built in, and needs no module."

[ "$(option TRACEPOINTS)" = y ] ||
	fail "the kernel in $kdir has no tracepoints, by which interrupts are timed." \
		"Use one with CONFIG_FTRACE=y and CONFIG_ENABLE_DEFAULT_TRACERS=y."

[ -e "$kdir/rust/libkernel.rmeta" ] ||
	fail "$kdir lacks the kernel's Rust metadata (rust/libkernel.rmeta)." \
		"Run 'make modules_prepare' in the kernel's source and name that tree with KDIR=;" \
		"for Debian's kernel, 'cargo xtask kmod build' does it all."

wanted=$(option RUSTC_VERSION_TEXT)
found=$($rustc --version 2>/dev/null)
[ "$found" = "$wanted" ] ||
	fail "the kernel was built with '$wanted', but '$rustc' is '${found:-missing}'." \
		"Name the kernel's compiler with RUSTC=."

found=$($cargo --version 2>/dev/null | cut -d ' ' -f 2)
at_least "$found" 1.85 ||
	fail "'$cargo' is ${found:-missing}. Install Cargo 1.85 or later, or name it with CARGO=."
