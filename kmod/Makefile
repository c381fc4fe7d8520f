# SPDX-License-Identifier: GPL-2.0
#
#   make [KDIR=...]             builds build/lrng.ko, by default for the running kernel
#       CONFIG_LRNG_DEBUGFS=y   with the debugfs files for raw time stamps
#       CONFIG_LRNG_LIVEPATCH=m and build/livepatch/lrng_livepatch.ko
#       MO=...                  in another directory
#       ANY_SERIES=1            tries a kernel that is older than the module supports
#   make install                installs what was built
#   make clean

KDIR ?= /lib/modules/$(shell uname -r)/build
MO   ?= $(CURDIR)/build
GOAL := modules

KBUILD = $(MAKE) -C $(KDIR) M=$(CURDIR) MO=$(abspath $(MO))

.PHONY: all check install clean

all: check
	+$(KBUILD) $(GOAL)

check:
	@sh check-kernel.sh '$(KDIR)' '$(or $(RUSTC),rustc)' '$(or $(CARGO),cargo)'

install:
	@test -e $(MO)/lrng.ko || { echo 'lrng: nothing is built yet: run make first' >&2; exit 1; }
	+$(KBUILD) modules_install

clean:
	rm -rf build
