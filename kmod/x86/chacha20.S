/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The ChaCha20 block function of RFC 8439, section 2.3. Unlike compiled code, these functions leave
 * no working value on the stack or in a register, so their callers need not overwrite the stack.
 */

#include <linux/linkage.h>

.text

.macro STEP sum, addend, target, bits
	add	\addend, \sum
	xor	\sum, \target
	rol	$\bits, \target
.endm

/* Two quarter rounds, interleaved. The words of the third row are always in r14d and r15d. */
.macro QUARTER_ROUNDS a0, b0, d0, a1, b1, d1
	STEP	\a0, \b0, \d0, 16
	STEP	\a1, \b1, \d1, 16
	STEP	%r14d, \d0, \b0, 12
	STEP	%r15d, \d1, \b1, 12
	STEP	\a0, \b0, \d0, 8
	STEP	\a1, \b1, \d1, 8
	STEP	%r14d, \d0, \b0, 7
	STEP	%r15d, \d1, \b1, 7
.endm

/* The third row lives on the stack, and half of it at a time is in registers. */
.macro SWAP_HALVES out, in
	mov	%r14d, \out(%rsp)
	mov	%r15d, \out+4(%rsp)
	mov	\in(%rsp), %r14d
	mov	\in+4(%rsp), %r15d
.endm

/* Adds the input word at the offset, and stores the output word there. */
.macro FINISH word, offset
	add	\offset(%r14), \word
	mov	\word, \offset(%r15)
.endm

/* void lrng_chacha20_block(const u32 state[16], u8 out[64]) */
SYM_FUNC_START(lrng_chacha20_block)
	push	%rbx
	push	%r12
	push	%r13
	push	%r14
	push	%r15
	push	%rsi			/* 32(%rsp): out */
	push	%rdi			/* 24(%rsp): state */
	pushq	$5			/* 16(%rsp): turns of the loop, of four rounds each */
	pushq	40(%rdi)		/*  8(%rsp): words 10 and 11 */
	pushq	$0			/*  0(%rsp): words 8 and 9 */

	mov	0(%rdi), %eax
	mov	4(%rdi), %ebx
	mov	8(%rdi), %ecx
	mov	12(%rdi), %edx
	mov	16(%rdi), %esi
	mov	24(%rdi), %r8d
	mov	28(%rdi), %r9d
	mov	32(%rdi), %r14d
	mov	36(%rdi), %r15d
	mov	48(%rdi), %r10d
	mov	52(%rdi), %r11d
	mov	56(%rdi), %r12d
	mov	60(%rdi), %r13d
	mov	20(%rdi), %edi
1:
.rept 2
	QUARTER_ROUNDS %eax, %esi, %r10d, %ebx, %edi, %r11d
	SWAP_HALVES 0, 8
	QUARTER_ROUNDS %ecx, %r8d, %r12d, %edx, %r9d, %r13d
	QUARTER_ROUNDS %eax, %edi, %r13d, %ebx, %r8d, %r10d
	SWAP_HALVES 8, 0
	QUARTER_ROUNDS %ecx, %r9d, %r11d, %edx, %esi, %r12d
.endr
	decl	16(%rsp)
	jnz	1b

	mov	%r14d, 0(%rsp)
	mov	%r15d, 4(%rsp)
	mov	24(%rsp), %r14
	mov	32(%rsp), %r15
	FINISH	%eax, 0
	FINISH	%ebx, 4
	FINISH	%ecx, 8
	FINISH	%edx, 12
	FINISH	%esi, 16
	FINISH	%edi, 20
	FINISH	%r8d, 24
	FINISH	%r9d, 28
	FINISH	%r10d, 48
	FINISH	%r11d, 52
	FINISH	%r12d, 56
	FINISH	%r13d, 60
.irp offset, 0, 4, 8, 12
	mov	\offset(%rsp), %eax
	FINISH	%eax, 32+\offset
.endr

.irp register, %eax, %ecx, %edx, %esi, %edi, %r8d, %r9d, %r10d, %r11d
	xor	\register, \register
.endr
	mov	%rax, 0(%rsp)
	mov	%rax, 8(%rsp)
	add	$40, %rsp
	pop	%r15
	pop	%r14
	pop	%r13
	pop	%r12
	pop	%rbx
	RET
SYM_FUNC_END(lrng_chacha20_block)

/*
 * With AVX2, a register holds one row of two blocks. ymm0 to ymm3 are the rows of one such pair,
 * and ymm4 to ymm7 those of the next.
 */

