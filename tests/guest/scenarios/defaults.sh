#!/bin/bash
# At its defaults the service shows a lock convoy and a leak, under their functions.
# workloads: convoy.c leak.c
# kernels: 6.1
# arm64: 6.1 6.12-16k

systemd-run --quiet --collect --unit convoy /opt/workloads/convoy 900000 20000
in_unit small-pages /opt/workloads/leak pages 200
in_unit huge-pages /opt/workloads/leak huge 200

convoy_leads() {
	retroprof top --json --leaf own --idle hide --event off-cpu --unit convoy | jq -e '.rows[0].function == "take_turn"'
}

eventually convoy_leads
systemctl stop convoy
eventually leads leak_pages $((200 << 20)) 0.2 --event growth --unit small-pages
eventually leads leak_pages $((200 << 20)) 0.2 --event growth --unit huge-pages
