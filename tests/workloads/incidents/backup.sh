#!/bin/sh
# usage: backup.sh FILE. Writes to the disk as fast as it can, until it is ended.
while true; do
	dd if=/dev/zero of="$1" bs=4M count=128 oflag=direct conv=fsync,notrunc status=none
done
