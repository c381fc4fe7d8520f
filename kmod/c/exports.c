// SPDX-License-Identifier: GPL-2.0
/* Exports the functions of src/interface/exports.rs, system.rs and system_calls.rs. */

#include <linux/export.h>
#include <lrng.h>

#include "system.h"

EXPORT_SYMBOL_GPL(lrng_get_random_bytes);
EXPORT_SYMBOL_GPL(lrng_get_random_u32);
EXPORT_SYMBOL_GPL(lrng_get_random_u64);
EXPORT_SYMBOL_GPL(lrng_get_random_bytes_full);
EXPORT_SYMBOL_GPL(lrng_wait_for_random_bytes);
EXPORT_SYMBOL_GPL(lrng_register_ready_notifier);
EXPORT_SYMBOL_GPL(lrng_unregister_ready_notifier);
EXPORT_SYMBOL_GPL(lrng_add_device_randomness);
EXPORT_SYMBOL_GPL(lrng_add_hwgenerator_randomness);

#ifndef CONFIG_LRNG
EXPORT_SYMBOL_FOR_MODULES(lrng_system_set_server, "lrng_livepatch");
EXPORT_SYMBOL_FOR_MODULES(lrng_system_read, "lrng_livepatch");
EXPORT_SYMBOL_FOR_MODULES(lrng_system_write, "lrng_livepatch");
EXPORT_SYMBOL_FOR_MODULES(lrng_system_ioctl, "lrng_livepatch");
#endif