.macro ADD_XOR sum, addend, target
	vpaddd	%ymm\addend, %ymm\sum, %ymm\sum
	vpxor	%ymm\sum, %ymm\target, %ymm\target
.endm

.macro STEP_BY_BYTES sum, addend, target, shuffle
	ADD_XOR	\sum, \addend, \target
	vpshufb	%ymm\shuffle, %ymm\target, %ymm\target
.endm

.macro STEP_BY_BITS sum, addend, target, bits
	ADD_XOR	\sum, \addend, \target
	vpslld	$\bits, %ymm\target, %ymm8
	vpsrld	$(32 - \bits), %ymm\target, %ymm\target
	vpor	%ymm8, %ymm\target, %ymm\target
.endm

/* One round, after which the rows are turned so that the next round's words line up. */
.macro VECTOR_ROUND second_row, fourth_row
	STEP_BY_BYTES 0, 1, 3, 10
	STEP_BY_BYTES 4, 5, 7, 10
	STEP_BY_BITS 2, 3, 1, 12
	STEP_BY_BITS 6, 7, 5, 12
	STEP_BY_BYTES 0, 1, 3, 11
	STEP_BY_BYTES 4, 5, 7, 11
	STEP_BY_BITS 2, 3, 1, 7
	STEP_BY_BITS 6, 7, 5, 7
	vpshufd	$\fourth_row, %ymm3, %ymm3
	vpshufd	$\fourth_row, %ymm7, %ymm7
	vpshufd	$0x4e, %ymm2, %ymm2
	vpshufd	$0x4e, %ymm6, %ymm6
	vpshufd	$\second_row, %ymm1, %ymm1
	vpshufd	$\second_row, %ymm5, %ymm5
.endm

.macro FINISH_ROW row, input, offset
	vpaddd	%ymm\input, %ymm\row, %ymm\row
	vmovdqu	%xmm\row, \offset(%rsi)
	vextracti128 $1, %ymm\row, \offset+64(%rsi)
.endm

/*
 * void lrng_chacha20_avx2(const u32 state[16], u8 *out, size_t groups)
 *
 * Writes at least one group of four blocks, counting up from the state's block counter.
 */
SYM_FUNC_START(lrng_chacha20_avx2)
	vbroadcasti128 .Lrotate_16(%rip), %ymm10
	vbroadcasti128 .Lrotate_8(%rip), %ymm11
	vbroadcasti128 0(%rdi), %ymm12
	vbroadcasti128 16(%rdi), %ymm13
	vbroadcasti128 32(%rdi), %ymm14
	vbroadcasti128 48(%rdi), %ymm15
	vpaddd	.Lzero_and_one(%rip), %ymm15, %ymm15
1:
	vpaddd	.Ltwo_and_two(%rip), %ymm15, %ymm9
	vmovdqa	%ymm12, %ymm0
	vmovdqa	%ymm13, %ymm1
	vmovdqa	%ymm14, %ymm2
	vmovdqa	%ymm15, %ymm3
	vmovdqa	%ymm12, %ymm4
	vmovdqa	%ymm13, %ymm5
	vmovdqa	%ymm14, %ymm6
	vmovdqa	%ymm9, %ymm7
	mov	$10, %eax
2:
	VECTOR_ROUND 0x39, 0x93
	VECTOR_ROUND 0x93, 0x39
	dec	%eax
	jnz	2b

	FINISH_ROW 0, 12, 0
	FINISH_ROW 1, 13, 16
	FINISH_ROW 2, 14, 32
	FINISH_ROW 3, 15, 48
	FINISH_ROW 4, 12, 128
	FINISH_ROW 5, 13, 144
	FINISH_ROW 6, 14, 160
	FINISH_ROW 7, 9, 176
	vpaddd	.Ltwo_and_two(%rip), %ymm9, %ymm15
	add	$256, %rsi
	dec	%rdx
	jnz	1b

	vzeroall
	RET
SYM_FUNC_END(lrng_chacha20_avx2)

.section .rodata
.balign 32
.Lzero_and_one:
	.long	0, 0, 0, 0, 1, 0, 0, 0
.Ltwo_and_two:
	.long	2, 0, 0, 0, 2, 0, 0, 0
.Lrotate_16:
	.byte	2, 3, 0, 1, 6, 7, 4, 5, 10, 11, 8, 9, 14, 15, 12, 13
.Lrotate_8:
	.byte	3, 0, 1, 2, 7, 4, 5, 6, 11, 8, 9, 10, 15, 12, 13, 14
