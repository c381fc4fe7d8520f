// SPDX-License-Identifier: GPL-2.0
/* A call on waking from suspend or hibernation, before any process runs. */

#include <linux/device.h>
#include <linux/pm_domain.h>
#include <linux/suspend.h>
#include <linux/syscore_ops.h>

#include "glue.h"

static void lrng_resume(void *unused)
{
	lrng_rs_woke();
}

static const struct syscore_ops lrng_syscore_ops = { .resume = lrng_resume };
static struct syscore lrng_syscore = { .ops = &lrng_syscore_ops };

int lrng_c_wake_register(void)
{
	register_syscore(&lrng_syscore);
	return 0;
}

void lrng_c_wake_unregister(void)
{
	unregister_syscore(&lrng_syscore);
}

/*
 * Suspend-to-idle calls no syscore operations. It does resume devices, while processes are still
 * frozen, so a device that does nothing else gives the call for that kind of sleep.
 */
static int lrng_resume_device(struct device *dev)
{
	if (pm_suspend_target_state == PM_SUSPEND_TO_IDLE)
		lrng_rs_woke();
	return 0;
}

static struct dev_pm_domain lrng_pm_domain = { .ops.resume_noirq = lrng_resume_device };
static struct device *lrng_device;

int lrng_c_idle_wake_register(void)
{
	lrng_device = root_device_register("lrng");
	if (IS_ERR(lrng_device))
		return PTR_ERR(lrng_device);
	dev_pm_domain_set(lrng_device, &lrng_pm_domain);
	return 0;
}

void lrng_c_idle_wake_unregister(void)
{
	root_device_unregister(lrng_device);
}
