#!/bin/bash
# The RPM's scripts create the users and start, restart and stop the services as the .deb's do.
# shellcheck source=tests/guest/functions.sh
. ./functions.sh
trap '(($? == 0)) || describe_guest >&2 || true' EXIT

# rpm knows nothing of what Debian has installed.
install_rpm() { rpm --nodeps "$@" retroprof.rpm; }
config=/etc/retroprof/retroprof.conf

if setarch linux32 rpm --nodeps --install retroprof.rpm 2>/tmp/refusal; then
	fail "it installs on another architecture"
fi
grep 'different architecture' /tmp/refusal

cp -r workloads /opt
chmod -R a+rX /opt/workloads
install_rpm --install
rpm --verify --nodeps retroprof
systemctl is-enabled retroprof
systemctl is-enabled retroprof-push
systemctl is-active retroprof
[[ $(ps -o user:20= -p "$(property MainPID)") == retroprof ]]
id retroprof-push
if systemctl is-active retroprof-push; then fail "push runs without a server"; fi
await_first_indexes
sample_chain_in installed
has_whole_chain --unit installed

# To the scripts, a reinstallation is an upgrade.
echo 'events = cpu' >>$config
before=$(property MainPID)
install_rpm --reinstall
systemctl is-active retroprof
systemctl is-enabled retroprof
(($(property MainPID) != before))
grep -x 'events = cpu' $config
has_whole_chain --unit installed

systemctl disable --now retroprof
install_rpm --reinstall
if systemctl is-active retroprof || systemctl is-enabled retroprof; then
	fail "an upgrade switched on what was switched off"
fi

systemctl enable --now retroprof
rpm --erase retroprof
if pgrep retroprof; then fail "a process outlives the package"; fi
[[ ! -e /usr/bin/retroprof && $(property LoadState) == not-found ]]
[[ -z $(find /etc/systemd/system -name 'retroprof*') ]]
[[ $(ls /var/lib/retroprof) ]]
grep -x 'events = cpu' $config.rpmsave
id retroprof
