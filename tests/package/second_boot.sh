#!/bin/bash
# The service and its history outlast a reboot, an upgrade and a removal, but not a purge.
# shellcheck source=tests/guest/functions.sh
. ./functions.sh
trap '(($? == 0)) || describe_guest >&2 || true' EXIT

systemctl is-active retroprof
has_whole_chain --unit other
bash -euxo pipefail hotplug.sh

# The confined push reads its secret and the store, and reaches a server.
# shellcheck disable=SC2016 # Perl expands it.
systemd-run --quiet --collect --unit receiver perl -MIO::Socket::INET -e '
	$listener = IO::Socket::INET->new(LocalAddr => "127.0.0.1:4040", Listen => 1);
	while ($client = $listener->accept) {
		{ local $/ = "\r\n\r\n"; $head = <$client> }
		read $client, $body, ($head =~ /Content-Length: (\d+)/)[0];
		$status = $head =~ /Bearer sesame/ ? 200 : 401;
		print $client "HTTP/1.0 $status -\r\nContent-Length: 0\r\n\r\n";
	}'
install -g retroprof-push -m 640 <(echo sesame) /etc/retroprof/push.secret
printf 'url = http://127.0.0.1:4040\nbearer-token-file = /etc/retroprof/push.secret\n' \
	>>/etc/retroprof/push.conf
systemctl restart retroprof-push
has_pushed() { retroprof status --format prometheus | grep -E '^retroprof_push_sent_samples [1-9]'; }
eventually has_pushed

dpkg-deb --raw-extract retroprof.deb /tmp/newer
sed -i 's/^Version: .*/&.1/' /tmp/newer/DEBIAN/control
dpkg-deb -Znone --build /tmp/newer /tmp/newer.deb
before=$(property MainPID)
dpkg -i /tmp/newer.deb
(($(property MainPID) != before))
systemctl is-active retroprof-push
grep -x 'frequency = 50' /etc/retroprof/retroprof.conf
in_unit upgraded /opt/workloads/chain 1000
eventually has_whole_chain --unit upgraded
has_whole_chain --unit other

dpkg --remove retroprof
if pgrep retroprof; then fail "a process outlives the package"; fi
[[ $(ls /var/lib/retroprof) ]]
rm /etc/retroprof/push.secret
dpkg --purge retroprof
for path in /var/lib/retroprof{,-push} /var/cache/retroprof /etc/retroprof; do [[ ! -e $path ]]; done
