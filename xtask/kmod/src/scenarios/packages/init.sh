#!/busybox sh
# The first process of the Debian guest. It mounts the disk, brings the test's files to it at the
# first boot, and hands over to systemd.
set -e

/busybox mount -t devtmpfs devtmpfs /dev
for driver in /drivers/*.ko; do
	/busybox insmod "$driver"
done
/busybox mount -t ext4 -o noinit_itable /dev/vdb /disk
if [ ! -e /disk/srv/test ]; then
	/busybox cp -a /test /disk/srv/test
	/busybox cp /test/shell.service /disk/etc/systemd/system
	# Most of a boot is slow to emulate, and has no bearing on the packages.
	cd /disk/usr/lib/systemd
	/busybox rm -r system-generators system/*.target.wants/* /disk/etc/systemd/system/*.wants
	for unit in journald modules-load udevd; do
		/busybox ln -s ../systemd-$unit.service system/sysinit.target.wants
	done
	cd /
fi
exec /busybox switch_root /disk /usr/lib/systemd/systemd
