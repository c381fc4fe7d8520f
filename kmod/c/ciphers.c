// SPDX-License-Identifier: GPL-2.0
/*
 * Calls the ciphers of x86/. Those that use vector registers return false, and do nothing, where
 * the CPU or the context does not allow that.
 */

#include <linux/irqflags.h>
#include <linux/linkage.h>
#include <asm/cpufeature.h>
#include <asm/fpu/api.h>

#include "glue.h"

asmlinkage void lrng_chacha20_block(const u32 *state, u8 *out);
asmlinkage void lrng_chacha20_avx2(const u32 *state, u8 *out, size_t groups);
asmlinkage void lrng_aes256_expand(const u8 *key, u8 *schedule);
asmlinkage void lrng_aes256_encrypt(const u8 *schedule, u8 *blocks, size_t count);

/* An interrupt would save the registers on the stack, and the key can be computed from them. */
void lrng_c_chacha20_block(const u32 *state, u8 *out)
{
	guard(irqsave)();
	lrng_chacha20_block(state, out);
}

/* The kernel clears a feature's flag if it does not save the registers that the feature uses. */
static __always_inline bool begin_vectors(bool cpu_has_feature)
{
	if (!cpu_has_feature || !irq_fpu_usable())
		return false;
	kernel_fpu_begin();
	return true;
}

bool lrng_c_chacha20_groups(const u32 *state, u8 *out, size_t groups)
{
	if (!begin_vectors(boot_cpu_has(X86_FEATURE_AVX) && boot_cpu_has(X86_FEATURE_AVX2)))
		return false;
	lrng_chacha20_avx2(state, out, groups);
	kernel_fpu_end();
	return true;
}

bool lrng_c_aes256_expand(const u8 *key, u8 *schedule)
{
	if (!begin_vectors(boot_cpu_has(X86_FEATURE_AES)))
		return false;
	lrng_aes256_expand(key, schedule);
	kernel_fpu_end();
	return true;
}

bool lrng_c_aes256_encrypt(const u8 *schedule, u8 *blocks, size_t count)
{
	if (!begin_vectors(boot_cpu_has(X86_FEATURE_AES)))
		return false;
	lrng_aes256_encrypt(schedule, blocks, count);
	kernel_fpu_end();
	return true;
}
