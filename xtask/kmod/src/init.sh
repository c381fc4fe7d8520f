#!/bin/busybox sh
# The guest's first process. The console is the first serial port; the xtask talks on the second.

/bin/busybox --install -s /bin
export PATH=/bin
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t devtmpfs devtmpfs /dev
mount -t debugfs debugfs /sys/kernel/debug
chmod 1777 /tmp
# The last argument. Words of the command line that this kernel does not know come before it.
for mode; do :; done
[ "$mode" = first ] && lrng-guest first-bytes >/tmp/first 2>&1
for driver in /drivers/*.ko; do
	[ -e "$driver" ] && insmod "$driver"
done

if [ "$mode" = shell ]; then
	insmod /modules/lrng-debugfs.ko
	echo "The module is loaded: try 'cat /proc/lrng_type'. 'exit' ends the guest."
	setsid cttyhack sh
	poweroff -f
fi

# Runs each line as a command, and follows its output with a mark and its exit status.
exec <>/dev/ttyS1 >&0
stty raw -echo clocal
echo "@end 0"
while read -r command; do
	sh -c "$command" </dev/null >/tmp/output 2>&1
	status=$?
	cat /tmp/output
	printf '\n@end %s\n' $status
done
