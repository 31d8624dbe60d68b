#!/bin/bash
# A CPU that went offline and came back is sampled again.
# workloads: chain.c
# kernels: 6.1

echo 0 >/sys/devices/system/cpu/cpu1/online
echo 1 >/sys/devices/system/cpu/cpu1/online

systemd-run --quiet --collect --unit replugged taskset -c 1 /opt/workloads/chain 600000
trap 'systemctl stop replugged' EXIT
eventually has_samples 10 '.cpu == 1 and (.stack | index("chain_leaf"))' --unit replugged
