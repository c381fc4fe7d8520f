/* SPDX-License-Identifier: GPL-2.0 */
/* AES-256 encryption (FIPS 197) with AES-NI. No key or block is left in a register. */

#include <linux/linkage.h>

.text

.macro CLEAR_REGISTERS
.irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8
	pxor	%xmm\n, %xmm\n
.endr
.endm

/*
 * Turns the round key in "older" into the one after "newer", and stores it. Each of its words is
 * the XOR of the older words up to that one, and of one word that is derived from the newer key.
 */
.macro NEXT_KEY older, newer, constant, word
	aeskeygenassist $\constant, \newer, %xmm2
	pshufd	$\word, %xmm2, %xmm2
	movdqa	\older, %xmm3
	pslldq	$4, %xmm3
	pxor	%xmm3, \older
	movdqa	\older, %xmm3
	pslldq	$8, %xmm3
	pxor	%xmm3, \older
	pxor	%xmm2, \older
	add	$16, %rsi
	movdqu	\older, 16(%rsi)
.endm

/* void lrng_aes256_expand(const u8 key[32], u8 schedule[240]) */
SYM_FUNC_START(lrng_aes256_expand)
	movdqu	0(%rdi), %xmm0
	movdqu	16(%rdi), %xmm1
	movdqu	%xmm0, 0(%rsi)
	movdqu	%xmm1, 16(%rsi)
.irp constant, 1, 2, 4, 8, 16, 32
	NEXT_KEY %xmm0, %xmm1, \constant, 0xff
	NEXT_KEY %xmm1, %xmm0, 0, 0xaa
.endr
	NEXT_KEY %xmm0, %xmm1, 64, 0xff
	CLEAR_REGISTERS
	RET
SYM_FUNC_END(lrng_aes256_expand)

.macro ROUND instruction, round, blocks:vararg
	movdqu	16*\round(%rdi), %xmm8
.irp n, \blocks
	\instruction %xmm8, %xmm\n
.endr
.endm

/* Encrypts these blocks at rsi in place. */
.macro ENCRYPT blocks:vararg
.irp n, \blocks
	movdqu	16*\n(%rsi), %xmm\n
.endr
	ROUND	pxor, 0, \blocks
.irp round, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13
	ROUND	aesenc, \round, \blocks
.endr
	ROUND	aesenclast, 14, \blocks
.irp n, \blocks
	movdqu	%xmm\n, 16*\n(%rsi)
.endr
.endm

/* void lrng_aes256_encrypt(const u8 schedule[240], u8 *blocks, size_t count) */
SYM_FUNC_START(lrng_aes256_encrypt)
1:
	cmp	$8, %rdx
	jb	2f
	ENCRYPT	0, 1, 2, 3, 4, 5, 6, 7
	add	$128, %rsi
	sub	$8, %rdx
	jmp	1b
2:
	test	%rdx, %rdx
	jz	3f
	ENCRYPT	0
	add	$16, %rsi
	dec	%rdx
	jmp	2b
3:
	CLEAR_REGISTERS
	RET
SYM_FUNC_END(lrng_aes256_encrypt)
